package view

import (
	"strings"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/table"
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

// Applications returns those of a status, if it is a pool's.
func Applications(s *control.Status) (all []Application) {
	for i, a := range s.Applications {
		figures := s.Stats.Application(i)
		all = append(all, Application{Name: a.Name, State: a.State, Level: Level(figures.Tally), Outcomes: figures.Ledger, Failure: figures.Failure})
	}
	return all
}

// ApplicationTable returns a line for each application, or nothing if there are none.
func ApplicationTable(all []Application) string {
	type column = table.Column[Application]
	columns := []column{
		{Title: "Application", Left: true, Cell: func(a Application) string { return a.Name }},
		{Title: "State", Left: true, Cell: func(a Application) string { return string(a.State) }},
		{Title: "Roots", Cell: func(a Application) string { return table.Count(a.Outcomes.Emitted) }},
		{Title: "Level", Cell: func(a Application) string { return table.Percent(a.Level) }},
	}
	for o := outcome.Complete; o <= outcome.Lost; o++ {
		columns = append(columns, column{Title: strings.ToUpper(o.String()[:1]) + o.String()[1:], Cell: func(a Application) string {
			if n := a.Outcomes.Count(o); n > 0 {
				return table.Count(n)
			}
			return ""
		}})
	}
	return table.Format(all, columns...)
}
