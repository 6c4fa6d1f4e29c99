package core

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/stats"
)

// Command is one entry of raft's log. It carries its own times and ids, and checks again that it
// still applies, so it is safe to repeat.
type Command interface {
	// kind names the command in the log, for ever.
	kind() string
	// apply changes s, whose Revision is already that of the change, or returns false.
	apply(s *State) bool
}

// Apply reports whether c changed s. The state keeps what c refers to.
func (s *State) Apply(c Command) bool {
	s.Revision++
	if !c.apply(s) {
		s.Revision--
		return false
	}
	return true
}

// Join admits a supervisor, in place of any earlier one of its name.
type Join struct {
	Host  control.Host `json:"host"`
	Slots int          `json:"slots"`
}

func (Join) kind() string { return "join" }

func (c Join) apply(s *State) bool {
	if old := s.Supervisors[c.Host.Name]; old != nil && old.Host.Boot >= c.Host.Boot {
		return false
	}
	s.Supervisors[c.Host.Name] = &Supervisor{Host: c.Host, Slots: c.Slots, Revision: s.Revision}
	return true
}

// Leave gives up a supervisor that has fallen silent.
type Leave struct {
	Host control.Host `json:"host"`
}

func (Leave) kind() string { return "leave" }

func (c Leave) apply(s *State) bool {
	if !s.joined(c.Host) {
		return false
	}
	delete(s.Supervisors, c.Host.Name)
	return true
}

// Submit adds a topology. The submission must be valid.
type Submit struct {
	Submission control.Submission `json:"submission"`
}

func (Submit) kind() string { return "submit" }

func (c Submit) apply(s *State) bool {
	if s.Topologies[c.Submission.ID] != nil {
		return false
	}
	s.Topologies[c.Submission.ID] = &Topology{
		Submission: c.Submission, State: control.Submitted, Created: s.Revision, Revision: s.Revision,
	}
	return true
}

// Hold records why a topology cannot be placed.
type Hold struct {
	ID     control.ID `json:"id"`
	Reason string     `json:"reason"`
}

func (Hold) kind() string { return "hold" }

func (c Hold) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if t == nil || t.State != control.Submitted || t.Waiting == c.Reason {
		return false
	}
	t.Waiting, t.Revision = c.Reason, s.Revision
	return true
}

// Assign commits a placement, if its slots are still free.
type Assign struct {
	ID         control.ID     `json:"id"`
	Generation uint64         `json:"generation"`
	Hosts      []control.Host `json:"hosts"`
	Placement  []int          `json:"placement"`
}

func (Assign) kind() string { return "assign" }

func (c Assign) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if t == nil || t.State != control.Submitted || c.Generation != t.Generation+1 {
		return false
	}
	free := s.free()
	if slices.ContainsFunc(c.Hosts, func(h control.Host) bool { return free[h] < t.Slots }) {
		return false
	}
	t.Generation, t.Hosts, t.Placement, t.Waiting = c.Generation, c.Hosts, c.Placement, ""
	s.enter(t, control.Starting)
	s.reviseOrders(t)
	return true
}

// Start lets tuples flow, once all workers are open.
type Start struct {
	ID         control.ID `json:"id"`
	Generation uint64     `json:"generation"`
	At         time.Time  `json:"at"`
}

func (Start) kind() string { return "start" }

func (c Start) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if t == nil || t.State != control.Starting || c.Generation != t.Generation {
		return false
	}
	t.Started = c.At
	s.enter(t, control.Running)
	return true
}

// Drain stops a topology's spouts. One that has not started has nothing to finish, and ends.
type Drain struct {
	ID control.ID `json:"id"`
	At time.Time  `json:"at"`
}

func (Drain) kind() string { return "drain" }

func (c Drain) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if t == nil || t.Drained || t.State.Ended() {
		return false
	}
	t.Drained = true
	if t.State == control.Running {
		s.enter(t, control.Draining)
	} else {
		s.end(t, control.Finished, c.At)
	}
	return true
}

// End records a topology's last figures, and frees its slots. It has failed if Failure is set.
type End struct {
	ID         control.ID       `json:"id"`
	Generation uint64           `json:"generation"`
	At         time.Time        `json:"at"`
	Stats      stats.Snapshot   `json:"stats"`
	Failure    *control.Failure `json:"failure,omitempty"`
}

func (End) kind() string { return "end" }

func (c End) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if t == nil || !t.active() || c.Generation != t.Generation {
		return false
	}
	t.Stats, t.Failure = c.Stats, c.Failure
	if c.Failure != nil {
		s.end(t, control.Failed, c.At)
	} else {
		s.end(t, control.Finished, c.At)
	}
	return true
}

func (s *State) enter(t *Topology, state control.State) { t.State, t.Revision = state, s.Revision }

func (s *State) end(t *Topology, state control.State, at time.Time) {
	t.Ended, t.Waiting = at, ""
	s.enter(t, state)
	s.reviseOrders(t)
}

// reviseOrders marks the orders of t's supervisors as changed.
func (s *State) reviseOrders(t *Topology) {
	for _, h := range t.Hosts {
		if s.joined(h) {
			s.Supervisors[h.Name].Revision = s.Revision
		}
	}
}
