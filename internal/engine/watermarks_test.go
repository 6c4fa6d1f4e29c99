package engine_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// watcher shows its watermark, in seconds.
type watcher struct{ seconds *atomic.Int64 }

func (watcher) Execute(*bolt.SinkCall, int) error { return nil }

func (w watcher) EndEpoch(c *bolt.SinkCall, _ bolt.Epoch) error {
	w.seconds.Store(max(0, c.Watermark().Unix()))
	return nil
}

func TestTheWatermarkIsThatOfTheSlowestPartitionThatIsNotIdle(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		orders := make(chan func(*spout.Call[int]))
		var seconds atomic.Int64
		r := cluster{}.start(t, func(b *topology.Builder) {
			source := func(name string, orders chan func(*spout.Call[int])) topology.Input[int] {
				in := topology.AddSpout(b, name, spout.Of(func(c *spout.Call[int]) error {
					select {
					case order := <-orders:
						order(c)
					case <-c.Context().Done():
					}
					return nil
				}))
				at := func(n int) time.Time { return time.Unix(int64(n), 0) }
				return topology.EventTime(in, at, topology.Watermarks{Lag: time.Second, IdleAfter: 5 * time.Second}).Shuffle()
			}
			relayed := topology.AddBolt(b, "relay", topology.Merge(source("in", orders), source("silent", nil)), pass[int](), topology.Parallelism(2))
			topology.AddSink(b, "out", relayed.Global(), func() watcher { return watcher{&seconds} })
		})
		emit := func(partition string, n int) {
			orders <- func(c *spout.Call[int]) {
				c.EmitAt(n, spout.Position{Partition: partition, Offset: int64(n)}, spout.Timing{})
			}
		}
		lag := func(partition string, unread int64) { orders <- func(c *spout.Call[int]) { c.Lag(partition, unread) } }
		after := func(wait time.Duration) int {
			time.Sleep(wait*time.Second + ms)
			return int(seconds.Load())
		}

		emit("a", 100)
		assert.Zero(t, after(3), "the other spout may yet send")
		emit("a", 200)
		emit("b", 140)
		emit("b", 150)
		assert.Equal(t, 149, after(3), "that has never sent, and is idle")
		lag("b", spout.Unreachable)
		lag("c", 12)
		emit("a", 300)
		assert.Equal(t, 149, after(60), "what cannot be read is not idle")
		assert.EqualValues(t, 12, r.component("in").Lag)
		lag("b", 0)
		assert.Equal(t, 149, after(60), "nor is what has not been read yet")
		emit("c", 240)
		emit("c", 250)
		assert.Equal(t, 149, after(1), "the others may be about to wake too")
		assert.Equal(t, 249, after(3))
		lag("c", 0)
		assert.Equal(t, 249, after(60), "all are idle, so none is left behind")
		emit("b", 160)
		assert.Equal(t, 249, after(6), "it never falls")
		emit("a", 310)
		assert.Equal(t, 309, after(6), "one goes on alone")
		r.Drain()
		r.finish()
	})
}

// chronicler takes so long over each tuple, and notes the watermark of each epoch, in seconds.
type chronicler struct {
	each    time.Duration
	seconds *journal[int64]
}

func (w chronicler) Execute(*bolt.SinkCall, int) error {
	time.Sleep(w.each)
	return nil
}

func (w chronicler) EndEpoch(c *bolt.SinkCall, _ bolt.Epoch) error {
	w.seconds.add(c.Watermark().Unix())
	return nil
}

func TestAHandOverStopsTheWatermarkAtTheSameEpochInATaskThatIsBehind(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var prompt, behind journal[int64]
		r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
			source := func(name string, first int64) topology.Stream[int] {
				in := topology.AddSpout(b, name, tape{count: 1000, partitions: 1, pause: 300 * ms, burst: 1}.spout)
				return topology.EventTime(in, func(n int) time.Time { return time.Unix(first+int64(n), 0) }, topology.Watermarks{})
			}
			early, late := source("early", 100), source("late", 5000)
			// This keeps one spout going for some epochs after the other has stopped.
			topology.AddBolt(b, "drag", late.Global(), taking(600*ms))
			// Sums have no root, so no spout waits for the sinks.
			sums := topology.AddBolt(b, "sum", topology.Merge(early.Global(), late.Global()), func() *summer { return new(summer) })
			topology.AddSink(b, "prompt", sums.Global(), func() chronicler { return chronicler{0, &prompt} })
			topology.AddSink(b, "behind", sums.Global(), func() chronicler { return chronicler{5 * time.Second, &behind} })
		})
		time.Sleep(3550 * ms)
		r.HandOver()
		r.finish()
		seconds := prompt.all()
		assert.GreaterOrEqual(t, seconds[0], int64(100))
		assert.Less(t, seconds[len(seconds)-1], int64(5000), "the spout that stopped first still holds it back")
		assert.Equal(t, seconds, behind.all())
	})
}

