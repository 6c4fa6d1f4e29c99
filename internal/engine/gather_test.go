package engine_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// bid says what one bidder does.
type bid struct {
	Takes time.Duration
	Fails bool
	// Heeds has it stop at its budget, with the share that it has done.
	Heeds bool
}

var (
	quickBid  = bid{Takes: 10 * time.Millisecond}
	silentBid = bid{Takes: time.Minute}
	failedBid = bid{Takes: time.Millisecond, Fails: true}
)

func bidAfter(n time.Duration) bid { return bid{Takes: n * ms} }

// auction is a gather of bids, as branches or as items, and a bolt after it.
type auction struct {
	each      bool
	atLeast   int
	source    []topology.SpoutOption
	settings  []topology.Setting
	picking   time.Duration // the length of the bolt after the gather
	feed      *topotest.Feed[[]bid]
	results   *topotest.Tap[[]bool]
	cancelled journal[bid]
}

func (a *auction) place(c *bolt.Call[int], b bid) error {
	c.Emit(1)
	takes := b.Takes
	if b.Heeds {
		budget := c.Budget()
		takes = min(takes, budget)
		c.Achieved(float64(takes) / float64(b.Takes))
	}
	select {
	case <-time.After(max(takes, 1)):
	case <-c.Context().Done():
		a.cancelled.add(b)
		return c.Context().Err()
	}
	if b.Fails {
		return errors.New("no bid")
	}
	return nil
}

func (a *auction) pick(c *bolt.Call[[]bool], values [][]int, answered []bool) error {
	for i := range values {
		if answered[i] != (len(values[i]) == 1) {
			return fmt.Errorf("%v has the values %v", answered, values)
		}
	}
	time.Sleep(a.picking)
	c.Emit(answered)
	return nil
}

func (a *auction) gather(b *topology.Builder, in topology.Stream[[]bid]) topology.Stream[[]bool] {
	bidding, picking := []topology.BoltOption{topology.WaitsOnIO(8192), topology.Length(10 * time.Millisecond)}, topology.Length(max(a.picking, 1))
	if a.each {
		all := topology.GatherEach(b, "bids", in, a.atLeast, func(bids []bid) []bid { return bids }, func(in topology.Stream[bid]) topology.Stream[int] {
			return topology.AddBolt(b, "bidder", in.Shuffle(), bolt.Of(a.place), bidding...)
		})
		return topology.AddBolt(b, "pick", all.Shuffle(), bolt.Of(func(c *bolt.Call[[]bool], all topology.ItemAnswers[[]bid, bid, int]) error {
			return a.pick(c, all.Values, all.Answered)
		}), picking)
	}
	var bidders []func(topology.Stream[[]bid]) topology.Stream[int]
	for i := range 4 {
		bidders = append(bidders, func(in topology.Stream[[]bid]) topology.Stream[int] {
			return topology.AddBolt(b, fmt.Sprint("bidder", i), in.Shuffle(), bolt.Of(func(c *bolt.Call[int], bids []bid) error { return a.place(c, bids[i]) }), bidding...)
		})
	}
	all := topology.Gather(b, "bids", in, a.atLeast, bidders...)
	return topology.AddBolt(b, "pick", all.Shuffle(), bolt.Of(func(c *bolt.Call[[]bool], all topology.Answers[[]bid, int]) error {
		return a.pick(c, all.Values, all.Answered)
	}), picking)
}

func (a *auction) start(h *topotest.Harness) {
	a.feed, a.results = topotest.NewFeed[[]bid](h), topotest.NewTap[[]bool]()
	h.Start(func(b *topology.Builder) {
		in := topology.AddSpout(b, "feed", a.feed.Spout, a.source...)
		topology.AddSink(b, "tap", a.gather(b, in).Global(), a.results.Sink, topology.Length(1))
	}, a.settings...)
}

// run sends one request with a limit of its own, and returns how its root has ended.
func (a *auction) run(t *testing.T, h *topotest.Harness, limit time.Duration, bids ...bid) spout.Root[[]bid] {
	t.Helper()
	before := len(a.feed.Roots())
	a.feed.SendTimed(spout.Timing{Deadline: limit}, bids)
	h.Advance(time.Second)
	require.Len(t, a.feed.Roots(), before+1)
	return a.feed.Roots()[before]
}

