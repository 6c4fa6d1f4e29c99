package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// epochCount is a sink that notes how many tuples it has had at the end of each epoch.
type epochCount struct {
	counts *journal[int]
	seen   int
}

func (c *epochCount) Execute(*bolt.SinkCall, int) error {
	c.seen++
	return nil
}

func (c *epochCount) EndEpoch(*bolt.SinkCall, bolt.Epoch) error {
	c.counts.add(c.seen)
	c.seen = 0
	return nil
}

func addEpochCount(b *topology.Builder, in topology.Input[int], counts *journal[int]) {
	topology.AddSink(b, "last", in, func() *epochCount { return &epochCount{counts: counts} })
}

// addLaggard adds a waiting spout whose only tuple holds the first epoch open for 5 s, in the bolt "slow".
func addLaggard(b *topology.Builder) stream {
	in := topology.AddSpout(b, "laggard", spout.Values(0))
	slow := topology.AddBolt(b, "slow", in.Shuffle(), taking(5*time.Second), topology.WaitsOnIO(1))
	return topology.AddBolt(b, "between", slow.Shuffle(), pass[int]())
}

func TestALiveRootWaitsForNoOtherRootsEpoch(t *testing.T) {
	for name, c := range map[string]struct {
		add     func(*topology.Builder, topology.Input[int])
		slowest time.Duration
	}{
		"keyed state": {func(b *topology.Builder, in topology.Input[int]) { addRunningSum(b, in) }, 0},
		"EndEpoch":    {func(b *topology.Builder, in topology.Input[int]) { addEpochCount(b, in, new(journal[int])) }, 26 * ms},
	} {
		for _, workers := range []int{1, 3} {
			runOnFakeClock(t, fmt.Sprint(name, " on ", workers), func(t *testing.T) {
				var roots journal[spout.Root[int]]
				s := cluster{settings: []topology.Setting{topology.Workers(workers)}}.start(t, func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", paced{count: 400, every: 20 * ms, observe: roots.add}.spout, topology.Live(), topology.Deadline(100*ms))
					c.add(b, topology.Merge(in.Global(), addLaggard(b).Global()))
				}).finish()
				assert.Equal(t, outcome.Ledger{Emitted: 401, Complete: 401}, s.Ledger)
				waited := slices.DeleteFunc(roots.all(), func(r spout.Root[int]) bool { return r.Latency == 0 })
				assert.LessOrEqual(t, len(waited), 2, "once one has passed, the next need not wait")
				for _, r := range waited {
					assert.LessOrEqual(t, r.Latency, c.slowest)
				}
			})
		}
	}
}

func TestWindowsTakeLiveTuplesWhileAnEpochIsHeldUp(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var results journal[result]
		s := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 400, every: 20 * ms}.spout, topology.Live(), topology.Deadline(100*ms), topology.Guarantee(0))
			at := func(n int) time.Time { return time.Unix(int64(n), 0) }
			topology.EventTime(in, at, topology.Watermarks{})
			hung := topology.AddBolt(b, "hung", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
				if n == 45 { // just before the end of an epoch
					time.Sleep(5 * time.Second)
				}
				c.Emit(n)
				return nil
			}), topology.WaitsOnIO(10))
			windows, _ := window.Collect(b, "windows", window.ByKey(hung, func(int) int { return 0 }).EventTime(at), window.Tumbling(100*time.Second))
			sizes := topology.AddBolt(b, "sizes", windows.Shuffle(), bolt.Map(func(w window.Result[int, []int]) (int, error) { return len(w.Value), nil }))
			addResults(b, sizes, &results)
		}).finish()
		assert.Equal(t, outcome.Ledger{Emitted: 400, Complete: 399, Expired: 1}, s.Ledger)
		all := results.all()
		require.Len(t, all, 4)
		assert.Equal(t, []int{99, 100, 100, 100}, []int{all[0].Value, all[1].Value, all[2].Value, all[3].Value})
		assert.Less(t, all[0].Level, 1.0)
	})
}

func TestEndEpochKeepsItsOrderWhileLiveTuplesCanAffordIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var counts journal[int]
		cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 30, every: 100*ms + 1}.spout, topology.Live(), topology.Deadline(2*time.Second))
			jumbled := topology.AddBolt(b, "jumble", in.Shuffle(), sleeper(func(n int) time.Duration { return time.Duration(n%10) * 30 * ms }), topology.WaitsOnIO(10))
			addEpochCount(b, jumbled.Global(), &counts)
		}).finish()
		assert.Equal(t, []int{10, 10, 10}, counts.all()[:3])
	})
}

func TestAWaitForAnEpochIsChargedToWhatHeldItUp(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 3, every: 1100 * ms}.spout, topology.Deadline(100*ms))
			addRunningSum(b, topology.Merge(in.Global(), addLaggard(b).Global()))
		})
		r.finish()
		assert.EqualValues(t, 2, r.component("slow").Misses.Late)
		assert.Zero(t, r.component("sum").Misses.Settled())
	})
}

