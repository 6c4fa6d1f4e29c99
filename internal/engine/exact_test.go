package engine_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/checkpoint"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/rig"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// addLookups adds a live spout of zeros, which ends at a time.
func addLookups(b *topology.Builder, end time.Time) topology.Stream[int] {
	return topology.AddSpout(b, "lookups", spout.Of(func(c *spout.Call[int]) error {
		if time.Now().After(end) {
			return io.EOF
		}
		time.Sleep(70 * ms)
		c.Emit(0)
		return nil
	}), topology.Live(), topology.Deadline(time.Second))
}

func TestStateFedBesideLiveLookupsIsExactWhicheverWorkerDies(t *testing.T) {
	for victim := range 2 {
		runOnFakeClock(t, fmt.Sprint("worker ", victim), func(t *testing.T) {
			var results journal[result]
			r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
				updates := topology.AddSpout(b, "updates", playlist{records: ones(50, nil)}.spout)
				addResults(b, addSum(b, topology.Merge(updates.Global(), addLookups(b, time.Now().Add(4*time.Second)).Global())), &results)
			})
			time.Sleep(2500 * ms)
			lookups := r.component("lookups").Roots.Ledger.Complete
			require.NoError(t, r.Kill(victim))
			assert.GreaterOrEqual(t, r.component("lookups").Roots.Ledger.Complete, lookups, "their ledger does not rewind")
			s := r.finish()

			assert.Equal(t, []result{{Value: 50, Level: 1}}, results.all())
			updates, live := s.Components[0].Roots, s.Components[1].Roots
			assert.Equal(t, outcome.Ledger{Emitted: 50, Complete: 50}, updates.Ledger)
			assert.Equal(t, 1.0, updates.Tally.Bound())
			assert.True(t, live.Tally.Uncounted)
			assert.Equal(t, updates.Ledger.Plus(live.Ledger), s.Ledger)
		})
	}
}

// addRequests adds a live spout that emits each value at its time, if it runs then, and ends after 4 s.
func addRequests(b *topology.Builder, values map[time.Duration]int, opts ...topology.SpoutOption) topology.Stream[int] {
	const step = 100 * ms
	began := time.Now()
	return topology.AddSpout(b, "requests", spout.Of(func(c *spout.Call[int]) error {
		next := time.Since(began).Truncate(step) + step
		if next > 4*time.Second {
			return io.EOF
		}
		select {
		case <-time.After(time.Until(began.Add(next))):
			if v, ok := values[next]; ok {
				c.Emit(v)
			}
		case <-c.Context().Done():
		}
		return nil
	}), append(opts, topology.Live(), topology.Deadline(time.Second))...)
}

func TestRequestsLostInARewindCountByAllThatTheirSpoutIsSeenToDo(t *testing.T) {
	for name, c := range map[string]struct {
		requests map[time.Duration]int
		want     result
	}{
		"its first lookup comes afterwards": {map[time.Duration]int{3500 * ms: 0}, result{Value: 50, Level: 1}},
		"its first write was lost":          {map[time.Duration]int{500 * ms: 0, 2200 * ms: 100, 3500 * ms: 1000}, result{Value: 1050}},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var results journal[result]
			r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
				updates := topology.AddSpout(b, "updates", playlist{records: ones(50, nil)}.spout)
				addResults(b, addSum(b, topology.Merge(updates.Global(), addRequests(b, c.requests, topology.Guarantee(0)).Global())), &results)
			})
			time.Sleep(2550 * ms)
			require.NoError(t, r.Kill(0))
			r.finish()
			assert.Equal(t, []result{c.want}, results.all())
		})
	}
}

func TestEachSpoutMustMeetItsOwnGuarantee(t *testing.T) {
	for guarantee, want := range map[float64][]result{0.5: {{Value: 1001, Level: 0.5}}, 0.6: nil} {
		runOnFakeClock(t, fmt.Sprint(guarantee), func(t *testing.T) {
			var results journal[result]
			cluster{}.start(t, func(b *topology.Builder) {
				few := topology.AddSpout(b, "few", spout.Values(1, 13), topology.Guarantee(guarantee))
				many := topology.AddSpout(b, "many", spout.Values(ones(1000, nil)...))
				addResults(b, addSum(b, addCheck(b, topology.Merge(few.Shuffle(), many.Shuffle())).Global()), &results)
			}).finish()
			assert.Equal(t, want, results.all())
		})
	}
}