func liveAt(guarantee float64) []topology.SpoutOption {
	return []topology.SpoutOption{topology.Live(), topology.Deadline(time.Second), topology.Guarantee(guarantee)}
}

func TestAGatherEndsWithWhatHasAnswered(t *testing.T) {
	waiting := []topology.SpoutOption{topology.Guarantee(0.5)}
	for name, c := range map[string]struct {
		auction  func() *auction
		limit    time.Duration
		bids     []bid
		outcome  outcome.Outcome
		level    float64
		latency  time.Duration
		answered []bool
		blamed   int
	}{
		"as soon as all have": {
			limit: 100 * ms, bids: []bid{quickBid, quickBid, bidAfter(30), quickBid},
			outcome: outcome.Complete, level: 1, latency: 30 * ms, answered: []bool{true, true, true, true},
		},
		"as soon as all have ended": {
			limit: 100 * ms, bids: []bid{quickBid, failedBid, bidAfter(30), quickBid},
			outcome: outcome.Partial, level: 0.75, latency: 30 * ms, answered: []bool{true, false, true, true},
		},
		"just before the tuple's own deadline": {
			limit: 80 * ms, bids: []bid{quickBid, silentBid, bidAfter(74), quickBid},
			outcome: outcome.Partial, level: 0.75, latency: 75 * ms, answered: []bool{true, false, true, true},
		},
		"in time for what follows": {
			auction: func() *auction { return &auction{atLeast: 1, source: liveAt(0.5), picking: 20 * ms} },
			limit:   200 * ms, bids: []bid{quickBid, bidAfter(170), bidAfter(160), quickBid},
			outcome: outcome.Partial, level: 0.75, latency: 185 * ms, answered: []bool{true, false, true, true},
		},
		"past its budget, once it meets the guarantee": {
			limit: 100 * ms, bids: []bid{quickBid, silentBid, bidAfter(98), bidAfter(99)},
			outcome: outcome.Partial, level: 0.5, latency: 98 * ms, answered: []bool{true, false, true, false},
		},
		"past its budget, once enough have": {
			auction: func() *auction { return &auction{atLeast: 3, source: liveAt(0)} },
			limit:   100 * ms, bids: []bid{quickBid, silentBid, bidAfter(98), quickBid},
			outcome: outcome.Partial, level: 0.75, latency: 98 * ms, answered: []bool{true, false, true, true},
		},
		"or misses as soon as it must": {
			limit: 100 * ms, bids: []bid{failedBid, silentBid, {Takes: 20 * ms, Fails: true}, failedBid},
			outcome: outcome.Failed, latency: 20 * ms, blamed: 2,
		},
		"or expires with the branch that it needed": {
			auction: func() *auction { return &auction{atLeast: 4, source: liveAt(0)} },
			limit:   100 * ms, bids: []bid{quickBid, silentBid, quickBid, quickBid},
			outcome: outcome.Expired, latency: 100 * ms, blamed: 1,
		},
		"counting the share of a bolt that heeds its budget": {
			limit: 100 * ms, bids: []bid{quickBid, silentBid, {Takes: 124 * ms, Heeds: true}, quickBid},
			outcome: outcome.Partial, level: 2.75 / 4, latency: 95 * ms, answered: []bool{true, false, true, true},
		},
		"under a soft deadline": {
			auction: func() *auction { return &auction{atLeast: 1, source: waiting} },
			limit:   100 * ms, bids: []bid{quickBid, silentBid, {Takes: 124 * ms, Heeds: true}, quickBid},
			outcome: outcome.Partial, level: 2.75 / 4, latency: 95 * ms, answered: []bool{true, false, true, true},
		},
		"late, if a soft deadline is too short": {
			auction: func() *auction { return &auction{atLeast: 1, source: waiting} },
			limit:   100 * ms, bids: []bid{quickBid, silentBid, bidAfter(300), silentBid},
			outcome: outcome.Late, level: 0.5, latency: 300 * ms, answered: []bool{true, false, true, false}, blamed: 2,
		},
		"after all, with no deadline": {
			auction: func() *auction { return &auction{atLeast: 1, source: waiting} },
			bids:    []bid{quickBid, failedBid, bidAfter(900), quickBid},
			outcome: outcome.Partial, level: 0.75, latency: 900 * ms, answered: []bool{true, false, true, true},
		},
	} {
		for _, each := range []bool{false, true} {
			for _, timing := range []topology.Setting{topology.Timing(topology.Leased), topology.Timing(topology.PerTuple)} {
				t.Run(fmt.Sprintf("%s/each=%v", name, each), func(t *testing.T) {
					topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
						a := &auction{atLeast: 1, source: liveAt(0.5)}
						if c.auction != nil {
							a = c.auction()
						}
						a.each, a.settings = each, []topology.Setting{timing}
						a.start(h)

						root := a.run(t, h, c.limit, c.bids...)
						assert.Equal(t, c.outcome, root.Outcome, root.Error)
						assert.InDelta(t, c.level, root.Level, 0.005)
						assert.InDelta(t, c.latency, root.Latency, float64(ms/10))
						assert.Equal(t, c.answered, slices.Concat(a.results.Values()...))
						if !c.outcome.OnTime() && each {
							assert.Equal(t, "bidder", root.Component)
						} else if !c.outcome.OnTime() {
							assert.Equal(t, fmt.Sprint("bidder", c.blamed), root.Component)
						}
						assert.Equal(t, slices.Contains(c.bids, silentBid), slices.Contains(a.cancelled.all(), silentBid))
						h.Drain()
					})
				})
			}
		}
	}
}

