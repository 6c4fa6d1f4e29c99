package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Course is what a topology's placements have been, and where they are heading.
type Course struct {
	Trial control.Trial `json:"trial,omitzero"`
	// Tried lists the pairs that trials need not visit again, though some may have given no rate.
	Tried []scheduler.Pair `json:"tried,omitempty"`
	// Probe is set if the generation was placed in order to be measured.
	Probe bool `json:"probe,omitempty"`

	// Moving is set from a move's drain until tuples flow again. Origin is where they last did, and
	// OriginSlots how many each worker had there.
	Moving      bool                `json:"moving,omitempty"`
	Origin      scheduler.Placement `json:"origin,omitzero"`
	OriginSlots int                 `json:"origin_slots,omitempty"`
	Moves       int                 `json:"moves,omitempty"`
	Reason      string              `json:"reason,omitempty"`
	// Restarts is the topology's when the latest move began.
	Restarts int `json:"restarts,omitempty"`
	// Streak counts the moves for gain that came close together. The latest was at Moved.
	Streak int       `json:"streak,omitempty"`
	Moved  time.Time `json:"moved,omitzero"`
}

func (c *Course) try(pairs []scheduler.Pair) {
	c.Tried = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(c.Tried, pairs)), func(a, b scheduler.Pair) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.Class, b.Class))
	}))
}

// placement returns that of t's workers.
func (t *Topology) placement() scheduler.Placement {
	p := scheduler.Placement{Tasks: t.Placement}
	for i := range t.Workers {
		p.Workers = append(p.Workers, t.Workers[i].Host.Name)
	}
	return p
}

// classes returns that of each worker, or nil if none has one.
func (t *Topology) classes() (classes []string) {
	for i := range t.Workers {
		classes = append(classes, t.Workers[i].Class)
	}
	if slices.Max(classes) == "" {
		return nil
	}
	return classes
}

// Knowledge is what has been measured of the topologies of one name. It outlives them.
type Knowledge struct {
	Profile rates.Profile `json:"profile"`
	// Revision is the state's when it last changed.
	Revision uint64 `json:"revision"`
}

// keptProfiles is how many names are remembered. The one that was measured longest ago goes first.
const keptProfiles = 1000

func (s *State) profile(name string) *rates.Profile { return new(s.Knowledge[name].Profile) }

// failures returns, in order, each of t's components with each class on which it has failed.
func (s *State) failures(t *Topology) (pairs []scheduler.Pair) {
	known := s.profile(t.Spec.Name)
	for i := range t.Spec.Components {
		name := t.Spec.Components[i].Name
		for _, class := range slices.Sorted(maps.Keys(known.Rates[name])) {
			if pair := (scheduler.Pair{Component: name, Class: class}); known.Shuns(pair) {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

// Learn records a topology's figures.
type Learn struct {
	Step
	Profile *rates.Profile `json:"profile"`
	// After is the revision of the knowledge that it replaces.
	After uint64           `json:"after"`
	Tried []scheduler.Pair `json:"tried,omitempty"`
}

func (Learn) kind() string { return "learn" }

func (c Learn) apply(s *State) bool {
	t := c.of(s)
	if t == nil || c.Profile == nil || s.Knowledge[t.Spec.Name].Revision != c.After {
		return false
	}
	if s.Knowledge == nil {
		s.Knowledge = map[string]Knowledge{}
	}
	s.Knowledge[t.Spec.Name] = Knowledge{*c.Profile, s.Revision}
	if len(s.Knowledge) > keptProfiles {
		delete(s.Knowledge, slices.MinFunc(slices.Collect(maps.Keys(s.Knowledge)), func(a, b string) int {
			return cmp.Compare(s.Knowledge[a].Revision, s.Knowledge[b].Revision)
		}))
	}
	t.Course.try(c.Tried)
	return true
}

// Try begins a trial: a benchmark if it has a request, and otherwise an exploration.
type Try struct {
	ID      control.ID `json:"id"`
	Request control.ID `json:"request,omitempty"`
}

func (Try) kind() string { return "try" }

func (c Try) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if !t.live() || t.Course.Trial.ID == c.Request && (c.Request != "" || t.Course.Trial.Active) {
		return false
	}
	if c.Request != "" {
		t.Course.Tried = nil
	}
	t.Course.Trial, t.Revision = control.Trial{ID: c.Request, Active: true}, s.Revision
	return true
}

// Settle ends a trial.
type Settle struct{ Step }

func (Settle) kind() string { return "settle" }

func (c Settle) apply(s *State) bool {
	t := c.of(s)
	if t == nil || !t.Course.Trial.Active {
		return false
	}
	t.Course.Trial.Active, t.Revision = false, s.Revision
	return true
}

// Move is a [Turn] that nimbus makes for the sake of another placement.
type Move struct {
	Step
	Reason string `json:"reason"`
	Streak int    `json:"streak,omitempty"`
}

func (Move) kind() string { return "move" }

func (c Move) apply(s *State) bool {
	if !(Turn{c.Step}).apply(s) {
		return false
	}
	t := c.of(s)
	course := &t.Course
	course.Moving, course.Moves, course.Reason = true, course.Moves+1, c.Reason
	course.Streak, course.Moved, course.Restarts = c.Streak, c.At, t.Restarts
	return true
}
