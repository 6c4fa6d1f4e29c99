package core

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/scheduler"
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

// Join admits a supervisor, in place of any earlier one of its name, or notes that it is leaving.
type Join struct{ Offer }

func (Join) kind() string { return "join" }

func (c Join) apply(s *State) bool {
	if old := s.Supervisors[c.Host.Name]; old != nil && !c.supersedes(old.Offer) {
		return false
	}
	s.Supervisors[c.Host.Name] = &Supervisor{Offer: c.Offer, Revision: s.Revision}
	return true
}

func (o Offer) supersedes(old Offer) bool {
	return o.Host.Boot > old.Host.Boot || o.Host == old.Host && o.Leaving && !old.Leaving
}

// Leave gives up a supervisor that has fallen silent.
type Leave struct {
	Host control.Host `json:"host"`
	At   time.Time    `json:"at,omitzero"`
}

func (Leave) kind() string { return "leave" }

func (c Leave) apply(s *State) bool {
	if !s.joined(c.Host) {
		return false
	}
	if !s.leaving(c.Host) && !c.At.IsZero() {
		s.noteLoss(c.Host.Name, c.At)
	}
	delete(s.Supervisors, c.Host.Name)
	return true
}

// Submit adds a topology, if its name is free or it may replace the one that has it. It ends
// any other version that stands by for that. The submission must be valid.
type Submit struct {
	Submission control.Submission `json:"submission"`
	At         time.Time          `json:"at,omitzero"`
}

func (Submit) kind() string { return "submit" }

func (c Submit) apply(s *State) bool {
	old := s.Named(c.Submission.Spec.Name)
	if s.Topologies[c.Submission.ID] != nil || old.live() && !c.Submission.Replace {
		return false
	}
	t := &Topology{Submission: c.Submission, Graph: control.Fingerprint(&c.Submission.Spec), Version: 1, Created: s.Revision, Revision: s.Revision}
	if t.From != nil {
		t.Checkpoint = t.From.Without(t.DropState)
	}
	if t.Spec.Ranked() { // a rollback's values may not be those of its program
		t.Mapped = s.Revision
	}
	if old != nil && t.Replace {
		t.Version, t.Previous = old.Version+1, old.Previous
		if old.Stage.Established() {
			t.Previous = new(old.At(old.asked()))
		}
	}
	if old.live() {
		Drain{At: c.At}.drain(s, s.partner(old))
		t.Predecessor, old.Successor = old.ID, t.ID
	} else if old != nil && t.Replace {
		t.Checkpoint = t.inheritance(old)
	}
	if t.Steering.Benchmark {
		t.Course.Trial = control.Trial{ID: t.ID, Active: true}
	}
	s.Topologies[t.ID] = t
	return true
}

// Drain stops a topology's spouts for good. One that does not run has nothing to finish, and ends,
// unless it is between two generations.
type Drain struct {
	ID control.ID `json:"id"`
	At time.Time  `json:"at"`
	// Within bounds the drain. A later command can only shorten it.
	Within time.Duration `json:"within_ns,omitempty"`
	// Kill also drains the version that is to take, or has just taken, its place.
	Kill bool `json:"kill,omitempty"`
}

func (Drain) kind() string { return "drain" }

func (c Drain) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if t == nil {
		return false
	}
	changed := c.Kill && c.drain(s, s.Topologies[t.Successor])
	return c.drain(s, t) || changed
}

func (c Drain) drain(s *State, t *Topology) bool {
	within := cmp.Or(c.Within, control.DrainTimeout)
	if !t.live() || t.Stage.StopRequested() && t.Within <= within {
		return false
	}
	t.Within, t.Revision = within, s.Revision
	if !t.Stopped.IsZero() && t.Spec.Checkpoints() && t.Successor == "" {
		s.advance(t, toldMidway)
	} else {
		s.advance(t, toldToStop)
	}
	if !t.live() {
		s.release(t, c.At)
	}
	return true
}

// Pause stops a topology's spouts from admitting roots, or lets them again.
type Pause struct {
	ID     control.ID `json:"id"`
	Paused bool       `json:"paused"`
}

func (Pause) kind() string { return "pause" }

func (c Pause) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if !t.live() || t.Paused == c.Paused {
		return false
	}
	t.Paused, t.Revision = c.Paused, s.Revision
	return true
}

// Rebalance asks for a new generation of a size. Without a size, there is nothing to change.
type Rebalance struct {
	ID      control.ID       `json:"id"`
	Request control.ID       `json:"request"`
	Size    *control.Size    `json:"size,omitempty"`
	Policy  scheduler.Policy `json:"policy,omitempty"`
	// Workers is how many it asks for from now on, or 0 for no change. Only one that is short needs telling.
	Workers int `json:"workers,omitempty"`
}

func (Rebalance) kind() string { return "rebalance" }

func (c Rebalance) apply(s *State) bool {
	t := s.Topologies[c.ID]
	if !t.live() || t.Rebalance.ID == c.Request || t.Rebalance.Pending || !t.fits(c.Size) {
		return false
	}
	t.Rebalance, t.Wanted, t.Revision = control.Rebalance{ID: c.Request, Pending: c.Size != nil}, c.Size, s.Revision
	t.Steering.Policy = cmp.Or(c.Policy, t.Steering.Policy)
	if t.Share.Asked.Workers > 0 {
		t.Share.Asked.Workers = cmp.Or(c.Workers, t.Share.Asked.Workers)
	}
	if !t.active() {
		t.resize()
	}
	return true
}

func (t *Topology) fits(size *control.Size) bool {
	return size == nil || len(size.Parallelism) == len(t.Spec.Components)
}

// resize gives t, which has no workers, the size that is wanted.
func (t *Topology) resize() {
	if t.Wanted != nil {
		t.Fallback = new(control.SizeOf(&t.Spec))
		t.Spec, t.Wanted = t.Wanted.Of(t.Spec), nil
	}
}

// Forget drops a topology that has ended.
type Forget struct {
	ID control.ID `json:"id"`
}

func (Forget) kind() string { return "forget" }

func (c Forget) apply(s *State) bool {
	if t := s.Topologies[c.ID]; t == nil || t.live() {
		return false
	}
	delete(s.Topologies, c.ID)
	return true
}

// release frees the slots of t, which has just ended, and passes its checkpoint on.
func (s *State) release(t *Topology, at time.Time) {
	t.Ended, t.Waiting = at, ""
	s.reviseOrders(t)
	if next := s.Topologies[t.Successor]; next.live() { // which stands by no longer
		next.Checkpoint = next.inheritance(t)
		s.reviseOrders(next)
	}
}

// reviseOrders marks the orders of t's supervisors as changed.
func (s *State) reviseOrders(t *Topology) {
	for i := range t.Workers {
		s.revise(t.Workers[i].Host)
	}
}

func (s *State) revise(h control.Host) {
	if s.joined(h) {
		s.Supervisors[h.Name].Revision = s.Revision
	}
}