// stamp is what a sink is told of event time, in seconds, as it ends an epoch.
type stamp struct{ Newest, Watermark, Horizon int64 }

// stamper notes that, beside the newest tuple that it has been given, for each epoch that has any.
type stamper struct {
	newest int64
	stamps *journal[stamp]
}

func (s *stamper) Execute(_ *bolt.SinkCall, n int) error {
	s.newest = int64(n)
	return nil
}

func (s *stamper) EndEpoch(c *bolt.SinkCall, _ bolt.Epoch) error {
	if s.newest > 0 {
		s.stamps.add(stamp{s.newest, c.Watermark().Unix(), c.Horizon().Unix()})
	}
	s.newest = 0
	return nil
}

func TestASinkThatWaitsForCommitsIsToldTheEventTimeOfWhatItIsGiven(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		store := new(rig.Store)
		start := func(r checkpoint.Record, stamps *journal[stamp]) *run {
			return storing(store, r, topology.Recovery(topology.Rewind), topology.EpochLength(20*ms)).start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: 100, partitions: 1, pause: 7 * ms, burst: 1}.spout)
				topology.EventTime(in, func(n int) time.Time { return time.Unix(int64(n), 0) }, topology.Watermarks{Lag: time.Second})
				topology.AddSink(b, "out", in.Global(), func() *stamper { return &stamper{stamps: stamps} }, topology.Shadowed())
			})
		}
		var before, after journal[stamp]
		first := start(checkpoint.Record{}, &before)
		time.Sleep(350 * ms)
		first.Hold(true)
		first.Close()
		record, _ := first.Committed()
		start(record, &after).finish()

		require.NotEmpty(t, before.all())
		require.Contains(t, before.all(), after.all()[0], "the checkpoint's epochs are released again")
		for _, got := range append(before.all(), after.all()...) {
			require.Equal(t, stamp{got.Newest, got.Newest - 1, got.Newest}, got)
		}
	})
}

// ticking passes its tuples on at each tick, and keeping at the end of every fifth epoch.
type (
	ticking struct{ kept []int }
	keeping struct{ kept ticking }
)

func (b *ticking) Execute(_ *bolt.Call[int], n int) error {
	b.kept = append(b.kept, n)
	return nil
}

func (b *ticking) Tick(c *bolt.Call[int]) error {
	for _, n := range b.kept {
		c.Emit(n)
	}
	b.kept = nil
	return nil
}

func (b *keeping) Execute(c *bolt.Call[int], n int) error { return b.kept.Execute(c, n) }

func (b *keeping) EndEpoch(c *bolt.Call[int], e bolt.Epoch) error {
	if e.Number%5 == 0 || e.Last {
		return b.kept.Tick(c)
	}
	for _, n := range b.kept.kept {
		c.HoldWatermark(time.Unix(int64(n), 0))
	}
	return nil
}

// lingering passes its tuples on in an EndEpoch that is so slow that epochs are merged.
type lingering struct{ keeping }

func (b *lingering) EndEpoch(c *bolt.Call[int], _ bolt.Epoch) error {
	time.Sleep(2500 * ms)
	return b.kept.Tick(c)
}

// lateness notes how far each tuple is ahead of the watermark, in seconds.
type lateness struct{ ahead *journal[int64] }

func (s lateness) Execute(c *bolt.SinkCall, n int) error {
	s.ahead.add(int64(n) - max(0, c.Watermark().Unix()))
	return nil
}

func (lateness) EndEpoch(*bolt.SinkCall, bolt.Epoch) error { return nil }

func TestTheWatermarkNeverOvertakesWhatABoltHolds(t *testing.T) {
	for name, hold := range map[string]func(*topology.Builder, topology.Input[int]) stream{
		"until a tick": func(b *topology.Builder, in topology.Input[int]) stream {
			return topology.AddBolt(b, "hold", in, func() *ticking { return new(ticking) }, topology.TickEvery(4500*ms))
		},
		"as it declares": func(b *topology.Builder, in topology.Input[int]) stream {
			return topology.AddBolt(b, "hold", in, func() *keeping { return new(keeping) })
		},
		"through merged epochs": func(b *topology.Builder, in topology.Input[int]) stream {
			return topology.AddBolt(b, "hold", in, func() *lingering { return new(lingering) })
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			const count = 200
			var ahead journal[int64]
			cluster{}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", paced{count: count, every: 200 * ms}.spout)
				topology.EventTime(in, func(n int) time.Time { return time.Unix(int64(n), 0) }, topology.Watermarks{})
				topology.AddSink(b, "out", hold(b, in.Global()).Global(), func() lateness { return lateness{&ahead} })
			}).finish()
			require.Len(t, ahead.all(), count)
			assert.GreaterOrEqual(t, slices.Min(ahead.all()), int64(0))
			assert.Less(t, slices.Max(ahead.all()), int64(count/3), "it does follow")
		})
	}
}

