package metrics

import (
	"cmp"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
)

// Topology collects the series of one topology. Unlike a [Collector] it describes them, so a registry can
// tell it from those of other topologies, and unregister it.
type Topology struct {
	Spec *spec.Spec
	// Status is called once for each scrape.
	Status func() *control.Status

	mu    sync.Mutex
	meter history.Meter
}

// Describe describes the series of a status that has every optional figure.
func (t *Topology) Describe(out chan<- *prometheus.Desc) {
	now := time.Now()
	full := control.Status{Checkpoint: control.Checkpoint{At: now}}
	full.Recent.Tally.Roots = 1
	for range t.Spec.Components {
		full.Stats.Components = append(full.Stats.Components, stats.Component{
			Watermark: now, Counters: map[string]uint64{"": 0}, Gauges: map[string]float64{"": 0},
		})
	}
	prometheus.DescribeByCollect(t.collector(full), out)
}

// Collect sends the series of the present status.
func (t *Topology) Collect(out chan<- prometheus.Metric) { t.collector(t.read()).Collect(out) }

// read returns the present status, with totals that are no lower than in any earlier one.
func (t *Topology) read() control.Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := *t.Status()
	t.meter.Read(history.TotalsOf(&status.Stats))
	status.Totals = new(t.meter.Totals)
	return status
}

func (t *Topology) collector(status control.Status) Collector {
	status.Spec = cmp.Or(status.Spec, t.Spec)
	return func(s *Set) {
		s.constant = prometheus.Labels{"topology": t.Spec.Name}
		s.figures(nil, &status, time.Now())
	}
}
