package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// script says what one branch does with a tuple.
type script struct {
	Takes  time.Duration
	Yields int
	Fails  bool
	Level  float64 // 1 if 0
}

// hang is longer than any test waits.
const hang = 2 * time.Minute

type scripts = [2]script

// scripted is a branch of two bolts. The first yields values, and the second passes them on.
func scripted(b *topology.Builder, i int, endings *journal[error]) func(topology.Stream[scripts]) topology.Stream[string] {
	name := string(rune('a' + i))
	return func(in topology.Stream[scripts]) topology.Stream[string] {
		yielded := topology.AddBolt(b, name, in.Shuffle(), bolt.Of(func(c *bolt.Call[string], s scripts) error {
			if s[i].Takes > 0 { // with -race on a fake clock, Go 1.26 can crash on a timer that is due already
				select {
				case <-time.After(s[i].Takes):
				case <-c.Context().Done():
					endings.add(context.Cause(c.Context()))
				}
			}
			for n := range s[i].Yields {
				c.Emit(fmt.Sprint(name, n))
			}
			if s[i].Level > 0 {
				c.Achieved(s[i].Level)
			}
			if s[i].Fails {
				return errors.New(name + " fails")
			}
			return nil
		}), topology.WaitsOnIO(8), topology.HangAfter(time.Second))
		return topology.AddBolt(b, name+"-on", yielded.RoundRobin(), pass[string](), topology.Parallelism(2))
	}
}

func TestARaceYieldsOneBranchsValues(t *testing.T) {
	for name, c := range map[string]struct {
		scripts
		want      []string
		outcome   outcome.Outcome
		after     time.Duration
		cancelled int
	}{
		"the first is quicker":   {scripts{{Takes: 5 * ms, Yields: 1}, {Takes: 9 * ms, Yields: 1}}, []string{"a0"}, outcome.Complete, 5 * ms, 1},
		"the second is quicker":  {scripts{{Takes: 9 * ms, Yields: 1}, {Takes: 5 * ms, Yields: 1}}, []string{"b0"}, outcome.Complete, 5 * ms, 1},
		"the quicker fails":      {scripts{{Yields: 1, Fails: true}, {Takes: 9 * ms, Yields: 1}}, []string{"b0"}, outcome.Complete, 9 * ms, 0},
		"the quicker is refused": {scripts{{Yields: 1, Level: 0.5}, {Takes: 9 * ms, Yields: 1}}, []string{"b0"}, outcome.Complete, 9 * ms, 0},
		"the winner is partial":  {scripts{{Takes: ms, Yields: 1, Level: 0.9}, {Takes: 9 * ms, Yields: 1}}, []string{"a0"}, outcome.Partial, ms, 1},
		"one hangs":              {scripts{{Takes: hang}, {Takes: 9 * ms, Yields: 1}}, []string{"b0"}, outcome.Complete, 9 * ms, 1},
		"the winner yields many": {scripts{{Takes: 9 * ms, Yields: 2}, {Takes: ms, Yields: 3}}, []string{"b0", "b1", "b2"}, outcome.Complete, ms, 1},
		"the winner filters":     {scripts{{Takes: ms}, {Takes: 9 * ms, Yields: 1}}, nil, outcome.Complete, ms, 1},
		"both fail":              {scripts{{Fails: true}, {Takes: 9 * ms, Fails: true}}, nil, outcome.Failed, 9 * ms, 0},
		"both hang":              {scripts{{Takes: hang}, {Takes: hang}}, nil, outcome.Expired, 50 * ms, 2},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				var endings journal[error]
				feed, tap := topotest.NewFeed[scripts](h), topotest.NewTap[string]()
				h.Start(func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", feed.Spout, topology.Live(), topology.Deadline(50*ms), topology.Guarantee(0.8))
					topology.AddSink(b, "out", topology.Race(b, "race", in, scripted(b, 0, &endings), scripted(b, 1, &endings)).Shuffle(), tap.Sink)
				}, topology.Workers(4))
				feed.Send(c.scripts)
				h.Advance(c.after)
				assert.Len(t, endings.all(), c.cancelled, "the loser's context ends at once, in another worker")
				assert.Equal(t, []outcome.Outcome{c.outcome}, feed.Outcomes())
				h.Drain()
				assert.ElementsMatch(t, c.want, tap.Values())
			})
		})
	}
}