func TestNoSingleTupleMovesTheWatermarkFar(t *testing.T) {
	const day, absurd = 24 * 60 * 60, 1e12
	for name, c := range map[string]struct {
		seconds   []int
		watermark int64
		failed    uint64
	}{
		"small steps":           {seconds: []int{10, 20, 500}, watermark: 500},
		"an outlier":            {seconds: []int{10, 20, day, 30}, watermark: 30},
		"an outlier first":      {seconds: []int{day, 10, 20}, watermark: 20},
		"an outlier last":       {seconds: []int{10, 20, day}, watermark: 20},
		"outliers apart":        {seconds: []int{10, 20, day, 30, day + 1, 40}, watermark: 40},
		"a true gap":            {seconds: []int{10, 20, day, day + 5}, watermark: day + 5},
		"an outlier at a gap":   {seconds: []int{10, 20, 9 * day, day, day + 5}, watermark: day + 5},
		"a row for each day":    {seconds: []int{day, 2 * day, 3 * day, 4 * day}, watermark: 4 * day},
		"outliers among days":   {seconds: []int{day, 2 * day, 3 * day, 900 * day, 4 * day, 5 * day, 800 * day, 6 * day}, watermark: 6 * day},
		"times in another unit": {seconds: []int{10, 20, absurd, absurd, 30}, watermark: 30, failed: 2},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var seconds atomic.Int64
			report := cluster{}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", spout.Values(c.seconds...))
				topology.EventTime(in, func(n int) time.Time { return time.Unix(int64(n), 0) }, topology.Watermarks{})
				topology.AddSink(b, "out", in.Global(), func() watcher { return watcher{&seconds} })
			}).finish()
			assert.Equal(t, c.watermark, seconds.Load())
			assert.Equal(t, c.failed, report.Ledger.Failed)
		})
	}
}

// dated adds a spout that emits each number, as that many seconds of event time, when the test sends it.
func dated(b *topology.Builder, name string, numbers chan int) stream {
	in := topology.AddSpout(b, name, spout.Of(func(c *spout.Call[int]) error {
		select {
		case n := <-numbers:
			c.Emit(n)
		case <-c.Context().Done():
		}
		return nil
	}))
	return topology.EventTime(in, func(n int) time.Time { return time.Unix(int64(n), 0) }, topology.Watermarks{})
}

func TestAWrongTimeMovesNoHorizon(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var stamps journal[stamp]
		numbers := make(chan int)
		r := cluster{}.start(t, func(b *topology.Builder) {
			topology.AddSink(b, "out", dated(b, "in", numbers).Global(), func() *stamper { return &stamper{stamps: &stamps} })
		})
		numbers <- 10
		for _, n := range []int{20, 1e9, 30} {
			numbers <- n
			time.Sleep(time.Second + ms)
		}
		r.Drain()
		r.finish()
		assert.Equal(t, []stamp{{20, 20, 20}, {1e9, 20, 20}, {30, 30, 30}}, stamps.all())
	})
}

func TestAQuietPartitionWithOneTupleIsNotLeftBehind(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var seconds atomic.Int64
		behind, ahead := make(chan int), make(chan int)
		r := cluster{}.start(t, func(b *topology.Builder) {
			both := topology.Merge(dated(b, "behind", behind).Global(), dated(b, "ahead", ahead).Global())
			topology.AddSink(b, "out", both, func() watcher { return watcher{&seconds} })
		})
		behind <- 100
		ahead <- 3690
		ahead <- 3700
		time.Sleep(time.Minute)
		assert.Zero(t, seconds.Load())
		behind <- 110
		time.Sleep(time.Minute)
		assert.EqualValues(t, 110, seconds.Load())
		r.Drain()
		r.finish()
	})
}

func TestATickHoldsTheWatermarkWhileItsInputIsIdleUnlessToldNotTo(t *testing.T) {
	for want, opts := range map[int64][]topology.BoltOption{0: nil, 1029: {topology.PassesWatermark()}} {
		onFakeClock(t, func(t *testing.T) {
			var seconds atomic.Int64
			quiet, busy := make(chan int), make(chan int)
			r := cluster{}.start(t, func(b *topology.Builder) {
				held := topology.AddBolt(b, "hold", dated(b, "quiet", quiet).Global(), func() *ticking { return new(ticking) },
					append(opts, topology.TickEvery(time.Minute))...)
				topology.AddSink(b, "out", topology.Merge(held.Global(), dated(b, "busy", busy).Global()), func() watcher { return watcher{&seconds} })
			})
			quiet <- 100
			quiet <- 110
			for n := range 90 {
				busy <- 1000 + n
				if time.Sleep(time.Second + ms); n == 29 {
					assert.Equal(t, want, seconds.Load())
				}
			}
			assert.EqualValues(t, 1089, seconds.Load(), "the tick has let it go")
			r.Drain()
			r.finish()
		})
	}
}