func TestWhatIsComputedFromStateCarriesWhatItLacks(t *testing.T) {
	records := ones(40, map[int]int{3: 13})
	for name, c := range map[string]struct {
		opts []topology.BoltOption
		want float64
	}{"by default": {want: 39.0 / 40}, "unless it passes the level on": {[]topology.BoltOption{topology.PassesLevel()}, 1}} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var results journal[result]
			cluster{}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", playlist{records: records}.spout, topology.Guarantee(0))
				addResults(b, addRunningSum(b, addCheck(b, in.Shuffle()).Global(), c.opts...), &results)
			}).finish()
			assert.Equal(t, result{Value: 39, Level: c.want}, last(&results))
		})
	}
	runOnFakeClock(t, "a missed lookup damages no state", func(t *testing.T) {
		var results journal[result]
		cluster{}.start(t, func(b *topology.Builder) {
			updates := topology.AddSpout(b, "updates", spout.Values(5))
			lookups := topology.AddSpout(b, "lookups", playlist{records: append([]int{13}, make([]int, 30)...)}.spout, topology.Guarantee(0))
			addResults(b, addRunningSum(b, topology.Merge(updates.Global(), addCheck(b, lookups.Shuffle()).Global())), &results)
		}).finish()
		assert.Equal(t, result{Value: 5, Level: 1}, last(&results))
	})
	runOnFakeClock(t, "after a death under continue", func(t *testing.T) {
		var results journal[result]
		r := storing(new(rig.Store), checkpoint.Record{}, topology.Recovery(topology.Continue)).start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: ones(100, nil)}.spout, topology.Guarantee(0))
			addResults(b, addRunningSum(b, in.Global()), &results)
		})
		time.Sleep(2550 * ms)
		require.NoError(t, r.Kill(1))
		s := r.finish()
		got := last(&results)
		assert.Equal(t, 94, got.Value)
		assert.LessOrEqual(t, got.Level, 0.94)
		assert.Greater(t, got.Level, 0.7)
		assert.InDelta(t, 0.94, s.Tally.Level(), 1e-9, "the run's level shows it too")
	})
}

func TestUpdatesThatFailAreNotTakenForLookups(t *testing.T) {
	for name, c := range map[string]struct {
		updates []int
		writes  bool
		want    float64
	}{
		"before they write": {updates: []int{5, 5}},
		"after they write":  {updates: []int{0, 5}, writes: true, want: 0.5},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var results journal[result]
			cluster{}.start(t, func(b *topology.Builder) {
				updates := topology.AddSpout(b, "updates", spout.Values(c.updates...), topology.Guarantee(0))
				lookups := topology.AddSpout(b, "lookups", playlist{records: make([]int, 30)}.spout)
				sums := topology.AddStateful(b, "sum", topology.Merge(updates.Global(), lookups.Global()), func(s *bolt.State[int, int]) bolt.Func[int, int] {
					return func(call *bolt.Call[int], n int) error {
						if n == 0 {
							call.Emit(s.Get(0))
							return nil
						}
						if c.writes {
							s.Set(0, n)
						}
						return assert.AnError
					}
				})
				addResults(b, sums, &results)
			}).finish()
			require.NotEmpty(t, results.all())
			assert.Equal(t, result{Level: c.want}, last(&results))
		})
	}
}

// epochSum adds up each epoch in a field, and may say that it speaks for all.
type epochSum struct {
	n          int
	cumulative bool
}

func (s *epochSum) Execute(_ *bolt.Call[int], n int) error {
	s.n += n
	return nil
}

func (s *epochSum) EndEpoch(c *bolt.Call[int], _ bolt.Epoch) error {
	c.Emit(s.n)
	if s.cumulative {
		c.Cumulative()
	} else {
		s.n = 0
	}
	return nil
}

func TestARewindCostsABoltOnlyWhatItKeptInFieldsAcrossEpochs(t *testing.T) {
	for cumulative, want := range map[bool]result{false: {Value: 50, Level: 1}, true: {Value: 31, Level: 0.62}} {
		runOnFakeClock(t, fmt.Sprint(cumulative), func(t *testing.T) {
			var results journal[result]
			r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", playlist{records: ones(50, nil)}.spout, topology.Guarantee(0))
				sums := topology.AddBolt(b, "epochs", in.Global(), func() *epochSum { return &epochSum{cumulative: cumulative} })
				if !cumulative {
					sums = addSum(b, sums.Global())
				}
				addResults(b, sums, &results)
			})
			time.Sleep(2500 * ms)
			require.NoError(t, r.Kill(0))
			r.finish()
			assert.Equal(t, want.Value, last(&results).Value)
			assert.InDelta(t, want.Level, last(&results).Level, 1e-9)
		})
	}
}

