// Fraud answers every card payment within 50 ms, even when its models hang.
//
//	go run ./examples/fraud
//
// Its manual is docs/fraud.md.
package main

import (
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

const (
	deadline  = 50 * time.Millisecond
	margin    = 10 * time.Millisecond // what is kept of the deadline for the fallback
	guarantee = 0.5                   // the share of a card's history that a full verdict needs
)

func main() {
	j := newJob()
	gale.Main(gale.App{
		Name:    "fraud",
		Summary: "Answers synthetic card payments within 50 ms, even when the models hang.",
		Flags:   j.declare,
		Build:   j.build,
		Print:   j.print,
	})
}

// wire adds the topology. One payment is one root.
//
//	            ┌─ race ─┬─ model-a ─┬─┐
//	            │        └─ model-b ─┘ │
//	payments ─ join                    ├─ decide ─┬─ answer
//	   ┊        └─ history ────────────┘          │
//	   └┄ missed ┄ fallback ──────────────────────┘
func (j *job) wire(b *topology.Builder) {
	type (
		payments = topology.Stream[payment]
		risks    = topology.Stream[risk]
	)
	waits := topology.WaitsOnIO(256)
	ask := func(replica string) func(payments) risks {
		return func(in payments) risks {
			return topology.AddBolt(b, replica, in.Shuffle(), j.newAsker, waits, topology.Length(10*time.Millisecond))
		}
	}
	models := func(in payments) risks { return topology.Race(b, "race", in, ask("model-a"), ask("model-b")) }
	history := func(in payments) risks {
		return topology.AddBolt(b, "history", in.Shuffle(), j.newScorer, waits, topology.Length(30*time.Millisecond))
	}
	quick := topology.Length(10 * time.Microsecond)

	in := topology.AddSpout(b, "payments", j.newSpout,
		topology.Live(), topology.Deadline(deadline), topology.Margin(margin), topology.Guarantee(guarantee))
	full := topology.AddBolt(b, "decide", topology.Join(b, "join", in, models, history).Shuffle(), bolt.Of(decide), quick)
	spare := topology.AddBolt(b, "fallback", topology.Missed(in).Shuffle(), bolt.Of(fallBack))

	verdicts := topology.Merge(topology.ByKey(full, verdict.id), topology.ByKey(spare, verdict.id))
	answers := topology.AddOutbox(b, "answers", j.receive)
	topology.AddSink(b, "answer", verdicts, newDesk(answers), topology.TickEvery(time.Second), quick)
}
