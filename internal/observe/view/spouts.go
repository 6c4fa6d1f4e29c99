package view

import (
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// Spout is the JSON of one spout's own roots.
type Spout struct {
	Name      string         `json:"name"`
	Level     float64        `json:"level"`
	Guarantee float64        `json:"guarantee"`
	Outcomes  outcome.Ledger `json:"outcomes"`
	// Uncounted is set if an unknown number of roots were lost besides those in Outcomes.
	Uncounted bool          `json:"uncounted,omitempty"`
	P50       time.Duration `json:"p50_ns"`
	P99       time.Duration `json:"p99_ns"`
	// Recent is nil if none of its roots has ended in the last minute.
	Recent *Recent `json:"recent,omitempty"`
	// Latency is for callers that need other quantiles.
	Latency stats.Histogram `json:"-"`
}

// Spouts returns the figures of each spout, which are zero until a worker has reported. It returns none
// if roots were counted only in total, as in what the first release has stored.
func Spouts(s *spec.Spec, figures *stats.Snapshot) (all []Spout) {
	for i := range s.Components {
		c := &s.Components[i]
		if c.Kind != spec.Spout {
			continue
		}
		var roots stats.Roots
		if i < len(figures.Components) {
			roots = figures.Components[i].Roots
		}
		all = append(all, Spout{
			Name: c.Name, Level: roots.Tally.Bound(), Guarantee: c.Source.Guarantee, Outcomes: roots.Ledger, Uncounted: roots.Tally.Uncounted,
			P50: roots.Latency.Quantile(0.5), P99: roots.Latency.Quantile(0.99), Latency: roots.Latency,
		})
	}
	if figures.Ledger.Emitted > 0 && !slices.ContainsFunc(all, func(s Spout) bool { return s.Outcomes.Emitted > 0 }) {
		return nil
	}
	return all
}

// SpoutTable returns a line for each spout, or nothing if there are none.
func SpoutTable(all []Spout) string {
	type column = table.Column[Spout]
	latency := func(title string, of func(Spout) time.Duration) column {
		return column{Title: title, Cell: func(s Spout) string {
			if of(s) == 0 {
				return ""
			}
			return table.Duration(of(s))
		}}
	}
	return table.Format(all, slices.Concat(
		[]column{{Title: "Spout", Left: true, Cell: func(s Spout) string { return s.Name }}},
		ledgerColumns(func(s Spout) (outcome.Ledger, float64) { return s.Outcomes, s.Level }),
		[]column{latency("p50", func(s Spout) time.Duration { return s.P50 }), latency("p99", func(s Spout) time.Duration { return s.P99 })},
		[]column{{Title: "Last minute", Cell: func(s Spout) string { return s.Recent.Cell() }}},
	)...)
}

// ledgerColumns show the roots of each row, their level, and the outcomes that any of them have had.
func ledgerColumns[Row any](of func(Row) (ledger outcome.Ledger, level float64)) []table.Column[Row] {
	columns := []table.Column[Row]{
		{Title: "Roots", Cell: func(row Row) string {
			ledger, _ := of(row)
			return table.Count(ledger.Emitted)
		}},
		{Title: "Level", Cell: func(row Row) string {
			_, level := of(row)
			return table.Percent(level)
		}},
	}
	return append(columns, OutcomeColumns(outcome.Complete, func(row Row) outcome.Ledger {
		ledger, _ := of(row)
		return ledger
	})...)
}

// OutcomeColumns returns a column for each outcome from first on. A cell is empty if its count is 0.
func OutcomeColumns[Row any](first outcome.Outcome, ledger func(Row) outcome.Ledger) (columns []table.Column[Row]) {
	for o := first; o <= outcome.Lost; o++ {
		columns = append(columns, table.Column[Row]{Title: strings.ToUpper(o.String()[:1]) + o.String()[1:], Cell: func(row Row) string {
			if n := ledger(row).Count(o); n > 0 {
				return table.Count(n)
			}
			return ""
		}})
	}
	return columns
}