func TestATiedRaceYieldsExactlyOneResult(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		tap := topotest.NewTap[int]()
		h.Start(func(b *topology.Builder) {
			replica := func(name string) func(stream) stream {
				return func(in stream) stream { return topology.AddBolt(b, name, in.Shuffle(), taking(ms)) }
			}
			in := topology.AddSpout(b, "in", spout.Values(numbers(500)...), topology.Parallelism(2))
			topology.AddSink(b, "out", topology.Race(b, "race", in, replica("a"), replica("b"), replica("c")).Shuffle(), tap.Sink)
		})
		h.Wait()
		assert.ElementsMatch(t, numbers(500), tap.Values())
	})
}

func TestABranchThatNeverReturnsDoesNotSlowARace(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		began := time.Now()
		r := cluster{tune: func(c *engine.Config) { c.Credit, c.Slots = 4, 2 }}.start(t, func(b *topology.Builder) {
			topology.Race(b, "race", topology.AddSpout(b, "in", spout.Values(numbers(200)...)),
				func(in stream) stream {
					return topology.AddBolt(b, "hangs", topology.ByKey(in, func(int) int { return 0 }), taking(hang), topology.Parallelism(2))
				},
				func(in stream) stream { return topology.AddBolt(b, "works", in.Shuffle(), taking(ms)) })
		})
		time.Sleep(201 * ms)
		assert.EqualValues(t, 200, r.Snapshot().Ledger.Complete)
		r.finish()
		assert.Less(t, time.Since(began), 2*time.Second)
		assert.EqualValues(t, 1, r.component("hangs").Hung, "its queued tuples were cancelled")
	})
}

func TestAJoinWaitsForBothBranches(t *testing.T) {
	for name, c := range map[string]struct {
		scripts
		left, right []string
		root        spout.Root[scripts]
		cancelled   int
	}{
		"one value each":  {scripts{{Takes: ms, Yields: 1}, {Takes: 9 * ms, Yields: 1}}, []string{"a0"}, []string{"b0"}, spout.Root[scripts]{Level: 1, Latency: 9 * ms}, 0},
		"none and many":   {scripts{{Takes: 9 * ms}, {Yields: 3}}, nil, []string{"b0", "b1", "b2"}, spout.Root[scripts]{Level: 1, Latency: 9 * ms}, 0},
		"the lower level": {scripts{{Level: 0.85}, {Yields: 1, Level: 0.9}}, nil, []string{"b0"}, spout.Root[scripts]{Outcome: outcome.Partial, Level: 0.85}, 0},
		"one fails": {
			scripts{{Takes: hang}, {Takes: ms, Fails: true}}, nil, nil,
			spout.Root[scripts]{Outcome: outcome.Failed, Latency: ms, Component: "b", Error: "b fails"}, 1,
		},
		"one hangs": {
			scripts{{Takes: hang}, {Yields: 1}}, nil, nil,
			spout.Root[scripts]{Outcome: outcome.Failed, Latency: 1010 * ms, Component: "a", Error: "a call hung: it had not returned after 1s"}, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				var endings journal[error]
				feed, tap := topotest.NewFeed[scripts](h), topotest.NewTap[topology.Joined[scripts, string, string]]()
				h.Start(func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", feed.Spout, topology.Guarantee(0.8))
					topology.AddSink(b, "out", topology.Join(b, "join", in, scripted(b, 0, &endings), scripted(b, 1, &endings)).Shuffle(), tap.Sink)
				}, topology.Workers(3))
				feed.Send(c.scripts)
				h.Drain() // which would never end if the join still held the tuple
				c.root.Value = c.scripts
				assert.Equal(t, []spout.Root[scripts]{c.root}, feed.Roots())
				assert.Len(t, endings.all(), c.cancelled)
				if !c.root.Outcome.Finished() {
					assert.Empty(t, tap.Values())
					return
				}
				require.Len(t, tap.Values(), 1)
				assert.Equal(t, c.scripts, tap.Values()[0].Forked)
				assert.ElementsMatch(t, c.left, tap.Values()[0].Left)
				assert.ElementsMatch(t, c.right, tap.Values()[0].Right)
			})
		})
	}
}

