// Package metrics presents Gale's figures to Prometheus. The figures are counted elsewhere, so a
// [Collector] reads them anew for each scrape.
package metrics

import (
	"net/http"
	"regexp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gale-stream/gale/internal/observe/history"
)

// Collector is a function that adds the series of one scrape to a set.
type Collector func(*Set)

var _ prometheus.Collector = Collector(nil)

// Describe sends nothing, because the metrics depend on which topologies run.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect calls c.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	c(&Set{out: out, descs: map[string]*prometheus.Desc{}})
}

// Handler serves the series that collect adds, and the client's standard metrics for this process.
func Handler(collect func(*http.Request, *Set)) http.HandlerFunc {
	gcCycles := collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/cycles/total:`)}
	runtime := collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(gcCycles))
	process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	return func(w http.ResponseWriter, r *http.Request) {
		registry := prometheus.NewRegistry() // one for each request, whose context collect needs
		registry.MustRegister(runtime, process, Collector(func(s *Set) { collect(r, s) }))
		// A series that the client refuses, such as a duplicate, must not cost the others.
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
	}
}

// Set takes the series of one scrape. All series of a metric must have the same help and label names.
type Set struct {
	out   chan<- prometheus.Metric
	descs map[string]*prometheus.Desc // by metric name
	// constant holds labels that all series have.
	constant prometheus.Labels
}

// Labels holds label names and values in turn. A value may be any text.
type Labels []string

func (l Labels) with(more ...string) Labels { return append(l[:len(l):len(l)], more...) }

// series returns a metric's descriptor, and the label values in the descriptor's order.
func (s *Set) series(name, help string, labels Labels) (*prometheus.Desc, []string) {
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, validUTF8(labels[i+1]))
	}
	if s.descs[name] == nil {
		s.descs[name] = prometheus.NewDesc(name, help, names, s.constant)
	}
	return s.descs[name], values
}

// validUTF8 replaces each invalid byte by U+FFFD, as JSON does.
func validUTF8(text string) string { return string([]rune(text)) }

// Gauge adds a value that may fall.
func (s *Set) Gauge(name, help string, labels Labels, value float64) {
	desc, values := s.series(name, help, labels)
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, values...)
}

// Flag adds a gauge that is 0 or 1.
func (s *Set) Flag(name, help string, labels Labels, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	s.Gauge(name, help, labels, value)
}

// Counter adds a value that only rises.
func (s *Set) Counter(name, help string, labels Labels, value float64) {
	desc, values := s.series(name, help, labels)
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, values...)
}

func (s *Set) histogram(name, help string, labels Labels, d *history.Durations) {
	var below uint64
	buckets := make(map[float64]uint64, len(history.Bounds))
	for i, bound := range history.Bounds {
		below += d.Counts[i]
		buckets[bound] = below
	}
	desc, values := s.series(name, help, labels)
	s.out <- prometheus.MustNewConstHistogram(desc, below+d.Counts[len(history.Bounds)], d.Seconds, buckets, values...)
}
