package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

type item = bolt.Item[int, int]

// batchRig is a batch bolt named "batch", between a feed and a tap.
type batchRig struct {
	*topotest.Harness
	feed *topotest.Feed[int]
	tap  *topotest.Tap[int]
	// batches holds the values of each call.
	batches journal[[]int]
}

type batchSetup struct {
	size     int
	execute  func(ctx context.Context, items []item) error
	source   []topology.SpoutOption
	opts     []topology.BoltOption
	settings []topology.Setting
	ranked   bool // negative numbers have a priority
}

// run runs a test with calls on the executor, and again with calls on their own goroutines.
func (s batchSetup) run(t *testing.T, test func(t *testing.T, r *batchRig)) {
	for name, opts := range map[string][]topology.BoltOption{"plain": nil, "I/O": {topology.WaitsOnIO(1)}} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				r := &batchRig{Harness: h, feed: topotest.NewFeed[int](h), tap: topotest.NewTap[int]()}
				h.Start(func(b *topology.Builder) {
					in := topology.AddSpout(b, "feed", r.feed.Spout, s.source...)
					if s.ranked {
						topology.Prioritize(in, priority.Func("negative", func(n int) int { return max(0, -n) }))
					}
					out := topology.AddBatchBolt(b, "batch", in.Shuffle(), s.size, bolt.OfBatch(func(ctx context.Context, items []item) error {
						var values []int
						for _, it := range items {
							values = append(values, it.Value)
							it.Emit(it.Value)
						}
						r.batches.add(values)
						return s.execute(ctx, items)
					}), append(opts, s.opts...)...)
					topology.AddSink(b, "tap", out.Shuffle(), r.tap.Sink)
				}, s.settings...)
				test(t, r)
			})
		})
	}
}

func lasting(d time.Duration) func(context.Context, []item) error {
	return func(ctx context.Context, _ []item) error {
		wait.For(ctx, d)
		return ctx.Err()
	}
}

func live(within time.Duration) []topology.SpoutOption {
	return []topology.SpoutOption{topology.Live(), topology.Deadline(within)}
}

// stream sends 0 to n-1, with a pause after each.
func (r *batchRig) stream(n int, every time.Duration) {
	for i := range n {
		r.feed.Send(i)
		r.Advance(every)
	}
}

func (r *batchRig) outcomes() map[int]outcome.Outcome {
	byValue := map[int]outcome.Outcome{}
	for _, root := range r.feed.Roots() {
		byValue[root.Value] = root.Outcome
	}
	return byValue
}

// latest returns the mean size of the latest ten batches, and the longest latency of the latest hundred roots.
func (r *batchRig) latest() (size float64, latency time.Duration) {
	batches, roots := r.batches.all(), r.feed.Roots()
	for _, root := range roots[len(roots)-100:] {
		latency = max(latency, root.Latency)
	}
	return float64(len(slices.Concat(batches[len(batches)-10:]...))) / 10, latency
}

func TestEachItemOfABatchHasItsOwnOutcome(t *testing.T) {
	batchSetup{size: 8, source: append(live(time.Second), topology.Guarantee(0.5)), execute: func(_ context.Context, items []item) error {
		items[0].Fail(nil)
		items[1].Fail(errors.New("no such user"))
		items[2].Achieved(0.7)
		items[3].Achieved(0.2)
		items[4].Emit(40)
		return nil
	}}.run(t, func(t *testing.T, r *batchRig) {
		r.feed.Send(0, 1, 2, 3, 4)
		assert.Equal(t, map[int]outcome.Outcome{0: outcome.Complete, 1: outcome.Failed, 2: outcome.Partial, 3: outcome.Rejected, 4: outcome.Complete}, r.outcomes())
		assert.Equal(t, []result{{Value: 0, Level: 1}, {Value: 2, Level: 0.7}, {Value: 4, Level: 1}, {Value: 40, Level: 1}}, r.tap.Results())
		assert.Equal(t, []string{"no such user"}, r.Errors()["batch"])
	})
}

func TestAnErrorPanicOrHangFailsItsWholeBatchAndNoOther(t *testing.T) {
	for text, fail := range map[string]func(context.Context) error{
		"down":               func(context.Context) error { return errors.New("down") },
		"panic: oops":        func(context.Context) error { panic("oops") },
		"a call hung":        func(context.Context) error { time.Sleep(time.Minute); return nil },
		"of a whole batch; ": func(ctx context.Context) error { return task.Deliver(ctx, "outbox", nil) },
	} {
		batchSetup{size: 3, source: live(5 * time.Second), opts: []topology.BoltOption{topology.HangAfter(time.Second)}, execute: func(ctx context.Context, items []item) error {
			if items[0].Value == 0 {
				return fail(ctx)
			}
			return nil
		}}.run(t, func(t *testing.T, r *batchRig) {
			r.feed.Send(0, 1, 2, 3, 4)
			r.Drain()
			assert.Equal(t, outcome.Ledger{Emitted: 5, Complete: 2, Failed: 3}, r.Ledger())
			assert.Equal(t, []int{3, 4}, r.tap.Values())
			assert.Contains(t, r.Errors()["batch"][0], text)
		})
	}
}

