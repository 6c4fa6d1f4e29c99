package deadline_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/forking"
)

// figure4 describes the paper's Figure 4, in which bolt i takes i ms.
func figure4(rule deadline.Rule, limit time.Duration) deadline.Config {
	c := chain(limit, 1*ms, 2*ms, 3*ms, 4*ms, 5*ms, 6*ms, 7*ms, 8*ms, 9*ms, 10*ms, 11*ms, 12*ms, 13*ms)
	c.Rule, c.Graph.Edges = rule, nil
	nodes := c.Graph.Nodes
	nodes[12].Fork, nodes[10].Fork, nodes[11].Fork = forking.Concurrent, forking.Concurrent, forking.Conditional
	for _, e := range [][2]int{
		{0, 13}, {13, 12}, {12, 7}, {12, 10}, {12, 11}, {10, 5}, {10, 6}, {11, 8}, {11, 9},
		{5, 2}, {6, 2}, {7, 3}, {8, 4}, {9, 4}, {2, 1}, {3, 1}, {4, 1},
	} {
		c.Graph.Edges = append(c.Graph.Edges, forking.Edge{From: e[0], To: e[1]})
	}
	return c
}

var (
	figure4Path    = []int{13, 12, 11, 8, 4, 1}
	figure4Budgets = []time.Duration{26 * ms, 24 * ms, 22 * ms, 16 * ms, 8 * ms, 2 * ms}
)

func TestFigure4ForkingBudgets(t *testing.T) {
	leases := newRig(t, figure4(deadline.Forking, 98*ms)).leases
	assert.Equal(t, 49*ms, leases[0].Delay)
	remaining := 98 * ms
	for i, n := range figure4Path {
		want := figure4Budgets[i]
		assert.Equal(t, want, leases[n].Usual, "bolt %d", n)
		assert.Equal(t, want, leases[n].Budget(remaining, 0, true), "bolt %d", n)
		assert.Equal(t, want, leases[n].Budget(remaining, 0, false), "bolt %d", n)
		remaining -= want
	}
	assert.Zero(t, remaining)
	assert.InDelta(t, 26.0*9/14, leases[9].Usual.Seconds()*1000, 1e-6, "the loser of the race has a budget too")
}

func TestFigure4StaticBudgets(t *testing.T) {
	leases := newRig(t, figure4(deadline.Static, 96*ms)).leases
	assert.Zero(t, leases[0].Usual)
	for _, l := range leases[1:] {
		assert.Equal(t, 16*ms, l.Usual)
		assert.Equal(t, 16*ms, l.Budget(90*ms, 0, true))
		assert.Equal(t, 5*ms, l.Budget(5*ms, 0, true))
		assert.Zero(t, l.Budget(-ms, 0, true))
		assert.Equal(t, 16*ms, l.Budget(-time.Second, 0, false))
	}
}

func TestFigure4IsLearnedWithoutHints(t *testing.T) {
	c := figure4(deadline.Forking, 98*ms)
	for n := range c.Graph.Nodes {
		c.Graph.Nodes[n].Length = 0
	}
	r := newRig(t, c)
	r.run(2*time.Second, func() {
		for n := 1; n <= 13; n++ {
			r.saw(n, elastic(time.Duration(n)*ms, r.leases[n].Usual))
		}
	})
	for i, n := range figure4Path {
		assert.InEpsilon(t, figure4Budgets[i], r.leases[n].Usual, 0.001, "bolt %d", n)
	}
}

func TestAlgorithm1GivesTheBudgetsOfLeases(t *testing.T) {
	for _, rule := range []deadline.Rule{deadline.Forking, deadline.Static} {
		r := newRig(t, figure4(rule, 98*ms))
		r.run(time.Second, func() {
			r.took(8, 5, 7*ms)
			r.crossed(1, 5, ms)
		})
		root, now := deadline.RootID{Owner: 3, Seq: 7}, r.now
		due := now.Add(98 * ms)
		r.Record(deadline.TTuple{Root: root, Deadline: due})
		for _, n := range figure4Path {
			answer, ok := r.AnswerTuple(deadline.TTupleRequest{Asked: 5, Node: n, Root: root})
			require.True(t, ok)
			assert.Equal(t, deadline.ReverseTTuple{Asked: 5, Version: r.version, Root: root, Deadline: due, Lease: r.leases[n]}, answer)
			budget := answer.Lease.Budget(answer.Deadline.Sub(now), 0, true)
			assert.Positive(t, budget)
			now = now.Add(budget)
		}
		assert.LessOrEqual(t, now, due)
	}
}

func TestEquation7FitsLengthToSize(t *testing.T) {
	length := func(size int) time.Duration { return 2*ms + time.Duration(size)*10*time.Microsecond }
	r := newRig(t, chain(100*ms, 0, 8*ms))
	r.saw(1, deadline.Sample{Elapsed: time.Second, Level: 1, Size: 100}) // a stall must not tilt the line
	r.run(500*ms, func() {
		for size := 100; size <= 1000; size += 100 {
			r.saw(1, deadline.Sample{Elapsed: length(size), Level: 1, Size: float64(size)})
		}
	})
	l := r.leases[1]
	for _, size := range []int{1, 600, 3000} {
		want := float64(100*ms) * float64(length(size)) / float64(length(size)+8*ms)
		assert.InEpsilon(t, want, float64(l.Budget(100*ms, float64(size), true)), 0.1, "size %d", size)
	}
	assert.Equal(t, l.Usual, l.Budget(100*ms, 0, true), "with no size, the high quantile counts")
	assert.Equal(t, l.Usual, l.Budget(-ms, 1, false))
	assert.Equal(t, l.Budget(100*ms, 3000, true), l.Budget(-ms, 3000, false), "a large late tuple gets what it usually does")
}
