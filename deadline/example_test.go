package deadline_test

import (
	"fmt"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/forking"
)

func ExampleLease_Budget() {
	// The bolt takes 10 ms, and those after it 30 ms, of which 24 ms cannot shrink.
	const ms = time.Millisecond
	lease := deadline.Lease{Length: 10 * ms, Delay: 40 * ms, Reserve: 24 * ms, Usual: 25 * ms}

	fmt.Println("with time to spare:", lease.Budget(120*ms, 0, true))
	fmt.Println("short of time:", lease.Budget(28*ms, 0, true))
	fmt.Println("late, from a waiting source:", lease.Budget(-time.Second, 0, false))
	// Output:
	// with time to spare: 30ms
	// short of time: 4ms
	// late, from a waiting source: 25ms
}

func ExampleBolt() {
	b, err := deadline.NewBolt(deadline.Config{
		Rule: deadline.Forking,
		Graph: forking.Graph{
			Nodes: []forking.Node{
				{Name: "payments", Passive: true},
				{Name: "parse", Length: 5 * time.Millisecond},
				{Name: "score", Length: 20 * time.Millisecond},
			},
			Edges: []forking.Edge{{From: 0, To: 1}, {From: 1, To: 2}},
		},
		Sources: []deadline.Source{{Node: 0, Deadline: 50 * time.Millisecond, Guarantee: 1}},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("declared:", b.Leases()[2].Length, "budget:", b.Leases()[2].Usual)

	var meter deadline.Meter
	for range 100 {
		meter.Observe(deadline.Sample{Elapsed: 60 * time.Millisecond, Level: 1})
	}
	answer := b.Answer(0, deadline.TTupleRequest{Measurements: []deadline.Measurement{{Node: 2, Samples: meter.Take()}}})
	fmt.Println("measured:", answer.Leases[2].Length)
	fmt.Println(b.Warnings()[0])
	// Output:
	// declared: 20ms budget: 40ms
	// measured: 60ms
	// the roots of "payments" have 50ms but need 65ms, on the path payments -> parse -> score; that is 15ms too long, so lengthen the deadline, or make these bolts faster or more parallel
}

// A check of feasibility needs no measurements. For a built topology, Topology.CheckDeadlines makes the graph.
func ExampleBolt_Warnings() {
	b, err := deadline.NewBolt(deadline.Config{
		Rule: deadline.Forking,
		Graph: forking.Graph{
			Nodes: []forking.Node{
				{Name: "requests", Passive: true, Fork: forking.Concurrent},
				{Name: "search", Length: 30 * time.Millisecond},
				{Name: "adverts", Length: 45 * time.Millisecond},
			},
			Edges: []forking.Edge{{From: 0, To: 1}, {From: 0, To: 2, Transit: 8 * time.Millisecond}},
		},
		Sources: []deadline.Source{{Node: 0, Deadline: 50 * time.Millisecond, Guarantee: 1}},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, w := range b.Warnings() {
		fmt.Println(w.Path, "is too long by", w.Excess())
	}
	// Output: [requests adverts] is too long by 3ms
}

func ExampleClock() {
	// A worker asks at 100 ms by its own clock, and has the answer at 102 ms. The answer says 5 s.
	var clock deadline.Clock
	clock.Observe(100*time.Millisecond, 102*time.Millisecond, deadline.Instant(5*time.Second))
	fmt.Println("add", clock.Offset(), "give or take", clock.Error(102*time.Millisecond))
	// Output: add 4.899s give or take 1.001ms
}

func ExampleFairShares() {
	// The first application may use 2 of the 8 slots, but needs only half of one. The others divide the rest.
	fmt.Println(deadline.FairShares(8, []deadline.Claim{{Demand: 0.5, Weight: 1}, {Demand: 100, Weight: 1}, {Demand: 100, Weight: 2}}))
	// Output: [2 2.5 5]
}