func TestLosingARaceCancelsTheForksInsideIt(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var endings journal[error]
		feed := topotest.NewFeed[scripts](h)
		h.Start(func(b *topology.Builder) {
			topology.Race(b, "outer", topology.AddSpout(b, "in", feed.Spout),
				func(in topology.Stream[scripts]) topology.Stream[string] {
					return topology.Race(b, "inner", in, scripted(b, 0, &endings), scripted(b, 1, &endings))
				},
				func(in topology.Stream[scripts]) topology.Stream[string] {
					return topology.AddBolt(b, "quick", in.Shuffle(), bolt.Map(func(scripts) (string, error) {
						time.Sleep(ms)
						return "quick", nil
					}))
				})
		}, topology.Workers(3))
		feed.Send(scripts{{Takes: hang}, {Takes: hang}})
		h.Advance(ms)
		assert.Len(t, endings.all(), 2)
	})
}

// Bolt i of the paper's Figure 4 has a length of i ms. Here every bolt uses up its budget, and the
// guarantee is too low to raise any.
func TestFigure4(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var budgets [14]journal[time.Duration]
		feed, tap := topotest.NewFeed[int](h), topotest.NewTap[int]()
		h.Start(func(b *topology.Builder) {
			step := func(i int) func(stream) stream {
				return func(in stream) stream {
					return topology.AddBolt(b, fmt.Sprint(i), in.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
						budgets[i].add(c.Budget())
						select {
						case <-time.After(c.Budget()):
						case <-c.Context().Done():
						}
						c.Emit(n)
						return nil
					}), topology.Length(time.Duration(i)*ms))
				}
			}
			join := func(name string, in stream, branches ...func(stream) stream) stream {
				forked := bolt.Map(func(g topology.Gathered[int, int]) (int, error) { return g.Forked, nil })
				return topology.AddBolt(b, name+"-on", topology.JoinAll(b, name, in, branches...).Shuffle(), forked, topology.Length(1))
			}
			// Bolts keep 2 ms back for handing over, so 100 ms here is the paper's 98.
			in := topology.AddSpout(b, "in", feed.Spout, topology.Live(), topology.Deadline(100*ms), topology.Guarantee(0.25))
			all := join("all", step(12)(step(13)(in)),
				func(in stream) stream { return step(3)(step(7)(in)) },
				func(in stream) stream { return step(2)(join("both", step(10)(in), step(5), step(6))) },
				func(in stream) stream { return step(4)(topology.Race(b, "either", step(11)(in), step(8), step(9))) })
			topology.AddSink(b, "out", step(1)(all).Shuffle(), tap.Sink, topology.Length(1))
		})
		feed.Send(7)
		h.Drain()
		assert.Equal(t, []int{7}, tap.Values())
		assert.Equal(t, []outcome.Outcome{outcome.Complete}, feed.Outcomes())
		for i, want := range map[int]time.Duration{13: 26 * ms, 12: 24 * ms, 11: 22 * ms, 8: 16 * ms, 4: 8 * ms, 1: 2 * ms} {
			assert.InDeltaSlice(t, []time.Duration{want}, budgets[i].all(), float64(ms/100), "bolt %d", i)
		}
	})
}
