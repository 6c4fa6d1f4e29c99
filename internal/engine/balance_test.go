package engine_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// fanOut splits each root into 64 parts for eight tasks. A part hits a cache, or else takes 10 ms.
func fanOut(t *testing.T, hits float64, roots func(*topology.Builder) stream) (completed uint64, work time.Duration) {
	random := rand.New(rand.NewPCG(1, 2))
	roomy := cluster{settings: []topology.Setting{topology.Workers(1)}, tune: func(c *engine.Config) { c.Slots = 10 }}
	s := roomy.start(t, func(b *topology.Builder) {
		parts := topology.AddBolt(b, "split", roots(b).Shuffle(), bolt.Of(func(c *bolt.Call[time.Duration], _ int) error {
			for range 64 {
				cost := 10 * ms
				if random.Float64() < hits {
					cost = time.Microsecond
				}
				work += cost
				c.Emit(cost)
			}
			return nil
		}))
		topology.AddSink(b, "work", parts.Shuffle(), bolt.Each(func(cost time.Duration) error {
			time.Sleep(cost)
			return nil
		}), topology.Parallelism(8))
	}).finish()
	return s.Ledger.Complete, work
}

func TestQuickCallsDoNotKeepAShuffleFromSpreadingSlowOnes(t *testing.T) {
	for _, hits := range []float64{0.25, 0.5, 0.9} {
		onFakeClock(t, func(t *testing.T) {
			began := time.Now()
			_, work := fanOut(t, hits, func(b *topology.Builder) stream {
				return topology.AddSpout(b, "in", spout.Values(numbers(100)...))
			})
			assert.Less(t, time.Since(began), work/5, "with %v hits, eight tasks work side by side", hits)
		})
		onFakeClock(t, func(t *testing.T) {
			completed, _ := fanOut(t, hits, func(b *topology.Builder) stream {
				return topology.AddSpout(b, "in", paced{count: 50, every: 500 * ms}.spout, topology.Live(), topology.Deadline(150*ms))
			})
			assert.EqualValues(t, 50, completed, "with %v hits", hits)
		})
	}
}
