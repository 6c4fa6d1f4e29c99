package metrics

import (
	"runtime"
	"runtime/metrics"
	"time"
)

var started = time.Now()

// process adds the figures of the Go runtime, under the names that Prometheus's client gives them.
func (s *Set) process() {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/gc/cycles/total:gc-cycles"},
	}
	metrics.Read(samples)
	value := func(i int) float64 { return float64(samples[i].Value.Uint64()) }
	s.Gauge("go_memstats_heap_alloc_bytes", "Bytes in objects on the heap.", nil, value(0))
	s.Gauge("go_memstats_sys_bytes", "Bytes that the runtime has mapped.", nil, value(1))
	s.Counter("go_gc_cycles_total_gc_cycles_total", "Garbage collections.", nil, value(2))
	s.Gauge("go_goroutines", "Goroutines that exist.", nil, float64(runtime.NumGoroutine()))
	s.Gauge("go_info", "The version of Go.", Labels{"version", runtime.Version()}, 1)
	s.Gauge("process_start_time_seconds", "When the process started, in Unix time.", nil, float64(started.Unix()))
}
