package engine_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// reply is what a back end does with one call.
type reply struct {
	after time.Duration
	err   error
	level float64
}

func TestTheFirstOfTwoCallsToBeConfirmedWins(t *testing.T) {
	down, retry := errors.New("down"), []topology.BoltOption{topology.Retry(1, ms)}
	for name, c := range map[string]struct {
		first, hedge reply
		opts         []topology.BoltOption
		// want holds what reaches the tap, and ended how the context of each call ended that did not finish.
		want    []string
		outcome outcome.Outcome
		after   time.Duration
		ended   []error
	}{
		"a quick call":            {first: reply{after: 9 * ms}, hedge: reply{err: down}, want: []string{"first"}, after: 9 * ms},
		"the hedge is quicker":    {first: reply{after: 90 * ms}, hedge: reply{after: 5 * ms}, want: []string{"hedge"}, after: 15 * ms, ended: []error{context.Canceled}},
		"the first is quicker":    {first: reply{after: 12 * ms}, hedge: reply{after: 5 * ms}, want: []string{"first"}, after: 12 * ms, ended: []error{context.Canceled}},
		"the hedge fails":         {first: reply{after: 30 * ms}, hedge: reply{err: down}, want: []string{"first"}, after: 30 * ms},
		"the first fails":         {first: reply{after: 12 * ms, err: down}, hedge: reply{after: 5 * ms}, want: []string{"hedge"}, after: 15 * ms},
		"the first is rejected":   {first: reply{after: 12 * ms, level: 0.5}, hedge: reply{after: 5 * ms}, want: []string{"hedge"}, after: 15 * ms},
		"the hedge is no level":   {first: reply{after: 30 * ms}, hedge: reply{level: 2}, want: []string{"first"}, after: 30 * ms},
		"both fail":               {first: reply{after: 12 * ms, err: down}, hedge: reply{after: 5 * ms, err: down}, outcome: outcome.Failed, after: 15 * ms},
		"both fail, with a retry": {first: reply{after: 12 * ms, err: down}, hedge: reply{after: 5 * ms, err: down}, opts: retry, outcome: outcome.Failed, after: 31 * ms},
		"both expire": {
			first: reply{after: time.Second}, hedge: reply{after: time.Second}, outcome: outcome.Expired, after: 200 * ms,
			ended: []error{context.DeadlineExceeded, context.DeadlineExceeded},
		},
		"the first hangs": {
			first: reply{after: time.Second}, hedge: reply{after: 70 * ms}, want: []string{"hedge"}, after: 120 * ms,
			opts: []topology.BoltOption{topology.HangAfter(90 * ms), topology.HedgeAfter(50 * ms)}, ended: []error{context.Canceled},
		},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				var ended journal[error]
				opts := []topology.BoltOption{topology.WaitsOnIO(4), topology.HedgeAfter(10 * ms), topology.HedgeAtMost(1)}
				feed, tap := topotest.Bolt(h, bolt.Of(func(call *bolt.Call[string], _ int) error {
					r, who := c.first, "first"
					if call.IsHedge() {
						r, who = c.hedge, "hedge"
					}
					call.Emit(who)
					if r.level != 0 {
						call.Achieved(r.level)
					}
					if !wait.For(call.Context(), r.after) {
						ended.add(call.Context().Err())
					}
					return r.err
				}), []topology.SpoutOption{topology.Live(), topology.Deadline(200 * ms)}, append(opts, c.opts...)...)
				feed.Send(1)
				h.Drain()
				require.Len(t, feed.Roots(), 1)
				root := feed.Roots()[0]
				assert.Equal(t, c.want, tap.Values())
				assert.Equal(t, max(c.outcome, outcome.Complete), root.Outcome)
				assert.Equal(t, c.after, root.Latency)
				assert.Equal(t, c.ended, ended.all())
			})
		})
	}
}

// backEnd is a run in which a call is made for each of a live spout's numbers.
type backEnd struct {
	count           int
	every, deadline time.Duration
	length          func(n int, hedge bool) time.Duration
}

