package view

import (
	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/outcome"
)

// Application is the JSON of an application of a pool.
type Application struct {
	Name     string         `json:"name"`
	State    control.State  `json:"state"`
	Level    float64        `json:"level"`
	Outcomes outcome.Ledger `json:"outcomes"`
	// Failure is why its spouts have stopped.
	Failure string `json:"failure,omitempty"`
}

// Applications returns a pool's applications, or nil for any other topology.
func Applications(s *control.Status) (all []Application) {
	for i, a := range s.Applications {
		figures := s.Stats.Application(i)
		all = append(all, Application{Name: a.Name, State: a.State, Level: figures.Tally.Bound(), Outcomes: figures.Ledger, Failure: figures.Failure})
	}
	return all
}

// ApplicationTable returns a line for each application, or nothing if there are none.
func ApplicationTable(all []Application) string {
	type column = table.Column[Application]
	columns := []column{
		{Title: "Application", Left: true, Cell: func(a Application) string { return a.Name }},
		{Title: "State", Left: true, Cell: func(a Application) string { return string(a.State) }},
	}
	return table.Format(all, append(columns, ledgerColumns(func(a Application) (outcome.Ledger, float64) { return a.Outcomes, a.Level })...)...)
}
