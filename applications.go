package gale

import (
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/outcome"
)

// ApplicationReport holds the figures of one application of a pool, as [Report] does for them all.
type ApplicationReport struct {
	Name     string         `json:"name"`
	Level    float64        `json:"level"`
	Outcomes outcome.Ledger `json:"outcomes"`
	Latency  Percentiles    `json:"latency_ms"`
	// Failure is the error that stopped its spouts, while the other applications ran on.
	Failure string `json:"failure,omitempty"`
}

func applicationReports(status *control.Status) (all []ApplicationReport) {
	for i, a := range view.Applications(status) {
		all = append(all, ApplicationReport{
			Name: a.Name, Level: a.Level, Outcomes: a.Outcomes, Latency: percentilesOf(status.Stats.Application(i).Latency), Failure: a.Failure,
		})
	}
	return all
}

func (r *Report) applications() string {
	var rows []view.Application
	for _, a := range r.Applications {
		row := view.Application{Name: a.Name, Level: a.Level, Outcomes: a.Outcomes}
		if a.Failure != "" {
			row.State = control.Failed
		}
		rows = append(rows, row)
	}
	return view.ApplicationTable(rows)
}
