// Fraud is an HTTP service that answers every card payment within 50 ms, even when its back ends hang.
//
//	go run ./examples/fraud                       # sends itself synthetic payments, and ends
//	go run ./examples/fraud --serve --port 8080   # serves until it is interrupted
//	curl 127.0.0.1:8080/check -d '{"card": 42, "cents": 1999}'
//
// Its manual is docs/fraud.md.
package main

import (
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/topology"
)

const deadline = 50 * time.Millisecond

func main() { gale.Main(new(command).app()) }

// addChecks adds the topology, and returns its port. One payment is one root.
//
//	                               ┌─ model ───┐
//	payments ─ spending ─ signals ─┼─ device ──┼─ decide ─ (the caller)
//	    ┊                          └─ history ─┘
//	    └┄ log
func addChecks(b *topology.Builder, to backEnds) *service.Port[payment, verdict] {
	type (
		checks = topology.Stream[check]
		risks  = topology.Stream[risk]
	)
	waits, movable := topology.WaitsOnIO(256), topology.Movable() // the bolts capture only a client
	model := func(in checks) risks {
		return topology.AddBatchBolt(b, "model", in.Shuffle(), 32, bolt.MapBatch(to.model), waits, movable)
	}
	device := func(in checks) risks {
		return topology.AddBolt(b, "device", in.Shuffle(), bolt.Of(to.device), waits, movable, topology.Hedge())
	}
	history := func(in checks) risks {
		return topology.AddBolt(b, "history", in.Shuffle(), bolt.Of(to.history), waits, movable)
	}
	return service.AddPort(b, "payments", func(in topology.Stream[payment]) topology.Stream[verdict] {
		topology.AddSink(b, "log", in.Shuffle(), bolt.Of(to.log), waits, movable, topology.Detached())
		spent := topology.AddStateful(b, "spending", topology.ByKey(in, payment.card), newSpending, topology.ExpireAfter(window))
		signals := topology.Gather(b, "signals", spent, 2, model, device, history)
		return topology.AddBolt(b, "decide", signals.Shuffle(), bolt.Map(decide))
	}, topology.Deadline(deadline), topology.Guarantee(0.5)).Fallback(byAmount)
}
