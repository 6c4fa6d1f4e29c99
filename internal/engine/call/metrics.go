package call

import (
	"fmt"
	"math"
	"regexp"
	"sync"
	"sync/atomic"
)

// maxMetrics is how many metrics one task may have.
const maxMetrics = 64

var metricName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)

// Metrics is the registry of one task's metrics. The zero value makes metrics that nobody reads.
type Metrics struct{ r *registry }

type registry struct {
	mu       sync.Mutex
	counters map[string]*Counter
	gauges   map[string]*Gauge
	outage   atomic.Value // a string
}

// NewMetrics returns an empty registry.
func NewMetrics() Metrics {
	return Metrics{&registry{counters: map[string]*Counter{}, gauges: map[string]*Gauge{}}}
}

// Counter returns the counter with the given name, and creates it on first use.
func (m Metrics) Counter(name string) *Counter {
	if m.r == nil {
		m = NewMetrics()
	}
	return register(m.r, m.r.counters, name)
}

// Gauge returns the gauge with the given name, and creates it on first use.
func (m Metrics) Gauge(name string) *Gauge {
	if m.r == nil {
		m = NewMetrics()
	}
	return register(m.r, m.r.gauges, name)
}

// SetOutage records why the task's source or target is unavailable. "" means that it is available.
func (m Metrics) SetOutage(cause string) {
	if m.r != nil {
		m.r.outage.Store(cause)
	}
}

// Outage returns what was last given to SetOutage.
func (m Metrics) Outage() string {
	cause, _ := m.r.outage.Load().(string)
	return cause
}

func register[M Counter | Gauge](r *registry, byName map[string]*M, name string) *M {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case byName[name] != nil:
	case !metricName.MatchString(name):
		panic(fmt.Sprintf("the metric's name %.80q is not allowed; use up to 64 of a-z, 0-9 and '_', starting with a letter", name))
	case len(r.counters)+len(r.gauges) == maxMetrics:
		panic(fmt.Sprintf("the metric %s is one too many; a task may have %d", name, maxMetrics))
	default:
		byName[name] = new(M)
	}
	return byName[name]
}

// Read returns the metrics' values by name. A map that would be empty is nil.
func (m Metrics) Read() (counters map[string]uint64, gauges map[string]float64) {
	m.r.mu.Lock()
	defer m.r.mu.Unlock()
	return read(m.r.counters, func(c *Counter) uint64 { return c.n.Load() }),
		read(m.r.gauges, func(g *Gauge) float64 { return math.Float64frombits(g.bits.Load()) })
}

func read[M Counter | Gauge, N uint64 | float64](byName map[string]*M, value func(*M) N) map[string]N {
	if len(byName) == 0 {
		return nil
	}
	values := make(map[string]N, len(byName))
	for name, m := range byName {
		values[name] = value(m)
	}
	return values
}

// Counter is a count that only rises. bolt.Counter has the same underlying type.
type Counter struct{ n atomic.Uint64 }

// Add raises the count by n.
func (c *Counter) Add(n uint64) { c.n.Add(n) }

// Gauge is a value that rises and falls. bolt.Gauge has the same underlying type.
type Gauge struct{ bits atomic.Uint64 }

// maxGauge leaves room to sum the gauges of all tasks.
const maxGauge = 1e300

// Set sets the gauge. It ignores NaN, and values so large that JSON might not be able to carry their sum.
func (g *Gauge) Set(value float64) {
	if math.Abs(value) <= maxGauge {
		g.bits.Store(math.Float64bits(value))
	}
}
