// Mobile ranks the cells of Milan's grid by their SMS, call and internet activity, day by day.
//
//	go run ./examples/mobile [FILE...]
//
// Its manual is docs/mobile.md.
package main

import (
	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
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

// movable tells nimbus that a bolt's fields hold only settings, caches and the sums of one epoch.
var movable = topology.Movable()

// build wires the topology.
func (j *job) build(b *topology.Builder, files []string) error {
	if err := j.configure(files); err != nil {
		return err
	}
	promise := []topology.SpoutOption{topology.Deadline(j.deadline), topology.Guarantee(j.guarantee / 100)}
	if j.rate > 0 {
		promise = append(promise, topology.Live())
	}
	count := j.countRows
	if j.block > 0 {
		count = j.countBlocks
	}
	counted := topology.Merge(count(b, promise)...)

	results := topology.AddOutbox(b, "results", j.receive)
	topology.AddSink(b, "ranking", counted, j.newRanker(results), topology.Shadowed(), movable)
	if j.db != "" {
		j.database.add(b, counted, j.top)
	}
	return nil
}

// countRows makes each data row one root.
//
//	                  ┌─ sms ──────┐
//	rows ── splitter ─┼─ calls ────┼─ ranking
//	                  └─ internet ─┘
func (j *job) countRows(b *topology.Builder, promise []topology.SpoutOption) (counted []topology.Input[piece]) {
	rows := topology.AddSpout(b, "rows", j.newFileSpout, promise...)
	split := topology.AddBolt(b, "splitter", rows.Shuffle(), j.newSplitter, topology.Parallelism(2), movable)
	for activity := range milan.Activity(milan.Activities) {
		counted = append(counted, j.addCounter(b, activity, topology.Output(split, outputs[activity])))
	}
	return counted
}

// countBlocks makes each block of rows one root. The splitter and the adders stop at their budgets.
//
//	                    ┌─ add-sms ─────── sms ──────┐
//	blocks ── splitter ─┼─ add-calls ───── calls ────┼─ ranking
//	                    ├─ add-internet ── internet ─┤
//	                    └─ census ───────────────────┘
func (j *job) countBlocks(b *topology.Builder, promise []topology.SpoutOption) (counted []topology.Input[piece]) {
	blocks := topology.AddSpout(b, "blocks", j.newBlockSpout, promise...)
	split := topology.AddBolt(b, "splitter", blocks.Shuffle(), j.newBlockSplitter, topology.Parallelism(2), movable)
	for activity := range milan.Activity(milan.Activities) {
		added := topology.AddBolt(b, "add-"+activity.String(), topology.Output(split, columns[activity]).Shuffle(), bolt.Of(j.addUp), movable)
		counted = append(counted, j.addCounter(b, activity, added))
	}
	return append(counted, topology.AddStateful(b, "census", topology.ByKey(split, census.all), j.newCensusTaker, movable).Global())
}

func (j *job) addCounter(b *topology.Builder, activity milan.Activity, uses topology.Stream[usage]) topology.Input[piece] {
	byCell := topology.ByKey(uses, usage.cell)
	return topology.AddStateful(b, activity.String(), byCell, j.newCounter(activity), topology.Parallelism(2), movable).Global()
}
