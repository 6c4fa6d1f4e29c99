package engine_test

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func TestAStalledBoltUnderALiveSource(t *testing.T) {
	const within, stalledAt = 100 * ms, 1000
	for _, spouts := range []int{1, 8} {
		for _, workers := range []int{1, 3} {
			t.Run(fmt.Sprint(spouts, " spout tasks, ", workers, " workers"), func(t *testing.T) {
				onFakeClock(t, func(t *testing.T) {
					began := time.Now()
					age := func(n int) time.Duration { return time.Since(began) - time.Duration(n)*ms }
					stage := func(stalls bool) func() bolt.Func[int, int] {
						return sleeper(func(n int) time.Duration {
							assert.Less(t, age(n), within, "an expired tuple reached user code")
							if stalls && n == stalledAt {
								return time.Second
							}
							return 100 * time.Microsecond
						})
					}
					observe := func(r spout.Root[int]) {
						switch {
						case r.Value < stalledAt || r.Value > stalledAt+1200:
							assert.Equal(t, outcome.Complete, r.Outcome, "%+v", r)
						case r.Value < stalledAt+900:
							assert.False(t, r.Outcome.Finished(), "%+v", r)
						}
						if r.Error == "the deadline passed" {
							assert.GreaterOrEqual(t, age(r.Value), within, "the deadline had not passed")
						}
						assert.Less(t, age(r.Value), within+2*ms, "the outcome of %+v was held up", r)
					}
					r := cluster{settings: []topology.Setting{topology.Workers(workers)}}.start(t, func(b *topology.Builder) {
						s := topology.AddSpout(b, "in", paced{count: 3000, every: ms, observe: observe}.spout,
							topology.Live(), topology.Deadline(within), topology.Parallelism(spouts))
						for _, name := range []string{"before", "stalls", "after"} {
							s = topology.AddBolt(b, name, s.Shuffle(), stage(name == "stalls"))
						}
					})
					ledger := r.finish().Ledger
					assert.Greater(t, ledger.Expired, uint64(90))
					assert.Equal(t, outcome.Ledger{Expired: ledger.Expired, Shed: ledger.Shed}, r.component("stalls").Misses)
					assert.Equal(t, ledger.Emitted, ledger.Complete+ledger.Expired+ledger.Shed)
				})
			})
		}
	}
}

func TestAWaitingSourceGoesOnAfterAStallWithItsUsualBudgets(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, budgets := topotest.NewFeed[int](h), topotest.NewTap[time.Duration]()
		h.Start(func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", feed.Spout, topology.Deadline(100*ms))
			stalled := topology.AddBolt(b, "stalls", in.Shuffle(), sleeper(func(n int) time.Duration { return time.Duration(n) * time.Second }), topology.Length(ms))
			asked := topology.AddBolt(b, "asks", stalled.Shuffle(), bolt.Of(func(c *bolt.Call[time.Duration], _ int) error {
				c.Emit(c.Budget())
				return c.Context().Err()
			}), topology.Length(ms))
			topology.AddSink(b, "out", asked.Shuffle(), budgets.Sink, topology.Length(ms))
		})
		feed.Send(3, 0)
		h.Advance(3 * time.Second)
		feed.Send(0)
		assert.Equal(t, []outcome.Outcome{outcome.Late, outcome.Late, outcome.Complete}, feed.Outcomes())
		assert.Equal(t, outcome.Ledger{Late: 2}, h.Misses("stalls"))
		assert.Greater(t, budgets.Values()[0], 30*ms)
	})
}

func TestLatencyIncludesTheWaitAtAStalledSource(t *testing.T) {
	for _, within := range []time.Duration{2 * time.Second, 100 * ms} { // whether they are finished or shed
		onFakeClock(t, func(t *testing.T) {
			stall := func(i int) {
				if i == 1000 {
					time.Sleep(time.Second)
				}
			}
			s := cluster{}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", paced{count: 3000, every: ms, before: stall}.spout, topology.Live(), topology.Deadline(within))
				topology.AddSink(b, "out", in.Shuffle(), discard)
			}).finish()
			assert.Greater(t, s.Latency.Quantile(0.99), 950*ms)
			assert.Less(t, s.Latency.Quantile(0.5), ms)
		})
	}
}

