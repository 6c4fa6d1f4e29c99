// Mobile ranks the cells of Milan's grid by their SMS, call and internet activity, day by day.
//
//	go run ./examples/mobile [FILE...]
//
// Its manual is docs/mobile.md.
package main

import (
	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/topology"
)

func main() { gale.Main(app()) }

func app() gale.App {
	var j job
	return gale.App{
		Name:     "mobile",
		Usage:    "[FILE...]",
		Summary:  "Ranks Milan's cells by mobile activity. - is standard input; with no file, the rows are synthetic.",
		Flags:    j.declare,
		Build:    j.build,
		Progress: j.showProgress,
		Running:  j.printRunningTo,
		Print:    j.print,
	}
}

// build wires the topology. One data row is one root.
//
//	                  ┌─ sms ──────┐
//	rows ── splitter ─┼─ calls ────┼─ ranking
//	                  └─ internet ─┘
func (j *job) build(b *topology.Builder, files []string) error {
	if err := j.configure(files); err != nil {
		return err
	}

	promise := []topology.SpoutOption{topology.Deadline(j.deadline), topology.Guarantee(j.guarantee / 100)}
	if j.rate > 0 {
		promise = append(promise, topology.Live())
	}
	rows := topology.AddSpout(b, "rows", j.newFileSpout, promise...)
	split := topology.AddBolt(b, "splitter", rows.Shuffle(), j.newSplitter, topology.Parallelism(2))

	var counted []topology.Input[piece]
	for activity := range milan.Activity(milan.Activities) {
		byCell := topology.ByKey(topology.Output(split, outputs[activity]), usage.cell)
		counts := topology.AddStateful(b, activity.String(), byCell, j.newCounter(activity), topology.Parallelism(2))
		counted = append(counted, counts.Global())
	}

	results := topology.AddOutbox(b, "results", j.receive)
	topology.AddSink(b, "ranking", topology.Merge(counted...), j.newRanker(results), topology.Shadowed())
	if j.db != "" {
		j.database.add(b, topology.Merge(counted...), j.top)
	}
	return nil
}
