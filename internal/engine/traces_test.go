package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// pipeline is in ── a ── b ── out, with a deadline of 50 ms. Its calls take 0.2 ms unless it says otherwise.
type pipeline struct {
	waiting bool
	every   time.Duration
	b       time.Duration
	// copies is how many tuples a emits for each.
	copies int
	// link is how long tuples take from the worker of in and a, to that of b and out.
	link time.Duration
	// together puts all on one executor.
	together bool
}

func (p pipeline) explain(t *testing.T) explain.Explanation {
	const quick = 200 * time.Microsecond
	options := []topology.SpoutOption{topology.Deadline(50 * ms)}
	if !p.waiting {
		options = append(options, topology.Live())
	}
	r := cluster{
		networks: func(workers int) []rig.Network {
			return rig.Memory(workers, func(from, to int, urgent bool) time.Duration {
				if from == 0 && to == 1 && !urgent {
					return p.link
				}
				return 0
			})
		},
		tune: func(c *engine.Config) {
			if c.Slots, c.Placement = 1, []int{0, 0, 1, 1}; p.together {
				c.Placement = []int{0, 0, 0, 0}
			}
		},
	}.start(t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", paced{count: int(2 * time.Second / p.every), every: p.every}.spout, options...)
		a := topology.AddBolt(b, "a", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
			time.Sleep(quick)
			for range max(p.copies, 1) {
				c.Emit(n)
			}
			return nil
		}))
		topology.AddSink(b, "out", topology.AddBolt(b, "b", a.Shuffle(), taking(max(p.b, quick))).Shuffle(), discard)
	})
	return r.explain()
}

func (r *run) explain() explain.Explanation {
	return explain.Of(new((*engine.Program)(r.built).Spec()), new(r.finish()))
}

func TestExplainNamesTheCause(t *testing.T) {
	slow, flooded := explain.Cause{Kind: trace.Slow, Component: "b"}, explain.Cause{Kind: trace.Flooded, Component: "b"}
	link := explain.Cause{Kind: trace.Link, Component: "b", From: "a"}
	for name, c := range map[string]struct {
		pipeline
		want explain.Cause
		says string
	}{
		"a slow bolt":                            {pipeline{every: 100 * ms, b: 60 * ms}, slow, "b is slow"},
		"a slow bolt, late roots":                {pipeline{every: 100 * ms, b: 60 * ms, waiting: true}, slow, "b is slow: its call took 60 ms against a budget of"},
		"calls within budget, under load":        {pipeline{every: 5 * ms, b: 20 * ms}, flooded, "in the queue of b"},
		"a bolt that has the executor":           {pipeline{every: 5 * ms, b: 30 * ms, together: true}, flooded, "b gets more than it can handle"},
		"a queue flooded by a bolt":              {pipeline{every: 100 * ms, copies: 400}, flooded, "in the queue of b"},
		"a queue flooded, late roots":            {pipeline{every: 100 * ms, copies: 400, waiting: true}, flooded, "in the queue of b"},
		"a queue flooded by the source":          {pipeline{every: 400 * time.Microsecond, b: ms}, flooded, "b gets more than it can handle"},
		"a delayed link":                         {pipeline{every: 10 * ms, link: 70 * ms}, link, "from a on worker 0 to b on worker 1"},
		"a delayed link, late roots":             {pipeline{every: 10 * ms, link: 70 * ms, waiting: true}, link, "crossing it took 70 ms"},
		"a link that outlasts the wait for acks": {pipeline{every: 10 * ms, link: 400 * ms}, link, "the link from a to b is slow, as other roots show"},
		"a stalled link":                         {pipeline{every: 10 * ms, link: 3 * time.Second}, explain.Cause{Kind: trace.Silent, Component: "in"}, "link"},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				x := c.explain(t)
				assert.Equal(t, c.want, x.Cause, x.Text(99, time.Now()))
				assert.Contains(t, x.Roots[0].Sentence, c.says)
				assert.Equal(t, c.want, x.Roots[0].Cause)
				assert.Contains(t, x.Summary, "because "+x.Headline)
			})
		})
	}
}

func TestAWaterfallAddsUpToTheLatency(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		x := pipeline{every: 100 * ms, b: 10 * ms, link: 5 * ms}.explain(t)
		assert.Contains(t, x.Summary, "None of 20 roots missed; in the slowest sampled, b takes the longest")
		root := x.Roots[0]
		require.Len(t, root.Steps, 4)
		b, out := root.Steps[2], root.Steps[3]
		assert.Equal(t, explain.Step{Component: "b", Worker: 1, Start: 200 * time.Microsecond, Transit: 5 * ms, Run: 10 * ms, Budget: b.Budget}, b)
		assert.Greater(t, b.Budget, b.Run)
		assert.Equal(t, root.Latency, out.Start+out.Transit+out.Wait+out.Run)
	})
}

func TestATraceTakesTheBranchThatWasWaitedFor(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		x := cluster{tune: func(c *engine.Config) { c.Slots = 4 }}.start(t, func(b *topology.Builder) {
			type stream = topology.Stream[int]
			branch := func(name string, d time.Duration) func(stream) stream {
				return func(in stream) stream { return topology.AddBolt(b, name, in.Shuffle(), taking(d)) }
			}
			in := topology.AddSpout(b, "in", paced{count: 3, every: 100 * ms}.spout)
			won := topology.Race(b, "race", in, branch("loser", 9*ms), branch("winner", 3*ms))
			topology.AddSink(b, "out", topology.JoinAll(b, "join", won, branch("long", 7*ms), branch("short", ms)).Shuffle(),
				bolt.Each(func(topology.Gathered[int, int]) error { return nil }))
		}).explain()
		var path []string
		for _, step := range x.Roots[0].Steps {
			path = append(path, step.Component)
		}
		assert.Equal(t, []string{"in", "race", "winner", "race", "join", "long", "join", "out"}, path)
	})
}

func TestARareFailureIsSeenAndShowsItsTupleOnlyIfAsked(t *testing.T) {
	for want, options := range map[string][]topology.SpoutOption{"": nil, "7777": {topology.ShowTuples()}} {
		x := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Values(numbers(20_000)...), options...)
			topology.AddSink(b, "out", in.Shuffle(), bolt.Each(func(n int) error {
				if n == 7777 {
					return errors.New("unlucky")
				}
				return nil
			}))
		}).explain()
		assert.Equal(t, "In the last minute, roots missed because out failed: unlucky.", x.Summary)
		assert.EqualValues(t, 1, x.Missed)
		assert.Equal(t, outcome.Failed, x.Roots[0].Outcome)
		assert.Equal(t, want, x.Roots[0].Contents)
	}
}

func TestQueuesAreCounted(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Values(1))
			many := topology.AddBolt(b, "many", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], _ int) error {
				for i := range 10 {
					c.Emit(i)
				}
				return nil
			}))
			topology.AddSink(b, "out", topology.AddBolt(b, "slow", many.Shuffle(), taking(100*ms)).Shuffle(), discard)
		})
		time.Sleep(350 * ms)
		assert.InDelta(t, 6.5, r.component("slow").Queue, 0.5, "three are done, and the fourth is in its call")
		r.finish()
		assert.Zero(t, r.component("slow").Queue)
	})
}