func TestUnderContinueNoWindowOrTotalIsEmittedTwice(t *testing.T) {
	const records = 60
	at := func(n int) time.Time { return time.Unix(int64(n), 0) }
	counts := func(b *topology.Builder, in window.Input[struct{}, int], shape window.Shape) topology.Stream[int] {
		windows, _ := window.Count(b, "gather", in, shape)
		return topology.AddBolt(b, "counts", windows.Global(), bolt.Map(func(w window.Result[struct{}, int64]) (int, error) { return int(w.Value), nil }))
	}
	for name, gather := range map[string]func(*topology.Builder, topology.Stream[int]) topology.Stream[int]{
		"event time": func(b *topology.Builder, in topology.Stream[int]) topology.Stream[int] {
			return counts(b, window.Global(topology.EventTime(in, at, topology.Watermarks{})).EventTime(at), window.Tumbling(25*time.Second))
		},
		"processing time": func(b *topology.Builder, in topology.Stream[int]) topology.Stream[int] {
			return counts(b, window.Global(in), window.Tumbling(2500*ms))
		},
		"count": func(b *topology.Builder, in topology.Stream[int]) topology.Stream[int] {
			return counts(b, window.Global(in), window.TumblingCount(25))
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var results journal[result]
			c := storing(new(rig.Store), checkpoint.Record{}, topology.Recovery(topology.Continue))
			tune := c.tune
			c.tune = func(cfg *engine.Config) { tune(cfg); cfg.Placement = []int{0, 1, 0, 0, 0} }
			r := c.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", playlist{records: numbers(records)}.spout, topology.Guarantee(0))
				addResults(b, addSum(b, gather(b, in).Global()), &results)
			})
			time.Sleep(2500 * ms)
			r.Hold(true) // so the checkpoint has the first window open
			time.Sleep(time.Second)
			require.EqualValues(t, 1, r.component("gather").Emitted)
			require.NoError(t, r.Kill(1))
			r.Hold(false)
			r.finish()

			got := last(&results)
			assert.InDelta(t, 25+25, got.Value, 1, "the first window once, and what came after the death")
			assert.LessOrEqual(t, got.Level, float64(got.Value)/records)
		})
	}
}

// totalling is a shadowed sink that notes how much its totals lack.
type totalling struct {
	omitted *journal[int]
	missing *journal[float64]
}

func (totalling) Execute(*bolt.SinkCall, int) error { return nil }

func (s totalling) Omit(_ *bolt.SinkCall, n int) error {
	s.omitted.add(n)
	return nil
}

func (s totalling) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	s.missing.add(e.Missing)
	return nil
}

func TestASinkLearnsHowMuchOfAllWorkItLacks(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		sink := totalling{new(journal[int]), new(journal[float64])}
		r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: ones(40, map[int]int{12: 13})}.spout, topology.Guarantee(1))
			topology.AddSink(b, "out", addCheck(b, in.Shuffle()).Global(), func() totalling { return sink }, topology.Shadowed())
		})
		time.Sleep(3500 * ms)
		require.NoError(t, r.Kill(0))
		r.finish()
		assert.Len(t, sink.omitted.all(), 9, "the second epoch's other results")
		assert.Zero(t, sink.missing.all()[0])
		assert.InDelta(t, 10.0/40, last(sink.missing), 1e-9)
	})
}

func TestStragglersThatNothingReadsLowerOnlyTheRunsLevel(t *testing.T) {
	at := func(n int) time.Time { return time.Unix(int64(n), 0) }
	for read, level := range map[bool]float64{false: 0.975, true: 1} {
		runOnFakeClock(t, fmt.Sprint(read), func(t *testing.T) {
			var results journal[result]
			s := cluster{}.start(t, func(b *topology.Builder) {
				in := topology.EventTime(topology.AddSpout(b, "in", playlist{records: append(numbers(39), 1)}.spout), at, topology.Watermarks{})
				windows, stragglers := window.Count(b, "count", window.Global(in).EventTime(at), window.Tumbling(20*time.Second))
				if read {
					topology.AddSink(b, "late", stragglers.Global(), discard)
				}
				addResults(b, topology.AddBolt(b, "counts", windows.Global(), bolt.Map(func(w window.Result[struct{}, int64]) (int, error) { return int(w.Value), nil })), &results)
			}).finish()
			assert.Equal(t, []result{{Value: 20, Level: 1}, {Value: 19, Level: 1}}, results.all())
			assert.InDelta(t, level, s.Tally.Level(), 1e-9)
			assert.InDelta(t, level, s.Components[0].Roots.Tally.Level(), 1e-9)
		})
	}
}