func TestOnlyTheItemsThatFailedAreRetried(t *testing.T) {
	batchSetup{size: 4, source: live(time.Second), opts: []topology.BoltOption{topology.Retry(2, ms)}, execute: func(_ context.Context, items []item) error {
		for _, it := range items {
			if it.Value == 3 || it.Value == 1 && len(items) == 4 {
				it.Fail(errors.New("busy"))
			}
		}
		return nil
	}}.run(t, func(t *testing.T, r *batchRig) {
		r.feed.Send(0, 1, 2, 3)
		r.Drain()
		assert.Equal(t, [][]int{{0, 1, 2, 3}, {1, 3}, {3}}, r.batches.all())
		assert.Equal(t, []int{0, 2, 1}, r.tap.Values())
		assert.Equal(t, outcome.Ledger{Emitted: 4, Complete: 3, Failed: 1}, r.Ledger())
	})
}

func TestAnItemExpiresAloneAndABatchLastsAsLongAsItsLastItem(t *testing.T) {
	for length, want := range map[time.Duration]outcome.Outcome{50 * ms: outcome.Complete, time.Second: outcome.Expired} {
		batchSetup{size: 4, source: live(time.Second), execute: lasting(length)}.run(t, func(t *testing.T, r *batchRig) {
			r.feed.SendTimed(spout.Timing{Deadline: 20 * ms}, 0) // the others queue behind its call
			r.feed.SendTimed(spout.Timing{Deadline: 10 * ms}, 1)
			r.feed.SendTimed(spout.Timing{Deadline: 40 * ms}, 2)
			r.feed.SendTimed(spout.Timing{Deadline: 100 * ms}, 3)
			r.Advance(41 * ms)
			assert.Equal(t, outcome.Ledger{Emitted: 4, Expired: 3}, r.Ledger())
			r.Advance(60 * ms)
			r.feed.Send(4)
			assert.Equal(t, [][]int{{0}, {2, 3}, {4}}, r.batches.all())
			assert.Equal(t, want, r.outcomes()[3])
			assert.NotContains(t, r.tap.Values(), 2)
		})
	}
}

func TestABatchWaitsOnlyAsLongAsItMayAndAsIsWorthIt(t *testing.T) {
	patient := []topology.BoltOption{topology.BatchWait(40 * ms)}
	for name, c := range map[string]struct {
		within, every time.Duration
		opts          []topology.BoltOption
		size          float64 // at least
		latency       time.Duration
	}{
		"for a call's length by default":  {within: 10 * time.Second, every: ms, size: 4, latency: 8 * ms},
		"up to the bound":                 {within: 10 * time.Second, every: 4 * ms, opts: patient, size: 9, latency: 44 * ms},
		"with no deadline":                {every: 4 * ms, opts: patient, size: 9, latency: 44 * ms},
		"until it is full":                {within: 10 * time.Second, every: ms, opts: patient, size: 14, latency: 19 * ms},
		"for a part of a short deadline":  {within: 46 * ms, every: 4 * ms, opts: patient, size: 2.5, latency: 14 * ms},
		"not if the deadline has no room": {within: 6 * ms, every: 5 * ms, opts: patient, size: 1, latency: 4 * ms},
		"not if no company is on its way": {within: 10 * time.Second, every: 45 * ms, opts: patient, size: 1, latency: 4 * ms},
		"not if the bound is 0":           {within: 10 * time.Second, every: 5 * ms, opts: []topology.BoltOption{topology.BatchWait(0)}, size: 1, latency: 4 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			batchSetup{size: 16, source: live(c.within), opts: c.opts, execute: lasting(4 * ms)}.run(t, func(t *testing.T, r *batchRig) {
				r.stream(int(max(200, 600*ms/c.every)), c.every)
				size, latency := r.latest()
				assert.GreaterOrEqual(t, size, c.size)
				assert.LessOrEqual(t, latency, c.latency)
				r.Drain()
				assert.Equal(t, r.Ledger().Emitted, r.Ledger().Complete)
			})
		})
	}
}

