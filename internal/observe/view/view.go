// Package view formats the status of a topology as the text and JSON that commands print.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/internal/observe/queueing"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// Topology is the JSON of a topology. Scripts rely on it, so keys may be added, but never removed.
type Topology struct {
	Name    string        `json:"name"`
	ID      control.ID    `json:"id"`
	Version int           `json:"version"`
	State   control.State `json:"state"`
	Health  Health        `json:"health"`
	// Halted is set if it has failed for something that a restart would only repeat.
	Halted bool `json:"halted,omitempty"`
	// Troubles say all that is wrong with it, the gravest first.
	Troubles health.Troubles `json:"troubles,omitempty"`
	// Stall is set while its epochs, or its commits, have stopped advancing.
	Stall *control.Stall `json:"stall,omitempty"`
	// Waiting says why it, or one of its workers, cannot be placed.
	Waiting  string         `json:"waiting,omitempty"`
	Level    float64        `json:"level"`
	Outcomes outcome.Ledger `json:"outcomes"`
	// Uncounted is set if an unknown number of roots were lost besides those in Outcomes.
	Uncounted bool `json:"uncounted,omitempty"`
	// LevelNote says why Level is 0, if that is for want of a count.
	LevelNote string `json:"level_note,omitempty"`
	// Recent is nil if no root has ended in the last minute.
	Recent     *Recent     `json:"recent,omitempty"`
	Workers    []Worker    `json:"workers"`
	Components []Component `json:"components"`
	// Slots is how many each worker has.
	Slots    int           `json:"slots,omitempty"`
	Elapsed  time.Duration `json:"elapsed_ns"`
	Gap      time.Duration `json:"gap_ns,omitempty"`
	GapCut   bool          `json:"gap_cut,omitempty"`
	Drained  bool          `json:"drained,omitempty"`
	Cut      bool          `json:"cut,omitempty"`
	Restarts int           `json:"restarts"`
	// Results sums those of the components.
	Results
	// Recovery, Spouts and Placement are only in the status of one topology.
	Recovery  spec.Recovery     `json:"recovery,omitempty"`
	Spouts    []Spout           `json:"spouts,omitempty"`
	Placement control.Placement `json:"placement,omitzero"`
	// Autoscaling is only in the status of one topology, if that has bounds or has had some.
	Autoscaling *control.Autoscaling `json:"autoscaling,omitempty"`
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
	// Outage is the latest error of its source or target, while that is unavailable.
	Outage string `json:"outage,omitempty"`
	Results
}

// Results counts what has become of results and records outside the ledger.
type Results struct {
	// Released and Withheld have left shadow stores. Unwritten are still there, or are being written.
	Released  uint64 `json:"released,omitempty"`
	Withheld  uint64 `json:"withheld,omitempty"`
	Unwritten uint64 `json:"unwritten,omitempty"`
	// DeadLetters were refused by connectors. Stragglers came too late for a window, and no bolt reads them.
	DeadLetters uint64 `json:"dead_letters,omitempty"`
	Stragglers  uint64 `json:"stragglers,omitempty"`
}

func (r *Results) add(c *stats.Component) {
	r.Released += c.Released
	r.Withheld += c.Withheld
	r.Unwritten += c.Unwritten
	r.DeadLetters += health.DeadLettersOf(c)
	r.Stragglers += c.Stragglers
}

// HaltNote goes with the ledger of a topology that has halted.
const HaltNote = "Roots that were in flight at the halt count as lost, and the level as 0. A spout that resumes reads them again.\n"

// Of returns the view of a status.
func Of(s *control.Status) Topology {
	t := Topology{
		Name: s.Name, ID: s.ID, Version: s.Version, State: s.State, Stall: s.Stall, Waiting: s.Waiting,
		Health: healthOf(s.Health), Halted: health.HasHalted(s), Troubles: health.TroublesOf(s),
		Level: s.Stats.Tally.Bound(), Outcomes: s.Stats.Ledger, Uncounted: s.Stats.Tally.Uncounted,
		Workers: []Worker{}, Components: []Component{}, Applications: Applications(s), Placement: s.Placement,
		Slots: s.Slots, Autoscaling: s.Autoscaling, LevelNote: levelNote(s), Recent: RecentOf(s),
		Elapsed: s.Elapsed, Gap: s.Gap, GapCut: s.GapCut, Drained: s.Drained, Cut: s.Cut, Restarts: s.Restarts,
	}
	for i, w := range s.Workers {
		t.Workers = append(t.Workers, Worker{
			Index: i, Supervisor: w.Supervisor, PID: w.PID, State: w.State, Incarnation: w.Incarnation, Components: w.Components,
		})
	}
	for i, c := range s.Components {
		component := Component{Name: c.Name, Parallelism: c.Parallelism}
		if i < len(s.Stats.Components) {
			figures := &s.Stats.Components[i]
			component.Calls, component.Errors, component.Outage = figures.Calls, figures.Errors, figures.Outage
			component.add(figures)
			t.add(figures)
		}
		t.Components = append(t.Components, component)
	}
	if s.Spec != nil {
		t.Recovery, t.Spouts = cmp.Or(s.Spec.Recovery, spec.Continue), Spouts(s.Spec, &s.Stats)
		for i := range t.Spouts {
			index := slices.IndexFunc(s.Spec.Components, func(c spec.Component) bool { return c.Name == t.Spouts[i].Name })
			t.Spouts[i].Recent = recentOf(s.Recent.Span, s.Recent.Components[index].Roots)
		}
		t.Queueing = Observed(s.Spec, s).Figures()
	}
	if s.Setback != nil {
		t.Setback = s.Setback.Error()
	}
	switch {
	case t.Halted: // the worker's output has nothing to add
		t.Failure = s.Failure.Text
	case s.Failure != nil:
		t.Failure = s.Failure.Error()
	}
	return t
}

// Supervisors returns the sorted names of the supervisors that run a worker of the topology.
func Supervisors(s *control.Status) (names []string) {
	for _, w := range s.Workers {
		if w.Supervisor != "" {
			names = append(names, w.Supervisor)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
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
	if s.Gap > 0 && s.Exclusive != "" {
		line += fmt.Sprintf("; a rebalance drains it first, since %s has Open or Close and is not movable", s.Exclusive)
	}
	if s.GapCut {
		line += "; the drain before it was cut short, and unfinished roots that cannot be read again are lost"
	}
	if share := Share(&s.Placement); share != "" {
		line += ". " + strings.TrimSuffix(share, "\n")
	}
	return table.Safe(line)
}