// run returns the roots' latencies in rising order, and the bolt's figures.
func (e backEnd) run(t *testing.T, opts ...topology.BoltOption) (latencies []time.Duration, figures stats.Component) {
	onFakeClock(t, func(t *testing.T) {
		var roots journal[time.Duration]
		var calls atomic.Uint64
		r := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
			observe := func(r spout.Root[int]) { roots.add(r.Latency) }
			in := topology.AddSpout(b, "in", paced{count: e.count, every: e.every, observe: observe}.spout, topology.Live(), topology.Deadline(e.deadline))
			topology.AddSink(b, "ask", in.Shuffle(), bolt.Of(func(c *bolt.SinkCall, n int) error {
				calls.Add(1)
				wait.For(c.Context(), e.length(n, c.IsHedge()))
				return c.Context().Err()
			}), opts...)
		})
		r.finish()
		latencies, figures = slices.Sorted(slices.Values(roots.all())), r.component("ask")
		assert.Equal(t, calls.Load(), figures.Calls+figures.Hedges)
	})
	return latencies, figures
}

// heavyTail has a median of 5 ms, and takes 10 to 100 times that for a share of the calls.
func heavyTail(share float64) func(int, bool) time.Duration {
	var hedges atomic.Uint64
	return func(n int, hedge bool) time.Duration {
		dice := rand.New(rand.NewPCG(uint64(n), 0))
		if hedge {
			dice = rand.New(rand.NewPCG(hedges.Add(1), 1))
		}
		if dice.Float64() < share {
			return time.Duration((10 + 90*dice.Float64()) * float64(5*ms))
		}
		return time.Duration(math.Exp(dice.NormFloat64()/4) * float64(5*ms))
	}
}

func TestHedgingCutsAHeavyTailFivefoldForAtMostFivePercentMoreCalls(t *testing.T) {
	for _, share := range []float64{0.01, 0.03} {
		e := backEnd{count: 10_000, every: 2 * ms, deadline: time.Second, length: heavyTail(share)}
		plain, _ := e.run(t, topology.WaitsOnIO(64))
		hedged, figures := e.run(t, topology.WaitsOnIO(64), topology.Hedge())
		at := e.count * 999 / 1000
		t.Logf("%v of the calls slow: p99.9 %v, hedged %v, with %d hedges of which %d won", share, plain[at], hedged[at], figures.Hedges, figures.HedgesWon)
		assert.Less(t, 5*hedged[at], plain[at])
		assert.LessOrEqual(t, 20*figures.Hedges, figures.Calls)
		assert.Greater(t, float64(figures.HedgesWon), 0.8*share*float64(e.count))
	}
}

func TestASlowHedgeIsHedgedOnce(t *testing.T) {
	for winner, want := range []time.Duration{100 * ms, 105 * ms, 110 * ms} {
		var calls atomic.Int64
		e := backEnd{count: 101, every: 10 * ms, deadline: time.Second, length: func(n int, _ bool) time.Duration {
			switch {
			case n < 100:
				return 5 * ms
			case calls.Add(1) == int64(winner+1):
				return 100 * ms
			}
			return time.Minute
		}}
		latencies, figures := e.run(t, topology.WaitsOnIO(8), topology.HedgeAtMost(0.5))
		assert.Equal(t, want, latencies[100].Round(ms))
		assert.EqualValues(t, 2, figures.Hedges)
		assert.EqualValues(t, min(winner, 1), figures.HedgesWon)
		assert.Zero(t, figures.Hung, "the others are cancelled")
	}
}

func TestNoHedgeIsMadeUnderOverloadOrTooLate(t *testing.T) {
	// Without one of the causes below, every tenth call gets a hedge.
	usual := backEnd{count: 300, every: 10 * ms, deadline: time.Second, length: func(n int, hedge bool) time.Duration {
		if n%10 == 9 && n > 100 && !hedge {
			return 50 * ms
		}
		return 8 * ms
	}}
	hedges := func(e backEnd, limit int) uint64 {
		_, figures := e.run(t, topology.WaitsOnIO(limit), topology.HedgeAfter(20*ms), topology.HedgeAtMost(1))
		return figures.Hedges
	}
	assert.EqualValues(t, 20, hedges(usual, 8))

	late := usual
	late.deadline = 27 * ms
	assert.Zero(t, hedges(late, 8), "a call needs 8 ms")

	busy := usual
	busy.every = ms
	busy.length = func(n int, hedge bool) time.Duration {
		assert.False(t, hedge && n < 260, "%d was hedged while tuples waited", n) // the queue lasts until the last 50 ms
		return usual.length(n, hedge)
	}
	hedges(busy, 8)

	slowed := usual
	slowed.length = func(n int, _ bool) time.Duration { return time.Duration(8+42*min(n/100, 1)) * ms }
	assert.EqualValues(t, 5, hedges(slowed, 64), "only until it shows that all calls are slow")
}