func TestAWaitingBatchLeavesAtOnceForWhatCannotWait(t *testing.T) {
	for name, hurry := range map[string]func(r *batchRig){
		"a short deadline": func(r *batchRig) { r.feed.SendTimed(spout.Timing{Deadline: 3 * ms}, 100) },
		"a priority":       func(r *batchRig) { r.feed.Send(-1) },
		"an epoch's end":   func(r *batchRig) { r.Advance(110 * ms) },
		"a drain":          func(r *batchRig) { r.Drain() },
	} {
		t.Run(name, func(t *testing.T) {
			batchSetup{
				size: 100, source: live(time.Minute), ranked: true, execute: lasting(ms),
				opts: []topology.BoltOption{topology.BatchWait(10 * time.Second)}, settings: []topology.Setting{topology.EpochLength(2 * time.Second)},
			}.run(t, func(t *testing.T, r *batchRig) {
				r.stream(19, 100*ms)
				require.Less(t, len(r.tap.Values()), 10, "the batch waits")
				began := time.Now()
				hurry(r)
				r.Advance(ms)
				assert.Contains(t, r.tap.Values(), 18)
				assert.Less(t, time.Since(began), 120*ms)
			})
		})
	}
}

func TestUnderOverloadBatchesAreFullAndDoNotWait(t *testing.T) {
	batchSetup{size: 10, source: live(time.Minute), opts: []topology.BoltOption{topology.BatchWait(time.Second)}, execute: lasting(4 * ms)}.run(t, func(t *testing.T, r *batchRig) {
		r.feed.Send(numbers(100)...)
		r.Advance(40 * ms)
		assert.Equal(t, slices.Collect(slices.Chunk(numbers(100), 10)), r.batches.all())
		assert.EqualValues(t, 100, r.Ledger().Complete)
	})
}

func TestABatchInARaceEndsWhenItsLastItemHasLost(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var sizes journal[int]
		var ended atomic.Int64
		feed, tap, began := topotest.NewFeed[int](h), topotest.NewTap[int](), time.Now()
		h.Start(func(b *topology.Builder) {
			won := topology.Race(b, "race", topology.AddSpout(b, "in", feed.Spout, live(time.Second)...),
				func(in stream) stream {
					return topology.AddBolt(b, "quick", in.Shuffle(), sleeper(func(n int) time.Duration { return time.Duration(n) * ms }), topology.WaitsOnIO(8))
				},
				func(in stream) stream {
					return topology.AddBatchBolt(b, "batch", in.Shuffle(), 2, bolt.MapBatch(func(ctx context.Context, values []int) ([]int, error) {
						sizes.add(len(values))
						if !wait.For(ctx, 50*ms) {
							ended.Store(int64(time.Since(began)))
						}
						return slices.Repeat([]int{-1}, len(values)), nil
					}), topology.WaitsOnIO(1))
				})
			topology.AddSink(b, "tap", won.Shuffle(), tap.Sink)
		})
		feed.Send(10, 20, 15, 500) // 15 has lost by the time that there is room for it
		h.Drain()
		assert.Equal(t, 20*ms, time.Duration(ended.Load()))
		assert.Equal(t, []int{2, 1}, sizes.all())
		assert.Equal(t, []int{10, 15, 20, -1}, tap.Values())
	})
}

func TestBatchesWorkAcrossWorkersUnderEitherTiming(t *testing.T) {
	for _, timing := range []topology.TimingMode{topology.Leased, topology.PerTuple} {
		onFakeClock(t, func(t *testing.T) {
			const odd bolt.Output[int] = "odd"
			var written journal[int]
			write := bolt.EachBatch(func(_ context.Context, values []int) error {
				for _, n := range values {
					written.add(n)
				}
				return nil
			})
			r := cluster{settings: []topology.Setting{topology.Workers(3), topology.Timing(timing), topology.EpochLength(50 * ms)}}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", paced{count: 1000, every: ms / 2}.spout, topology.Deadline(time.Second))
				even := topology.AddBatchBolt(b, "split", in.Shuffle(), 16, bolt.OfBatch(func(ctx context.Context, items []item) error {
					for _, it := range items {
						if it.Value%2 == 1 {
							odd.Emit(it, it.Value)
						} else {
							it.Emit(it.Value)
						}
					}
					return lasting(5*ms)(ctx, items)
				}), topology.Parallelism(2), topology.WaitsOnIO(4))
				topology.AddBatchSink(b, "evens", topology.ByKey(even, func(n int) int { return n }), 8, write, topology.Parallelism(3))
				topology.AddBatchSink(b, "odds", topology.Output(even, odd).Shuffle(), 8, write)
			})
			assert.Equal(t, outcome.Ledger{Emitted: 1000, Complete: 1000}, r.finish().Ledger)
			assert.Equal(t, numbers(1000), slices.Sorted(slices.Values(written.all())))
			assert.EqualValues(t, 1000, r.component("split").Calls)
			assert.Less(t, r.component("split").Batches, uint64(500))
		})
	}
}