func TestATupleWithTooLittleTimeLeftIsGivenUpAndCountedApart(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{tune: func(c *engine.Config) { c.Slots = 2 }}.start(t, func(b *topology.Builder) {
			s := topology.AddSpout(b, "in", paced{count: 400, every: 5 * ms}.spout, topology.Live(), topology.Deadline(50*ms))
			s = topology.AddBolt(b, "uneven", s.Shuffle(), sleeper(func(n int) time.Duration { return time.Duration(n%2) * 40 * ms }), topology.WaitsOnIO(50))
			topology.AddBolt(b, "long", s.Shuffle(), taking(20*ms), topology.WaitsOnIO(50))
		})
		s := r.finish()
		assert.Equal(t, outcome.Ledger{Emitted: 400, Complete: 200, Expired: 200}, s.Ledger)
		assert.Greater(t, s.Foreseen, uint64(50))
		assert.Less(t, s.Foreseen, uint64(200), "some are let through as probes")
		assert.EqualValues(t, 200, r.component("uneven").Misses.Expired)
	})
}

func TestMissedRootsComeAMarginBeforeTheDeadline(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, missed := topotest.NewFeed[string](h), topotest.NewTap[spout.Root[string]]()
		h.Start(func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", feed.Spout, topology.Live(), topology.Deadline(50*ms), topology.Margin(10*ms))
			topology.AddSink(b, "ask", in.Shuffle(), bolt.Of(func(c *bolt.SinkCall, what string) error {
				switch what {
				case "hang":
					<-c.Context().Done()
				case "fail":
					return errors.New("no")
				}
				return nil
			}), topology.WaitsOnIO(4))
			topology.AddSink(b, "fallback", topology.Missed(in).Shuffle(), missed.Sink)
		})
		feed.Send("fine", "fail", "hang")
		feed.SendTimed(spout.Timing{Arrival: time.Now().Add(-time.Second)}, "stale")
		feed.SendTimed(spout.Timing{Deadline: time.Second}, "hang")
		h.Advance(39 * ms)
		require.Len(t, missed.Values(), 2)
		h.Advance(ms)
		assert.Equal(t, []spout.Root[string]{
			{Value: "fail", Outcome: outcome.Failed, Component: "ask", Error: "no"},
			{Value: "stale", Outcome: outcome.Shed, Component: "in", Error: "it was emitted after its deadline", Latency: time.Second},
			{Value: "hang", Outcome: outcome.Expired, Component: "ask", Error: "only the margin was left", Latency: 50 * ms},
		}, missed.Values())
		h.Advance(950 * ms)
		assert.Len(t, missed.Values(), 4)
	})
}

func TestAFrozenLinkDoesNotHoldUpOutcomes(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var frozen atomic.Bool
		var calls journal[int]
		r := cluster{networks: func(n int) []rig.Network {
			return rig.Memory(n, func(int, int, bool) time.Duration {
				if frozen.Load() {
					return 5 * time.Second
				}
				return 0
			})
		}}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 1, before: func(int) { frozen.Store(true) }}.spout, topology.Live(), topology.Deadline(50*ms))
			topology.AddSink(b, "far", in.Shuffle(), bolt.Each(func(n int) error { calls.add(n); return nil }))
		})
		time.Sleep(400 * ms)
		assert.Equal(t, outcome.Ledger{Emitted: 1, Expired: 1}, r.Snapshot().Ledger)
		assert.Equal(t, outcome.Ledger{Emitted: 1, Expired: 1}, r.finish().Ledger)
		assert.Empty(t, calls.all())
	})
}

func TestADeadlineThatCannotBeMetIsWarnedOf(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		s := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 30, every: 50 * ms}.spout, topology.Deadline(20*ms))
			topology.AddSink(b, "short", in.Shuffle(), discard)
			topology.AddBolt(b, "longer", topology.AddBolt(b, "long", in.Shuffle(), taking(10*ms)).Shuffle(), taking(15*ms))
		}).finish()
		require.Len(t, s.Warnings, 1)
		assert.Regexp(t, `in.*long.*longer`, s.Warnings[0])
		assert.NotContains(t, s.Warnings[0], " short ")
	})
}

func TestWarningsGoByTheDeadlinesOfSingleTuples(t *testing.T) {
	for _, c := range []struct {
		usual, own time.Duration
		warnings   int
	}{{0, 20 * ms, 1}, {time.Second, 20 * ms, 1}, {20 * ms, time.Second, 0}} {
		onFakeClock(t, func(t *testing.T) {
			s := cluster{}.start(t, func(b *topology.Builder) {
				left := 30
				in := topology.AddSpout(b, "in", spout.Of(func(call *spout.Call[int]) error {
					if left--; left < 0 {
						return io.EOF
					}
					time.Sleep(50 * ms)
					call.EmitTimed(left, spout.Timing{Deadline: c.own})
					return nil
				}), topology.Deadline(c.usual))
				topology.AddBolt(b, "long", in.Shuffle(), taking(30*ms))
			}).finish()
			require.Len(t, s.Warnings, c.warnings, c)
			for _, warning := range s.Warnings {
				assert.Contains(t, warning, `the roots of "in" have 20ms but need 30`)
			}
		})
	}
}