// Plain goroutines would answer every request 5 ms before its limit, with the bids that had come by then.
func TestAGatherAnswersAsPlainGoroutinesWould(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		a := &auction{each: true, atLeast: 1, source: liveAt(0), picking: 200 * time.Microsecond}
		a.start(h)
		const requests = 300
		dice, plain := rand.New(rand.NewPCG(1, 2)), 0.0
		for range requests {
			limit, bids := time.Duration(80+dice.IntN(220))*ms, make([]bid, 8)
			for i := range bids {
				bids[i].Takes = time.Duration(float64(20*ms) / math.Pow(1-dice.Float64(), 1/1.2)) // Pareto
				if bids[i].Takes < limit-5*ms {
					plain += 1.0 / 8 / requests
				}
			}
			a.feed.SendTimed(spout.Timing{Deadline: limit}, bids)
			h.Advance(2 * ms)
		}
		h.Drain()
		assert.EqualValues(t, requests, h.Ledger().Complete+h.Ledger().Partial)
		assert.Less(t, plain, 0.95, "the tail matters")
		assert.InDelta(t, plain, h.Level(), 0.005)
	})
}

func TestTheLengthOfAListIsChecked(t *testing.T) {
	for _, c := range []struct {
		atLeast, items int
		error          string
	}{
		{atLeast: 0, items: 0},
		{atLeast: 1, items: spec.MaxItems},
		{atLeast: 1, items: 0, error: "the list has 0 items, but at least 1 must answer"},
		{atLeast: 3, items: 2, error: "the list has 2 items, but at least 3 must answer"},
		{atLeast: 1, items: spec.MaxItems + 1, error: "the list has 4097 items; give at most 4096"},
	} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			a := &auction{each: true, atLeast: c.atLeast, source: liveAt(0.5)}
			a.start(h)
			root := a.run(t, h, 100*ms, slices.Repeat([]bid{quickBid}, c.items)...)
			h.Drain()
			if c.error != "" {
				assert.Equal(t, []any{outcome.Failed, "bids"}, []any{root.Outcome, root.Component})
				assert.Contains(t, root.Error, c.error)
				return
			}
			assert.Equal(t, outcome.Complete, root.Outcome)
			require.Len(t, a.results.Values(), 1)
			assert.Len(t, a.results.Values()[0], c.items)
		})
	}
}

