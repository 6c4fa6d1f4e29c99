package exchange

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// shuffler returns the router of a spout in the worker self, to a sink with one task in each of some workers.
func shuffler(t *testing.T, workers []int, self int, classes []string) (*router, *timing.Budgets) {
	s := &spec.Spec{Workers: 5, Components: []spec.Component{
		{Name: "spout", Kind: spec.Spout, Parallelism: 1},
		{Name: "sink", Kind: spec.Sink, Parallelism: len(workers), Inputs: []spec.Input{{From: "spout", Output: spec.MainOutput, Grouping: spec.Shuffle}}},
	}}
	g, err := graph.New(s, append([]int{self}, workers...), self)
	require.NoError(t, err)
	c, err := codec.For[int]()
	require.NoError(t, err)
	budgets := timing.NewBudgets(t.Context(), g, timing.NewClock(nil), nil, timing.NewClasses(g, classes))
	x, p := New(Config{Graph: g, Wirings: []Wiring{*NewWiring(c)}, Budgets: budgets}), new(Port)
	x.Connect(p, &sched.Task{Component: g.Components[0]}, new(stats.Component))
	return NewOutlet(p, spec.MainOutput).routers[0], budgets
}

func TestWhatASlowWorkerShufflesAwayIsSpreadOverTheQuickOnes(t *testing.T) {
	const own = 3
	r, budgets := shuffler(t, []int{0, 1, 2, 3, 4}, own, []string{"quick", "quick", "quick", "slow", "slow"})
	budgets.Receive(timing.BoltWorker, &wire.Control{Lease: &deadline.ReverseTTuple{
		Leases:  make([]deadline.Lease, 2),
		ByClass: []deadline.ClassLengths{{Node: 1, Lengths: map[string]time.Duration{"quick": 4, "slow": 5}}},
	}})
	picks := make([]int, len(r.channels))
	for range 3000 {
		for unread := range int64(2) { // its own task is idle, and then not
			r.channels[own].unread.tuples.Store(unread)
			r.shuffle(1)
			picks[r.cursor]++
		}
	}
	assert.InDeltaSlice(t, []int{1000, 1000, 1000, 3000, 0}, picks, 200)
}

func TestAShuffleSplitsOnlyWhatIsWorthSplitting(t *testing.T) {
	for each, want := range map[time.Duration][]int{10: {0, 600}, time.Microsecond: {200, 400}, time.Millisecond: {300, 300}} {
		r, budgets := shuffler(t, []int{1, 1}, 1, nil)
		pacer := budgets.NewPacer(1)
		pacer.Add(100_000, 100_000*each)
		r.routeToLeastLoaded(outgoing{tickets: make([]wire.Ticket, 600), values: &column.Of[int]{Values: make([]int, 600)}, n: 600})
		assert.InDeltaSlice(t, want, []int{r.load(0), r.load(1)}, 40, "with calls of %v", each)
	}
}
