package bolt

import "github.com/gale-stream/gale/internal/engine/call"

// Metrics makes a component's own counters and gauges. They appear in the report of a run and in its status,
// summed over the component's tasks.
//
// A name has up to 64 lower-case ASCII letters, digits and '_', and starts with a letter. A task may have 64
// metrics. An invalid name or a 65th metric panics, so make metrics in Open.
type Metrics opaqueMetrics

type opaqueMetrics = call.Metrics

// Counter returns the counter with the given name, and creates it on first use.
func (m Metrics) Counter(name string) *Counter { return (*Counter)(call.Metrics(m).Counter(name)) }

// Gauge returns the gauge with the given name, and creates it on first use.
func (m Metrics) Gauge(name string) *Gauge { return (*Gauge)(call.Metrics(m).Gauge(name)) }

// SetOutage makes the status say that the task's source cannot be read, and why, until it is called
// with nil. It is safe for concurrent use. A sink need not call it: [ErrUnavailable] has that effect.
func (m Metrics) SetOutage(cause error) {
	text := ""
	if cause != nil {
		text = cause.Error()
	}
	call.Metrics(m).SetOutage(text)
}

// Counter is a count that only rises. It is safe for concurrent use.
type Counter opaqueCounter

type opaqueCounter = call.Counter

// Add raises the count by n.
func (c *Counter) Add(n uint64) { (*call.Counter)(c).Add(n) }

// Gauge is a value that rises and falls. It is safe for concurrent use.
type Gauge opaqueGauge

type opaqueGauge = call.Gauge

// Set sets the gauge. It ignores NaN, and any value beyond ±1e300.
func (g *Gauge) Set(value float64) { (*call.Gauge)(g).Set(value) }