func TestLiveTuplesThatOvertookACheckpointAreNotReadAgain(t *testing.T) {
	for _, mode := range []topology.RecoveryMode{topology.Continue, topology.Rewind} {
		runOnFakeClock(t, string(mode), func(t *testing.T) {
			store, records := new(rig.Store), numbers(90)
			var seen journal[count]
			build := func(laggard bool) func(*topology.Builder) {
				return func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", playlist{records: records}.spout, topology.Live(), topology.Deadline(100*ms), topology.Guarantee(0))
					side := topology.AddSpout(b, "side", playlist{records: []int{1000}}.spout)
					slow := topology.AddBolt(b, "slow", side.Shuffle(), sleeper(func(int) time.Duration {
						if laggard {
							return 2500 * ms
						}
						return 0
					}), topology.WaitsOnIO(1))
					key := func(n int) int { return n }
					counts := topology.AddStateful(b, "seen", topology.Merge(topology.ByKey(in, key), topology.ByKey(slow, key)),
						func(s *bolt.State[int, int]) bolt.Func[int, count] {
							return func(c *bolt.Call[count], n int) error {
								s.Set(n, s.Get(n)+1)
								c.Emit(count{Key: n, N: s.Get(n)})
								return nil
							}
						})
					topology.AddSink(b, "out", counts.Global(), bolt.Each(func(c count) error { seen.add(c); return nil }))
				}
			}
			first := storing(store, checkpoint.Record{}, topology.Recovery(mode)).start(t, build(true))
			time.Sleep(2850 * ms)
			record := first.Latest().Ended(false)
			require.EqualValues(t, 2, record.Epoch, "the tuples of 0.6 s have overtaken its end")
			first.Close()

			s := storing(store, record, topology.Recovery(mode)).start(t, build(false)).finish()
			for _, c := range seen.all() {
				require.Equal(t, 1, c.N, "of %d", c.Key)
			}
			in := s.Components[0].Roots.Ledger
			assert.Equal(t, outcome.Ledger{Emitted: 71, Complete: 65, Lost: 6}, in, "after the checkpoint's 19")
		})
	}
}

func TestALiveSpoutThatMustLoseNothingWaitsForItsEpoch(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := storing(new(rig.Store), checkpoint.Record{}).start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", playlist{records: ones(15, nil)}.spout, topology.Live(), topology.Deadline(100*ms), topology.AtLeastOnce())
			addRunningSum(b, topology.Merge(in.Global(), addLaggard(b).Global()))
		})
		r.finish()
		assert.EqualValues(t, 6, r.component("between").Misses.Expired, "whose marker was awaited")
		assert.Zero(t, r.component("sum").Misses.Settled())
	})
}

// tickedCount emits at each tick how many tuples it has had since the last.
type tickedCount struct{ *bolt.State[int, int] }

func (c tickedCount) Execute(*bolt.Call[int], int) error {
	c.Set(0, c.Get(0)+1)
	return nil
}

func (c tickedCount) Tick(call *bolt.Call[int]) error {
	if n := c.Get(0); n > 0 {
		call.Emit(n)
	}
	c.Delete(0)
	return nil
}

func TestAWithheldAggregateCostsTheEpochsThatOvertookIntoIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var missing journal[float64]
		var results journal[result]
		cluster{}.start(t, func(b *topology.Builder) {
			// One of the first epoch's 15 roots fails. The epoch ends only after 40 more have been counted with it.
			in := topology.AddSpout(b, "in", paced{count: 100, every: 70 * ms}.spout, topology.Live(), topology.Deadline(50*ms), topology.Guarantee(0.99))
			counts := topology.AddStateful(b, "count", topology.Merge(addCheck(b, in.Shuffle()).Global(), addLaggard(b).Global()),
				func(s *bolt.State[int, int]) tickedCount { return tickedCount{s} }, topology.TickEvery(4*time.Second))
			topology.AddSink(b, "out", counts.Global(), func() missingSink { return missingSink{&results, &missing} }, topology.Shadowed())
		}).finish()
		delivered := 0
		for _, r := range results.all() {
			delivered += r.Value
		}
		require.Less(t, delivered, 50)
		assert.LessOrEqual(t, 1-last(&missing), float64(delivered)/100)
	})
}

type missingSink struct {
	results *journal[result]
	missing *journal[float64]
}

func (s missingSink) Execute(c *bolt.SinkCall, n int) error {
	s.results.add(result{Value: n, Level: c.Level()})
	return nil
}

func (s missingSink) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	s.missing.add(e.Missing)
	return nil
}

func TestABacklogIsSlowedAndLiveRootsPassIt(t *testing.T) {
	for _, workers := range []int{1, 2} {
		for name, copies := range map[string]int{"of many roots": 1, "of one root": 3000} {
			runOnFakeClock(t, fmt.Sprint(name, " on ", workers), func(t *testing.T) {
				s := cluster{settings: []topology.Setting{topology.Workers(workers)}}.start(t, func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", paced{count: 200, every: 10 * ms}.spout, topology.Live(), topology.Deadline(10*ms))
					backlog := topology.AddSpout(b, "backlog", spout.Values(numbers(3000/copies)...))
					spread := topology.AddBolt(b, "spread", backlog.Shuffle(), bolt.FlatMap(func(int) ([]int, error) { return numbers(copies), nil }))
					work := topology.AddBolt(b, "work", topology.Merge(in.Shuffle(), spread.Shuffle()), taking(ms))
					addRunningSum(b, work.Global())
				}).finish()
				assert.Equal(t, outcome.Ledger{Emitted: 200, Complete: 200}, s.Components[0].Roots.Ledger)
				assert.Equal(t, s.Ledger.Emitted, s.Ledger.Complete)
			})
		}
	}
}
