package bolt

import "github.com/gale-stream/gale/internal/engine/call"

// Metrics makes the figures that a component reports of itself. They appear in the report of a run
// and in its status, summed over its tasks.
//
// A name has up to 64 lower-case ASCII letters, digits and '_', and starts with a letter. A task has
// at most 64 names. Any other panics, so make metrics in Open. Asking again for a name gives the same one.
type Metrics opaqueMetrics

type opaqueMetrics = call.Metrics

// Counter returns the counter of that name.
func (m Metrics) Counter(name string) *Counter { return (*Counter)(call.Metrics(m).Counter(name)) }

// Gauge returns the gauge of that name.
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

// Gauge is a figure that rises and falls. It is safe for concurrent use.
type Gauge opaqueGauge

type opaqueGauge = call.Gauge

// Set sets the figure. One that is infinite or not a number is ignored.
func (g *Gauge) Set(value float64) { (*call.Gauge)(g).Set(value) }
