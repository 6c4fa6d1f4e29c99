package deadline_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/forking"
)

func TestZeroLeaseGivesAllThatRemains(t *testing.T) {
	var l deadline.Lease
	for _, hard := range []bool{true, false} {
		for _, remaining := range []time.Duration{math.MinInt64, -ms, 0, 7 * ms, math.MaxInt64} {
			assert.Equal(t, max(0, remaining), l.Budget(remaining, 5, hard))
		}
	}
}

func TestSlackAndOverrunsFlowDownstream(t *testing.T) {
	second := newRig(t, chain(60*ms, 10*ms, 10*ms, 10*ms)).leases[2]
	assert.Equal(t, 20*ms, second.Budget(40*ms, 0, true), "the first bolt used its budget")
	assert.Equal(t, 29*ms, second.Budget(58*ms, 0, true), "it was quick")
	assert.Equal(t, 6*ms, second.Budget(12*ms, 0, true), "it overran")
}

func TestReserveIsWhatCannotShrink(t *testing.T) {
	r := newRig(t, chain(100*ms, 10*ms, 10*ms, 15*ms))
	assert.Zero(t, r.leases[1].Reserve, "a hint does not say whether a bolt can stop early")
	r.run(time.Second, func() {
		r.took(1, 4, 10*ms)
		r.saw(2, elastic(10*ms, time.Second))
		r.crossed(2, 4, 5*ms)
		r.took(3, 4, 15*ms)
	})
	first := r.leases[1]
	assert.Equal(t, 40*ms, first.Delay)
	assert.Equal(t, 20*ms, first.Reserve)
	assert.Equal(t, 20*ms, first.Budget(80*ms, 0, true))
	assert.Equal(t, 4*ms, first.Budget(24*ms, 0, true), "its share would be 6ms")
	assert.Zero(t, first.Budget(19*ms, 0, true))
}

func TestLateRootsOfAWaitingSourceGetUsualBudgets(t *testing.T) {
	first := newRig(t, chain(60*ms, 10*ms, 10*ms)).leases[1]
	assert.Equal(t, 10*ms, first.Budget(20*ms, 0, false), "it can still be on time")
	for _, remaining := range []time.Duration{20*ms - 1, 0, -3 * time.Second, math.MinInt64} {
		assert.Equal(t, 30*ms, first.Budget(remaining, 0, false))
	}
}

func TestADeadlineOfOneTupleAlone(t *testing.T) {
	for _, rule := range []deadline.Rule{deadline.Forking, deadline.Static} {
		c := chain(0, 10*ms, 30*ms)
		c.Rule = rule
		first := newRig(t, c).leases[1]
		assert.Zero(t, first.Usual)
		assert.Equal(t, 20*ms, first.Budget(80*ms, 0, true))
		assert.Equal(t, 10*ms, first.Budget(-ms, 0, false))
	}
}

func TestUsualFollowsTheTightestSource(t *testing.T) {
	for _, rule := range []deadline.Rule{deadline.Forking, deadline.Static} {
		c := chain(100*ms, ms, ms)
		c.Rule = rule
		for _, limit := range []time.Duration{30 * ms, 0} {
			n := len(c.Graph.Nodes)
			c.Graph.Nodes = append(c.Graph.Nodes, forking.Node{Passive: true})
			c.Graph.Edges = append(c.Graph.Edges, forking.Edge{From: n, To: 2})
			c.Sources = append(c.Sources, deadline.Source{Node: n, Deadline: limit})
		}
		leases := newRig(t, c).leases
		assert.Equal(t, 50*ms, leases[1].Usual)
		assert.Equal(t, 30*ms, leases[2].Usual)
	}
}

func TestBudgetDoesNotAllocate(t *testing.T) {
	l := deadline.Lease{Length: ms, Delay: 3 * ms, Fit: deadline.Fit{PerUnit: 10}}
	assert.Zero(t, testing.AllocsPerRun(10, func() { l.Budget(time.Second, 100, true) }))
}

func drawTime(t *rapid.T, what string) time.Duration {
	return time.Duration(rapid.Int64Range(0, int64(50*ms)).Draw(t, what))
}

// drawConfig returns a topology in which every node is downstream of node 0.
func drawConfig(t *rapid.T) deadline.Config {
	c := chain(1 + 10*drawTime(t, "deadline"))
	c.Rule = rapid.SampledFrom([]deadline.Rule{deadline.Forking, deadline.Static}).Draw(t, "rule")
	c.Graph.Nodes[0].Fork = forking.Concurrent
	for n := range rapid.IntRange(1, 7).Draw(t, "bolts") {
		fork := rapid.SampledFrom([]forking.Fork{forking.Concurrent, forking.Conditional}).Draw(t, "fork")
		c.Graph.Nodes = append(c.Graph.Nodes, forking.Node{Length: drawTime(t, "hint"), Fork: fork})
		for _, from := range rapid.SliceOfNDistinct(rapid.IntRange(0, n), 1, min(2, n+1), rapid.ID).Draw(t, "inputs") {
			c.Graph.Edges = append(c.Graph.Edges, forking.Edge{From: from, To: n + 1})
		}
	}
	return c
}

func TestHardBudgetsNeverSumPastTheDeadline(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawConfig(t)
		r := newRig(t, c)
		r.run(500*ms, func() {
			for n := range c.Graph.Nodes {
				r.saw(n, deadline.Sample{
					Elapsed: drawTime(t, "elapsed"), Level: rapid.Float64Range(0, 1).Draw(t, "level"),
					Size: float64(rapid.IntRange(0, 100).Draw(t, "size")), Elastic: n%2 == 0,
				})
			}
			r.crossed(rapid.IntRange(0, len(c.Graph.Edges)-1).Draw(t, "edge"), 3, drawTime(t, "transit"))
		})
		size := float64(rapid.IntRange(0, 1000).Draw(t, "size"))
		var walk func(node int, remaining time.Duration)
		walk = func(node int, remaining time.Duration) {
			for _, e := range c.Graph.Edges {
				if e.From != node {
					continue
				}
				l := r.leases[e.To]
				budget := l.Budget(remaining, size, true)
				require.GreaterOrEqual(t, budget, time.Duration(0))
				require.LessOrEqual(t, budget, remaining)
				require.GreaterOrEqual(t, l.Budget(remaining+ms, size, true), budget)
				require.LessOrEqual(t, l.Reserve, l.Delay-l.Length)
				walk(e.To, remaining-budget)
			}
		}
		walk(0, c.Sources[0].Deadline)
	})
}

func TestAFeasibleDeadlineGivesEachBoltItsLength(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawConfig(t)
		c.Rule = deadline.Forking
		for n := range c.Graph.Nodes {
			c.Graph.Nodes[n].Fork = forking.Concurrent
		}
		for e := range c.Graph.Edges {
			c.Graph.Edges[e].Transit = drawTime(t, "transit")
		}
		c.Sources[0].Deadline = newRig(t, c).leases[0].Delay + drawTime(t, "slack")
		r := newRig(t, c)
		require.Empty(t, r.Warnings())
		for _, l := range r.leases {
			require.GreaterOrEqual(t, l.Usual, l.Length)
		}
	})
}

func BenchmarkBudget(b *testing.B) {
	l := newRig(b, figure4(deadline.Forking, 98*ms)).leases[12]
	for b.Loop() {
		l.Budget(72*ms, 0, true)
	}
}