func TestAListIsMadeByUserCodeAndItsItemsKeepTheirRoot(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.NewFeed[int](h), topotest.NewTap[topology.ItemAnswers[int, int, uint64]]()
		var ids journal[uint64]
		h.Start(func(b *topology.Builder) {
			in := topology.AddBolt(b, "note", topology.AddSpout(b, "in", feed.Spout).Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
				ids.add(c.ID())
				c.Emit(n)
				return nil
			}))
			all := topology.JoinEach(b, "each", in, func(n int) []int { return make([]int, n) }, func(items topology.Stream[int]) topology.Stream[uint64] {
				return topology.AddBolt(b, "id", items.Shuffle(), bolt.Of(func(c *bolt.Call[uint64], _ int) error {
					c.Emit(c.ID())
					return nil
				}), topology.Parallelism(2))
			})
			topology.AddSink(b, "out", all.Global(), tap.Sink)
		})
		feed.Send(-1)
		feed.Send(300)
		h.Drain()
		assert.Equal(t, []outcome.Outcome{outcome.Failed, outcome.Complete}, feed.Outcomes())
		assert.Contains(t, feed.Roots()[0].Error, "listing the items")
		require.Len(t, tap.Values(), 1)
		assert.Equal(t, slices.Repeat(ids.all()[1:], 300), slices.Concat(tap.Values()[0].Values...))
	})
}

func TestAGatherInAGatherEndsFirst(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		a, feed := &auction{each: true, atLeast: 1}, topotest.NewFeed[[][]bid](h)
		h.Start(func(b *topology.Builder) {
			in := topology.AddSpout(b, "feed", feed.Spout, liveAt(0.25)...)
			topology.GatherEach(b, "regions", in, 1, func(all [][]bid) [][]bid { return all }, func(in topology.Stream[[]bid]) topology.Stream[[]bool] {
				return a.gather(b, in)
			})
		})
		feed.SendTimed(spout.Timing{Deadline: 100 * ms}, [][]bid{{quickBid, silentBid}, {silentBid}, {quickBid}, {bidAfter(85)}})
		h.Advance(96 * ms)
		require.Len(t, feed.Roots(), 1)
		assert.Equal(t, (0.5+0+1+1)/4, feed.Roots()[0].Level)
		assert.Len(t, a.cancelled.all(), 2)
		h.Drain()
	})
}

func TestADeadWorkerOnlyLowersAGathersShare(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		a := &auction{atLeast: 1, source: []topology.SpoutOption{topology.Guarantee(0.5)}, settings: []topology.Setting{topology.Workers(8)}}
		a.start(h)
		slow := bid{Takes: 8 * time.Second}
		a.feed.Send([]bid{slow, slow, slow, slow})
		h.Kill(h.WorkerOf("bidder2", 0))
		h.Drain()
		assert.Equal(t, [][]bool{{true, true, false, true}}, a.results.Values())
		assert.Equal(t, 0.75, h.Level())
	})
}

func TestABranchWithAFullQueueDoesNotHoldUpAGather(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		type stream = topology.Stream[int]
		feed, stuck := topotest.NewFeed[int](h), make(chan struct{})
		h.Start(func(b *topology.Builder) {
			topology.Gather(b, "gather", topology.AddSpout(b, "in", feed.Spout, topology.Deadline(50*ms), topology.Guarantee(0.5)), 1,
				func(in stream) stream { return in },
				func(in stream) stream {
					return topology.AddBolt(b, "stuck", in.Shuffle(), bolt.Map(func(n int) (int, error) { <-stuck; return n, nil }), topology.HangAfter(time.Hour))
				})
		})
		const roots = 6000 // more than the credit
		feed.Send(make([]int, roots)...)
		h.Advance(2 * time.Minute)
		assert.EqualValues(t, roots, h.Ledger().Partial)
		close(stuck)
		h.Drain()
	})
}

func TestABoltThatStopsAtItsBudgetCountsThoughMostOfItsCallsAreLong(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		a := auction{atLeast: 2, source: liveAt(0.5)}
		a.start(h)
		for range 30 {
			a.run(t, h, time.Second, quickBid, quickBid, quickBid, bid{Takes: 400 * ms, Heeds: true})
		}
		root := a.run(t, h, 100*ms, quickBid, quickBid, quickBid, bid{Takes: 120 * ms, Heeds: true})
		assert.Greater(t, root.Level, 0.9, "it has done about three quarters")
	})
}