func TestBudgetsFollowTheSizeOfTheInput(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, budgets := topotest.NewFeed[int](h), topotest.NewTap[time.Duration]()
		h.Start(func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", feed.Spout, topology.Deadline(100*ms), topology.Guarantee(0))
			sized := topology.AddBolt(b, "sized", in.Shuffle(), bolt.Of(func(c *bolt.Call[time.Duration], n int) error {
				c.Size(n)
				c.Emit(c.Budget())
				time.Sleep(time.Duration(n) * ms)
				return nil
			}))
			topology.AddSink(b, "out", sized.Shuffle(), budgets.Sink)
			topology.AddSink(b, "fixed", sized.Shuffle(), bolt.Each(func(time.Duration) error { time.Sleep(10 * ms); return nil }))
		})
		for i := range 60 {
			feed.Send([]int{2, 10, 30}[i%3])
			h.Advance(50 * ms)
		}
		// Of 98 ms, a call of n ms before one of 10 ms gets n/(n+10).
		assert.InDeltaSlice(t, []time.Duration{16300 * time.Microsecond, 49 * ms, 73500 * time.Microsecond}, budgets.Values()[57:], float64(2*ms))
	})
}

func TestBothTimingsGiveTheSameResults(t *testing.T) {
	run := func(timing topology.TimingMode) (roots []spout.Root[int], timingTuples uint64) {
		onFakeClock(t, func(t *testing.T) {
			var seen journal[spout.Root[int]]
			s := cluster{settings: []topology.Setting{topology.Timing(timing)}}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", paced{count: 100, every: 103 * ms, observe: seen.add}.spout,
					topology.Live(), topology.Deadline(40*ms), topology.Guarantee(0.6))
				first := topology.AddBolt(b, "first", in.Shuffle(), elastic(func(n int) time.Duration { return time.Duration(5+n%9*7) * ms }))
				topology.AddBolt(b, "second", first.Shuffle(), taking(10*ms))
			}).finish()
			roots, timingTuples = seen.all(), s.Sent.Timing
		})
		return roots, timingTuples
	}
	leased, few := run(topology.Leased)
	perTuple, many := run(topology.PerTuple)
	kinds := map[outcome.Outcome]bool{}
	for i := range leased {
		kinds[leased[i].Outcome] = true
		assert.Equal(t, leased[i].Outcome, perTuple[i].Outcome, "root %d", i)
		assert.InDelta(t, leased[i].Level, perTuple[i].Level, 0.05, "root %d", i)
	}
	assert.Len(t, kinds, 3, "complete, partial and rejected roots are all compared")
	assert.Greater(t, many, few+3*100, "a TTuple for each root, and a request and an answer for each call")
}

// elastic works on a number for the time that f gives, or until its budget ends.
func elastic(f func(int) time.Duration) func() bolt.Func[int, int] {
	return bolt.Of(func(c *bolt.Call[int], n int) error {
		spent := min(f(n), c.Budget())
		time.Sleep(spent)
		c.Achieved(float64(spent) / float64(f(n)))
		c.Emit(n)
		return nil
	})
}

func TestAResultDoesNotWaitBehindTheNextCall(t *testing.T) {
	for _, quickCalls := range []int{1, 50} { // before and after the bolt is known to be quick
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			feed, tap := topotest.Bolt(h, sleeper(func(n int) time.Duration { return time.Duration(n) * ms }),
				[]topology.SpoutOption{topology.Live(), topology.Deadline(5 * ms)})
			feed.Send(append(make([]int, quickCalls), 20)...)
			h.Advance(ms)
			assert.Len(t, tap.Values(), quickCalls)
		})
	}
}

func TestALiveRootsClockStartsAtEmit(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		h.Start(func(b *topology.Builder) {
			topology.AddSpout(b, "in", spout.Of(func(c *spout.Call[int]) error {
				c.Emit(1)
				time.Sleep(time.Second)
				c.Emit(2)
				return io.EOF
			}), topology.Live(), topology.Deadline(50*ms))
		})
		h.Wait()
		assert.Equal(t, outcome.Ledger{Emitted: 2, Complete: 1, Shed: 1}, h.Ledger())
	})
}
