package engine_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// sightings counts how often it has seen each number. At the end it emits that, as running state.
type sightings struct{ *bolt.State[int, int] }

func (s sightings) Execute(_ *bolt.Call[count], n int) error {
	s.Set(n, s.Get(n)+1)
	return nil
}

func (s sightings) EndEpoch(c *bolt.Call[count], e bolt.Epoch) error {
	if c.Cumulative(); e.Last {
		for key, n := range s.All() {
			c.Emit(count{key, n})
		}
	}
	return nil
}

// threeWorkers returns workers with the tasks placed as given, little credit, short epochs and a network
// that takes a moment. Whenever one is killed, something is on its way.
func threeWorkers(store checkpoint.Store, placement []int, settings ...topology.Setting) cluster {
	return cluster{
		settings: append([]topology.Setting{topology.Recovery(topology.Continue), topology.Workers(3), topology.EpochLength(10 * ms)}, settings...),
		networks: func(n int) []rig.Network {
			return rig.Memory(n, func(int, int, bool) time.Duration { return 100 * time.Microsecond })
		},
		tune: func(cfg *engine.Config) { cfg.Store, cfg.Placement, cfg.Credit = store, placement, 8 },
	}
}

// until moves the fake clock on until something holds.
func (r *run) until(what string, holds func() bool) {
	for began := time.Now(); !holds(); time.Sleep(ms) {
		require.Less(r.t, time.Since(began), 30*time.Second, "waiting until %s", what)
	}
}

// killMidway kills a worker once a checkpoint has committed and more roots have come, and waits for the end.
func killMidway(r *run, victim int) stats.Snapshot {
	defer r.Close()
	r.until("roots have come since a checkpoint", func() bool {
		record, books := r.Committed()
		return record.Epoch > 0 && r.Snapshot().Ledger.Emitted > books.Ledger.Emitted+50
	})
	require.NoError(r.t, r.Kill(victim))
	return r.finish()
}

// runOnFakeClock runs a subtest in a bubble.
func runOnFakeClock(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { onFakeClock(t, test) })
}

const tapeLength = 6000

func TestUnderContinueNothingCountsTwiceAndTheLevelIsHonest(t *testing.T) {
	for victim, name := range []string{"spout", "counter", "sink"} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var results journal[result]
			r := threeWorkers(new(rig.Store), []int{0, 1, 2, 2}).start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: tapeLength, partitions: 2, pause: 2 * ms, burst: 5}.spout, topology.Guarantee(0))
				seen := topology.AddStateful(b, "seen", topology.ByKey(in, func(n int) int { return n }),
					func(s *bolt.State[int, int]) sightings { return sightings{s} }, topology.Parallelism(2))
				topology.AddSink(b, "out", seen.Global(), bolt.Of(func(c *bolt.SinkCall, seen count) error {
					results.add(result{Value: seen.N, Level: c.Level()})
					return nil
				}), topology.Shadowed())
			})
			killMidway(r, victim)

			all := results.all()
			require.NotEmpty(t, all)
			for _, r := range all {
				require.Equal(t, 1, r.Value)
				require.LessOrEqual(t, r.Level, float64(len(all))/tapeLength)
				require.Positive(t, r.Level, "what was in the checkpoint still counts")
			}
		})
	}
}

// gappedTape is a tape of one partition, which says that it has lost the numbers from one on, and before another.
type gappedTape struct {
	*tape
	from, to, reported int64
}

func (t gappedTape) Next(c *spout.Call[int]) error {
	if t.next["0"] == t.from {
		c.Lose(spout.Position{Partition: "0", Offset: t.to - 1}, t.reported, errors.New("removed"))
		t.next["0"] = t.to
	}
	return t.tape.Next(c)
}

