package engine_test

import (
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type reading struct {
	Sensor int32
	Value  float64
}

// BenchmarkAllocations counts those of one worker for each tuple of a plain struct, and for each second.
// Leases, epochs and sampled traces allocate by the clock, however many tuples there are.
func BenchmarkAllocations(b *testing.B) {
	const warm, chunk = 2_000_000, 1000
	var before, after runtime.MemStats
	var began time.Time
	var took time.Duration
	sent := 0
	source := spout.Of(func(c *spout.Call[reading]) error {
		if sent == warm {
			runtime.ReadMemStats(&before)
			began = time.Now()
		} else if sent >= warm+b.N {
			took = time.Since(began)
			runtime.ReadMemStats(&after)
			return io.EOF
		}
		for end := sent + chunk; sent < end; sent++ {
			c.Emit(reading{Sensor: int32(sent % 10_000), Value: 1})
		}
		return nil
	})
	cluster{settings: []topology.Setting{topology.Workers(1)}}.start(b, func(t *topology.Builder) {
		readings := topology.AddSpout(t, "in", source, topology.Deadline(time.Second))
		same := topology.AddBolt(t, "pass", readings.Shuffle(), pass[reading](), topology.Parallelism(2))
		bySensor := topology.ByKey(same, func(r reading) int32 { return r.Sensor })
		topology.AddStateful(t, "sum", bySensor, func(sums *bolt.State[int32, float64]) bolt.Func[reading, bolt.None] {
			return func(_ *bolt.SinkCall, r reading) error {
				sums.Set(r.Sensor, sums.Get(r.Sensor)+r.Value)
				return nil
			}
		}, topology.Parallelism(2))
	}).finish()
	allocations := float64(after.Mallocs - before.Mallocs)
	b.ReportMetric(allocations/float64(sent-warm), "allocs/tuple")
	b.ReportMetric(allocations/took.Seconds(), "allocs/s")
}
