package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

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

func TestARewindCostsABoltOnlyWhatItKeptInFieldsAcrossEpochs(t *testing.T) {
	for cumulative, want := range map[bool]result{false: {Value: 50, Level: 1}, true: {Value: 31, Level: 0.62}} {
		runOnFakeClock(t, fmt.Sprint(cumulative), func(t *testing.T) {
			var results journal[result]
			r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", playlist{records: ones(50, nil)}.spout, topology.Guarantee(0))
				sums := topology.AddBolt(b, "epochs", in.Global(), func() *summer { return &summer{running: cumulative} })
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

// superstitious is a totalling sink that fails on 13.
type superstitious struct{ totalling }

func (superstitious) Execute(_ *bolt.SinkCall, n int) error {
	if n == 13 {
		return assert.AnError
	}
	return nil
}

func TestASinkLacksTheEpochOfAResultThatItFailedOn(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		sink := superstitious{totalling{new(journal[int]), new(journal[float64])}}
		storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: ones(39, map[int]int{12: 13})}.spout)
			topology.AddSink(b, "out", in.Global(), func() superstitious { return sink }, topology.Shadowed())
		}).finish()
		assert.InDeltaSlice(t, []float64{0, 10.0 / 19, 10.0 / 29, 10.0 / 39}, sink.missing.all(), 1e-9)
	})
}

func TestARenamedSinkKnowsWhatTheStateLacks(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		store, from, level := new(rig.Store), checkpoint.Record{}, 0.0
		for i, sink := range []string{"old", "new"} {
			r := storing(store, from).start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", playlist{records: ones(20*(i+1), map[int]int{3: 13})}.spout, topology.Guarantee(0))
				topology.AddSink(b, sink, addSum(b, addCheck(b, in.Shuffle()).Global()).Global(), bolt.Of(func(c *bolt.SinkCall, _ int) error {
					level = c.Level()
					return nil
				}), topology.Shadowed())
			})
			r.finish()
			from = r.Latest().Ended(true).Without(nil)
		}
		assert.InDelta(t, 39.0/40, level, 1e-9)
	})
}

func TestARecordWithNoTimeCountsAgainstTheWindowThatMayFollowIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var results journal[result]
		at := func(n int) time.Time { return time.Unix(int64(n), 0) }
		records := numbers(16)
		records[8] = undecodable // the last of the first epoch, and the first of the second window
		cluster{}.start(t, func(b *topology.Builder) {
			in := topology.EventTime(topology.AddSpout(b, "in", playlist{records: records}.spout, topology.Guarantee(0)), at, topology.Watermarks{})
			windows, _ := window.Count(b, "count", window.Global(in).EventTime(at), window.Tumbling(8*time.Second))
			addResults(b, topology.AddBolt(b, "counts", windows.Global(), bolt.Map(func(w window.Result[struct{}, int64]) (int, error) { return int(w.Value), nil })), &results)
		}).finish()
		assert.Equal(t, result{Value: 7, Level: 15.0 / 16}, last(&results))
	})
}
