package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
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

// killMidway kills a worker once a checkpoint has committed and more roots have come, and waits for the end.
func killMidway(m *mortals, victim int) {
	require.Eventually(m.t, func() bool {
		record, books := m.Committed()
		return record.Epoch > 0 && m.ledger().Emitted > books.Ledger.Emitted+50
	}, time.Minute, ms)
	m.kill(victim)
	m.finish()
}

const tapeLength = 6000

func TestUnderContinueNothingCountsTwiceAndTheLevelIsHonest(t *testing.T) {
	for victim, name := range []string{"spout", "counter", "sink"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var results journal[result]
			m := startMortals(t, []int{0, 1, 2, 2}, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: tapeLength, partitions: 2, pause: 2 * ms, burst: 5}.spout, topology.Guarantee(0))
				seen := topology.AddStateful(b, "seen", topology.ByKey(in, func(n int) int { return n }),
					func(s *bolt.State[int, int]) sightings { return sightings{s} }, topology.Parallelism(2))
				topology.AddSink(b, "out", seen.Global(), bolt.Of(func(c *bolt.SinkCall, seen count) error {
					results.add(result{Value: seen.N, Level: c.Level()})
					return nil
				}), topology.Shadowed())
			})
			defer m.close()
			killMidway(m, victim)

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

func TestAtLeastOnceEmitsLostRootsAgainWithTheirIDs(t *testing.T) {
	for victim := range 2 {
		t.Run(fmt.Sprint("worker ", victim), func(t *testing.T) {
			t.Parallel()
			type sighting struct {
				n  int
				id uint64
			}
			var seen journal[sighting]
			m := startMortals(t, []int{0, 1, 2}, func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", tape{count: tapeLength / 4, partitions: 2, pause: ms, burst: 5}.spout, topology.AtLeastOnce())
				relayed := topology.AddBolt(b, "relay", in.Shuffle(), taking(10*ms), topology.WaitsOnIO(16))
				topology.AddSink(b, "out", relayed.Global(), bolt.Of(func(c *bolt.SinkCall, n int) error {
					seen.add(sighting{n, c.ID()})
					return nil
				}))
			})
			defer m.close()
			killMidway(m, victim)

			byNumber, byID := map[int]uint64{}, map[uint64]int{}
			for _, s := range seen.all() {
				if id, again := byNumber[s.n]; again {
					require.Equal(t, id, s.id)
				}
				byNumber[s.n], byID[s.id] = s.id, s.n
			}
			assert.Len(t, byNumber, tapeLength/4)
			assert.Len(t, byID, tapeLength/4)
			assert.Positive(t, m.ledger().Lost)
		})
	}
}
