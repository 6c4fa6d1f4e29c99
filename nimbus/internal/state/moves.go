package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Movement records the moves that nimbus makes, to measure a topology, to speed it up, or to share slots.
type Movement struct {
	// Trial is the latest series of moves that measures components on classes.
	Trial control.Trial `json:"trial,omitzero"`
	// Tried lists the combinations that trials need not visit again, though some may have given no rate.
	Tried []scheduler.Combination `json:"tried,omitempty"`
	// TrialRound is set if the present generation was placed in order to be measured.
	TrialRound bool `json:"probe,omitempty"`
	// Moving is set from a move's drain until tuples flow again.
	Moving bool `json:"moving,omitempty"`
	// Origin is where tuples last flowed, until they flow again. OriginSlots is how many slots each worker
	// had there.
	Origin      scheduler.Placement `json:"origin,omitzero"`
	OriginSlots int                 `json:"origin_slots,omitempty"`
	// Moves counts the moves. Reason is why the latest was made, Moved is when, and Restarts is the
	// topology's count of restarts at that time.
	Moves    int       `json:"moves,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	Moved    time.Time `json:"moved,omitzero"`
	Restarts int       `json:"restarts,omitempty"`
	// Streak counts the moves for the topology's own gain that came close together.
	Streak int `json:"streak,omitempty"`
	// Suspects lists the supervisors on which its workers have failed, in the order of their latest failures.
	Suspects []Suspect `json:"suspects,omitempty"`
}

func (m *Movement) addTried(combinations []scheduler.Combination) {
	m.Tried = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(m.Tried, combinations)), func(a, b scheduler.Combination) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.Class, b.Class))
	}))
}

// Move is a [HandOver] that nimbus makes in order to place a topology elsewhere.
type Move struct {
	Step
	Reason string `json:"reason"`
	Streak int    `json:"streak,omitempty"`
}

// Moved returns the submission that is to move. Every kind of move has the method.
func (c Move) Moved() control.ID { return c.ID }

func (c Move) apply(s *Cluster) bool {
	if !(HandOver{c.Step}).apply(s) {
		return false
	}
	t := c.topology(s)
	m := &t.Movement
	m.Moving, m.Moves, m.Reason = true, m.Moves+1, c.Reason
	m.Streak, m.Moved, m.Restarts = c.Streak, c.At, t.Restarts
	return true
}

// MoveTo is a [Move] that names the supervisor of each of the next workers.
type MoveTo struct {
	Move
	Supervisors []string `json:"supervisors"`
}

func (c MoveTo) apply(s *Cluster) bool {
	if !c.Move.apply(s) {
		return false
	}
	c.topology(s).Share.Keep = c.Supervisors
	return true
}

// BeginTrial begins a benchmark if it names a request, and otherwise an exploration.
type BeginTrial struct {
	ID      control.ID `json:"id"`
	Request control.ID `json:"request,omitempty"`
}

func (c BeginTrial) apply(s *Cluster) bool {
	t := s.Topologies[c.ID]
	if !t.Live() || t.Movement.Trial.ID == c.Request && (c.Request != "" || t.Movement.Trial.Active) {
		return false
	}
	if c.Request != "" {
		t.Movement.Tried = nil
	}
	t.Movement.Trial, t.Revision = control.Trial{ID: c.Request, Active: true}, s.Revision
	return true
}

// Benchmarking reports whether a trial that a client asked for is under way.
func (m *Movement) Benchmarking() bool { return m.Trial.Active && m.Trial.ID != "" }

// EndTrial ends a trial.
type EndTrial struct{ Step }

func (c EndTrial) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || !t.Movement.Trial.Active {
		return false
	}
	t.Movement.Trial.Active, t.Revision = false, s.Revision
	return true
}

// Measurements is what has been measured of the topologies with one name. It outlives them.
type Measurements struct {
	Profile rates.Profile `json:"profile"`
	// Revision is the cluster's revision when the profile last changed.
	Revision uint64 `json:"revision"`
}

// maxProfiles is how many names are remembered. The name that was measured longest ago is dropped first.
const maxProfiles = 1000

// Profile returns what has been measured of the topologies with a name, which may be nothing.
func (s *Cluster) Profile(name string) *rates.Profile { return new(s.Measurements[name].Profile) }

// RecordRates replaces the profile of a topology.
type RecordRates struct {
	Step
	Profile *rates.Profile `json:"profile"`
	// After is the revision of the measurements that it replaces.
	After uint64 `json:"after"`
	// Tried lists the combinations that a trial has now visited.
	Tried []scheduler.Combination `json:"tried,omitempty"`
}

func (c RecordRates) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || c.Profile == nil || s.Measurements[t.Spec.Name].Revision != c.After {
		return false
	}
	if s.Measurements == nil {
		s.Measurements = map[string]Measurements{}
	}
	s.Measurements[t.Spec.Name] = Measurements{*c.Profile, s.Revision}
	if len(s.Measurements) > maxProfiles {
		delete(s.Measurements, slices.MinFunc(slices.Collect(maps.Keys(s.Measurements)), func(a, b string) int {
			return cmp.Compare(s.Measurements[a].Revision, s.Measurements[b].Revision)
		}))
	}
	t.Movement.addTried(c.Tried)
	return true
}
