package gale

import (
	"slices"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// SpoutReport holds the figures of one spout's roots, as [Report] does for all roots. A busy spout can
// hide the misses of a quiet one in the totals, but not here.
type SpoutReport struct {
	Name      string         `json:"name"`
	Level     float64        `json:"level"`
	Outcomes  outcome.Ledger `json:"outcomes"`
	Uncounted bool           `json:"uncounted,omitempty"`
	Latency   Percentiles    `json:"latency_ms"`
}

func spoutReports(s *spec.Spec, figures *stats.Snapshot) (all []SpoutReport) {
	for _, spout := range view.Spouts(s, figures) {
		all = append(all, SpoutReport{
			Name: spout.Name, Level: spout.Level, Outcomes: spout.Outcomes, Uncounted: spout.Uncounted, Latency: percentilesOf(spout.Latency),
		})
	}
	return all
}

// Spout returns the figures of the named spout's roots, or nil if there is no such spout.
func (r *Report) Spout(name string) *SpoutReport {
	if i := slices.IndexFunc(r.Spouts, func(s SpoutReport) bool { return s.Name == name }); i >= 0 {
		return &r.Spouts[i]
	}
	return nil
}

// spouts returns their table, unless that would only repeat the totals.
func (r *Report) spouts() string {
	if len(r.Spouts) < 2 {
		return ""
	}
	var rows []view.Spout
	for _, s := range r.Spouts {
		rows = append(rows, view.Spout{Name: s.Name, Level: s.Level, Outcomes: s.Outcomes, P50: s.Latency.P50, P99: s.Latency.P99})
	}
	return view.SpoutTable(rows)
}