func TestALossOutlivesTheSpoutThatReportedIt(t *testing.T) {
	const records, from, to = 1500, 250, 1250
	for _, reported := range []int64{to - from, spout.Unknown} {
		for _, commits := range []bool{false, true} {
			runOnFakeClock(t, fmt.Sprintf("of %d, committed %t", reported, commits), func(t *testing.T) {
				var levels journal[float64]
				r := threeWorkers(new(rig.Store), []int{0, 1, 2}, topology.EpochLength(time.Second)).start(t, func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", func() gappedTape {
						return gappedTape{tape{count: records, partitions: 1, pause: 50 * ms, burst: 10}.spout(), from, to, reported}
					}, topology.Guarantee(0))
					seen := topology.AddStateful(b, "seen", in.Global(), func(s *bolt.State[int, int]) sightings { return sightings{s} })
					topology.AddSink(b, "out", seen.Global(), bolt.Of(func(c *bolt.SinkCall, _ count) error {
						levels.add(c.Level())
						return nil
					}), topology.Shadowed())
				})
				defer r.Close()
				if time.Sleep(1420 * ms); commits {
					time.Sleep(800 * ms)
				}
				require.NoError(t, r.Kill(0))
				r.finish()

				all := levels.all()
				require.NotEmpty(t, all)
				if reported == spout.Unknown {
					assert.Zero(t, all[0])
					return
				}
				assert.LessOrEqual(t, all[0], float64(len(all))/records)
				assert.Positive(t, all[0])
				if commits {
					assert.Greater(t, all[0], 0.3, "the loss counts once")
				}
			})
		}
	}
}

func TestAtLeastOnceEmitsLostRootsAgainWithTheirIDs(t *testing.T) {
	for victim := range 2 {
		runOnFakeClock(t, fmt.Sprint("worker ", victim), func(t *testing.T) {
			type sighting struct {
				n  int
				id uint64
			}
			var seen journal[sighting]
			r := threeWorkers(new(rig.Store), []int{0, 1, 2}).start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: tapeLength / 4, partitions: 2, pause: ms, burst: 5}.spout, topology.AtLeastOnce())
				relayed := topology.AddBolt(b, "relay", in.Shuffle(), taking(10*ms), topology.WaitsOnIO(16))
				topology.AddSink(b, "out", relayed.Global(), bolt.Of(func(c *bolt.SinkCall, n int) error {
					seen.add(sighting{n, c.ID()})
					return nil
				}))
			})
			figures := killMidway(r, victim)

			byNumber, byID := map[int]uint64{}, map[uint64]int{}
			for _, s := range seen.all() {
				if id, again := byNumber[s.n]; again {
					require.Equal(t, id, s.id)
				}
				byNumber[s.n], byID[s.id] = s.id, s.n
			}
			assert.Len(t, byNumber, tapeLength/4)
			assert.Len(t, byID, tapeLength/4)
			assert.Positive(t, figures.Ledger.Lost)
		})
	}
}

func TestTheLevelIsHonestAfterTwoDeathsInOneEpoch(t *testing.T) {
	const roots = 1000
	for second, name := range []string{"spout", "counter"} {
		runOnFakeClock(t, "the spout and then the "+name, func(t *testing.T) {
			var results journal[result]
			c := threeWorkers(new(rig.Store), []int{0, 1, 2})
			c.settings = append(c.settings, topology.EpochLength(time.Second))
			r := c.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: roots, partitions: 1, pause: 50 * ms, burst: 10}.spout, topology.Guarantee(0))
				seen := topology.AddStateful(b, "seen", in.Global(), func(s *bolt.State[int, int]) sightings { return sightings{s} })
				topology.AddSink(b, "out", seen.Global(), bolt.Of(func(c *bolt.SinkCall, _ count) error {
					results.add(result{Level: c.Level()})
					return nil
				}), topology.Shadowed())
			})
			defer r.Close()
			time.Sleep(1020 * ms)
			require.NoError(t, r.Kill(0))
			time.Sleep(800 * ms)
			require.NoError(t, r.Kill(second))
			r.finish()

			all := results.all()
			require.NotEmpty(t, all)
			assert.LessOrEqual(t, all[0].Level, float64(len(all))/roots)
			assert.Positive(t, all[0].Level)
		})
	}
}