func TestALostRaceCancelsACallAndItsHedge(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var ended journal[time.Duration]
		feed, tap, began := topotest.NewFeed[int](h), topotest.NewTap[int](), time.Now()
		h.Start(func(b *topology.Builder) {
			won := topology.Race(b, "race", topology.AddSpout(b, "in", feed.Spout),
				func(in stream) stream { return topology.AddBolt(b, "quick", in.Shuffle(), taking(30*ms)) },
				func(in stream) stream {
					return topology.AddBolt(b, "stuck", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], _ int) error {
						<-c.Context().Done()
						ended.add(time.Since(began))
						return c.Context().Err()
					}), topology.WaitsOnIO(4), topology.HedgeAfter(10*ms), topology.HedgeAtMost(1))
				})
			topology.AddSink(b, "tap", won.Shuffle(), tap.Sink)
		})
		feed.Send(7)
		h.Drain()
		assert.Equal(t, []time.Duration{30 * ms, 30 * ms}, ended.all())
		assert.Equal(t, []int{7}, tap.Values())
		assert.Empty(t, h.Errors())
	})
}

// deaf ignores its context for 0, and notes what happens to it.
type deaf struct{ events *journal[string] }

func (d deaf) Execute(c *bolt.Call[int], n int) error {
	if n == 0 {
		time.Sleep(3 * time.Second)
		d.events.add("returned")
	}
	c.Emit(n)
	return nil
}

func (d deaf) Close() error {
	d.events.add("closed")
	return nil
}

type deafEnder struct{ deaf }

func (deafEnder) EndEpoch(*bolt.Call[int], bolt.Epoch) error { return nil }

func TestAnExpiredCallHoldsItsEpochOnlyInABoltThatGathers(t *testing.T) {
	for _, gathers := range []bool{false, true} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			var events journal[string]
			feed, tap := topotest.NewFeed[int](h), topotest.NewTap[int]()
			h.Start(func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", feed.Spout, topology.Live(), topology.Deadline(50*ms), topology.Guarantee(0))
				out := topology.AddBolt(b, "deaf", in.Shuffle(), func() bolt.Bolt[int, int] {
					if gathers {
						return deafEnder{deaf{&events}}
					}
					return deaf{&events}
				}, topology.WaitsOnIO(4))
				topology.AddSink(b, "tap", out.Shuffle(), tap.Sink, topology.Shadowed())
			}, topology.EpochLength(100*ms))
			feed.Send(0, 1)
			h.Advance(2500 * ms)
			assert.Equal(t, gathers, len(tap.Values()) == 0, "the epoch's result waits")
			h.Drain()
			assert.Equal(t, []int{1}, tap.Values())
			if !gathers {
				assert.Equal(t, []string{"closed"}, events.all(), "the call is given up as hung, since the input has ended")
			}
		})
	}
}

func TestABoltIsNotClosedUnderAnExpiredCall(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var events journal[string]
		feed, _ := topotest.Bolt(h, func() deaf { return deaf{&events} }, []topology.SpoutOption{topology.Live(), topology.Deadline(50 * ms)}, topology.WaitsOnIO(4))
		began := time.Now()
		feed.Send(0)
		h.Advance(100 * ms)
		h.Drain()
		assert.GreaterOrEqual(t, time.Since(began), time.Second)
		assert.Contains(t, h.Errors()["bolt"][0], "a call hung", "which it must have before the bolt is closed")
		assert.Equal(t, []string{"closed"}, events.all())
	})
}