func TestWithNoStoreNothingIsAcknowledgedWhileItIsOnlyInMemory(t *testing.T) {
	runOnFakeClock(t, "in a sink", func(t *testing.T) {
		var committed journal[int64]
		up := time.Now().Add(10 * time.Second)
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: ones(30, nil), committed: &committed}.spout)
			topology.AddSink(b, "out", in.Global(), func() downUntil { return downUntil(up) }, topology.Shadowed())
		})
		time.Sleep(9 * time.Second)
		assert.Empty(t, committed.all())
		out := r.component("out")
		assert.EqualValues(t, 30, out.Unwritten)
		assert.Equal(t, "unavailable", out.Outage)
		r.finish()
		assert.EqualValues(t, 30, last(&committed))
	})
	runOnFakeClock(t, "in state", func(t *testing.T) {
		var committed journal[int64]
		cluster{}.start(t, func(b *topology.Builder) {
			addSum(b, topology.AddSpout(b, "in", playlist{records: ones(30, nil), committed: &committed}.spout).Global())
		}).finish()
		assert.Equal(t, []int64{30}, committed.all())
	})
}

type downUntil time.Time

func (downUntil) Execute(*bolt.SinkCall, int) error { return nil }

func (d downUntil) EndEpoch(*bolt.SinkCall, bolt.Epoch) error {
	if time.Now().Before(time.Time(d)) {
		return bolt.ErrUnavailable
	}
	return nil
}

func TestASpoutIsToldIfItsStateStartsEmpty(t *testing.T) {
	start := func(t *testing.T, tune func(*engine.Config)) (spout.Resumption, checkpoint.Record) {
		var prepared journal[spout.Resumption]
		r := cluster{tune: tune}.start(t, func(b *topology.Builder) {
			addSum(b, topology.AddSpout(b, "in", playlist{records: ones(3, nil), prepared: &prepared}.spout).Global())
		})
		r.finish()
		return last(&prepared), r.Latest().Ended(true)
	}
	onFakeClock(t, func(t *testing.T) {
		store := new(rig.Store)
		first, from := start(t, func(cfg *engine.Config) { cfg.Store = store })
		assert.ErrorContains(t, first.Refusal, "--fresh, or do without it with --drop-state sum")
		assert.False(t, first.StartOver || first.CommitsAtEnd)

		for name, c := range map[string]struct {
			tune      func(*engine.Config)
			startOver bool
		}{
			"resumed":       {func(cfg *engine.Config) { cfg.Store, cfg.From = store, from }, false},
			"fresh":         {func(cfg *engine.Config) { cfg.Fresh = true }, true},
			"spout dropped": {func(cfg *engine.Config) { cfg.Dropped = []string{"in"} }, true},
			"bolt dropped":  {func(cfg *engine.Config) { cfg.Dropped = []string{"sum"} }, false},
		} {
			got, _ := start(t, c.tune)
			assert.NoError(t, got.Refusal, name)
			assert.Equal(t, c.startOver, got.StartOver, name)
		}
	})
}

func TestEmptyWindowsRefuseNoStartButAFreshOneReadsAgain(t *testing.T) {
	for _, fresh := range []bool{false, true} {
		runOnFakeClock(t, fmt.Sprint(fresh), func(t *testing.T) {
			var prepared journal[spout.Resumption]
			cluster{tune: func(cfg *engine.Config) { cfg.Fresh = fresh }}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", playlist{records: ones(3, nil), prepared: &prepared}.spout)
				window.Count(b, "count", window.Global(in), window.Tumbling(time.Hour))
			}).finish()
			assert.NoError(t, last(&prepared).Refusal)
			assert.Equal(t, fresh, last(&prepared).StartOver)
		})
	}
}

// annotating emits one tuple from each of two partitions, and forgets the first.
type annotating struct {
	from  *journal[spout.Positions]
	notes *journal[map[string]string]
}

func (a annotating) Prepare(r spout.Resumption) { a.notes.add(r.Notes) }

func (a annotating) Resume(_ context.Context, from spout.Positions) error {
	a.from.add(from)
	return nil
}

func (annotating) Next(c *spout.Call[int]) error {
	for _, partition := range []string{"gone", "kept"} {
		c.Annotate(partition, "at \xff"+partition)
		c.EmitAt(1, spout.Position{Partition: partition, Offset: 7}, spout.Timing{})
		c.Annotate(partition, "for tuples that never come")
	}
	time.Sleep(1500 * ms)
	c.Forget("gone")
	return io.EOF
}

func TestNotesAreStoredWithTheirPositionsUntilThoseAreForgotten(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		a, store := annotating{new(journal[spout.Positions]), new(journal[map[string]string])}, new(rig.Store)
		var from checkpoint.Record
		for range 2 {
			r := storing(store, from).start(t, func(b *topology.Builder) {
				topology.AddSink(b, "out", topology.AddSpout(b, "in", func() annotating { return a }).Shuffle(), discard)
			})
			assert.Equal(t, outcome.Ledger{Emitted: 2, Complete: 2}, r.finish().Ledger)
			from = r.Latest().Ended(true).Without(nil)
		}
		assert.Equal(t, spout.Positions{"kept": 8}, last(a.from))
		assert.Equal(t, map[string]string{"kept": "at \xffkept"}, last(a.notes))
	})
}
