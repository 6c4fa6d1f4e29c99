// Package view gives the status of a topology the forms in which commands print it.
package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/perfguard"
	"github.com/gale-stream/gale/internal/queueing"
	"github.com/gale-stream/gale/internal/table"
	"github.com/gale-stream/gale/outcome"
)

// Topology is the JSON of a topology. Scripts rely on it, so unlike the protocol it only grows.
type Topology struct {
	Name    string        `json:"name"`
	ID      control.ID    `json:"id"`
	Version int           `json:"version"`
	State   control.State `json:"state"`
	// Stall is set while its epochs, or its commits, have stopped advancing.
	Stall *control.Stall `json:"stall,omitempty"`
	// Waiting says why it, or one of its workers, cannot be placed.
	Waiting  string         `json:"waiting,omitempty"`
	Level    float64        `json:"level"`
	Outcomes outcome.Ledger `json:"outcomes"`
	// Uncounted is set if an unknown number of roots were lost besides those in Outcomes.
	Uncounted  bool          `json:"uncounted,omitempty"`
	Workers    []Worker      `json:"workers"`
	Components []Component   `json:"components"`
	Elapsed    time.Duration `json:"elapsed_ns"`
	Gap        time.Duration `json:"gap_ns,omitempty"`
	GapCut     bool          `json:"gap_cut,omitempty"`
	Drained    bool          `json:"drained,omitempty"`
	Cut        bool          `json:"cut,omitempty"`
	Restarts   int           `json:"restarts"`
	// Placement is only in the status of one topology.
	Placement control.Placement `json:"placement,omitzero"`
	// Queueing is only in the status of one topology, and Transient only if that was asked for.
	Queueing  *queueing.Figures `json:"queueing,omitempty"`
	Transient *Transient        `json:"transient,omitempty"`
	// Applications are those of a pool. A list of topologies leaves them out.
	Applications []Application `json:"applications,omitempty"`
	// Setback is why the latest worker died, and Failure why the topology did.
	Setback string `json:"setback,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Worker is the JSON of a worker.
type Worker struct {
	Index       int                 `json:"index"`
	Supervisor  string              `json:"supervisor"`
	PID         int                 `json:"pid"`
	State       control.WorkerState `json:"state"`
	Incarnation uint64              `json:"incarnation"`
	Components  []string            `json:"components,omitempty"`
}

// Component is the JSON of a component.
type Component struct {
	Name        string   `json:"name"`
	Parallelism int      `json:"parallelism"`
	Calls       uint64   `json:"calls,omitempty"`
	Errors      []string `json:"errors,omitempty"`
}

// Of returns the view of a status.
func Of(s *control.Status) Topology {
	t := Topology{
		Name: s.Name, ID: s.ID, Version: s.Version, State: s.State, Stall: s.Stall, Waiting: s.Waiting,
		Level: Level(s.Stats.Tally), Outcomes: s.Stats.Ledger, Uncounted: s.Stats.Tally.Uncounted,
		Workers: []Worker{}, Components: []Component{}, Applications: Applications(s), Placement: s.Placement,
		Elapsed: s.Elapsed, Gap: s.Gap, GapCut: s.GapCut, Drained: s.Drained, Cut: s.Cut, Restarts: s.Restarts,
	}
	for i, w := range s.Workers {
		t.Workers = append(t.Workers, Worker{
			Index: i, Supervisor: w.Supervisor, PID: w.PID, State: w.State, Incarnation: w.Incarnation, Components: w.Components,
		})
	}
	for i, c := range s.Components {
		t.Components = append(t.Components, Component{Name: c.Name, Parallelism: c.Parallelism})
		if figures := s.Stats.Components; i < len(figures) {
			t.Components[i].Calls, t.Components[i].Errors = figures[i].Calls, figures[i].Errors
		}
	}
	if s.Spec != nil {
		t.Queueing = Observed(s.Spec, s).Figures()
	}
	if s.Setback != nil {
		t.Setback = s.Setback.Error()
	}
	if s.Failure != nil {
		t.Failure = s.Failure.Error()
	}
	return t
}

// Level returns the level of all roots, which is 0 if an unknown number of them were lost.
func Level(t perfguard.Tally) float64 {
	if t.Uncounted {
		return 0
	}
	return t.Level()
}

// Supervisors returns those that have a worker of the topology, in order.
func Supervisors(s *control.Status) (names []string) {
	for _, w := range s.Workers {
		if w.Supervisor != "" {
			names = append(names, w.Supervisor)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Stalled returns the line that says that a topology has stalled.
func Stalled(name string, stall *control.Stall) string {
	return table.Safe(fmt.Sprintf("%s has been %v", name, stall))
}

// Started returns the line that says that a topology has started, or has started again.
func Started(s *control.Status) string {
	line := fmt.Sprintf("%s, version %d, is %s with %s", s.Name, s.Version, s.State, table.Counted(uint64(len(s.Workers)), "worker"))
	if s.State.Ended() {
		line = fmt.Sprintf("%s, version %d, has run and %s", s.Name, s.Version, s.State)
	}
	if s.Gap > 0 {
		line += ", after a gap of " + table.Duration(s.Gap)
	}
	if s.GapCut {
		line += "; the drain before it was cut short, and what was unfinished is lost"
	}
	if share := Share(&s.Placement); share != "" {
		line += ". " + strings.TrimSuffix(share, "\n")
	}
	return table.Safe(line)
}
