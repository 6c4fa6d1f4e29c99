package core

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Step names the generation that a command moves on. Any other ignores the command.
type Step struct {
	ID         control.ID `json:"id"`
	Generation uint64     `json:"generation"`
	At         time.Time  `json:"at,omitzero"`
}

// of returns the topology, or nil if it has moved past the step.
func (c Step) of(s *State) *Topology {
	if t := s.Topologies[c.ID]; t.live() && t.Generation == c.Generation {
		return t
	}
	return nil
}

// Hold records why a topology, or one of its workers, cannot be placed.
type Hold struct {
	Step
	Reason string `json:"reason"`
}

func (Hold) kind() string { return "hold" }

func (c Hold) apply(s *State) bool {
	t := c.of(s)
	if t == nil || t.Waiting == c.Reason {
		return false
	}
	t.Waiting, t.Revision = c.Reason, s.Revision
	return true
}

// Assign begins the next generation, if its slots are still free.
type Assign struct {
	Step
	Hosts     []control.Host `json:"hosts"`
	Placement []int          `json:"placement"`
	// Tried is set if it is a round of a trial.
	Tried []scheduler.Pair `json:"tried,omitempty"`
}

func (Assign) kind() string { return "assign" }

func (c Assign) apply(s *State) bool {
	t := c.of(s)
	if t == nil || !t.Stage.allows(assigned) || len(c.Hosts) != t.Spec.Workers || !s.hasRoom(t, c.Hosts...) {
		return false
	}
	t.Generation, t.Workers, t.Placement, t.Waiting = t.Generation+1, nil, c.Placement, ""
	t.Share.Keep, t.Share.Spared = nil, nil
	for _, host := range c.Hosts {
		t.Workers = append(t.Workers, Worker{Host: host, Class: s.Supervisors[host.Name].Class, Crashes: t.Crashes})
	}
	if t.Course.Probe = c.Tried != nil; t.Course.Probe {
		t.Course.Trial.Rounds++
		t.Course.try(c.Tried)
	}
	s.advance(t, assigned)
	s.reviseOrders(t)
	return true
}

// Start lets tuples flow, once all workers are open and no older version is left.
type Start struct{ Step }

func (Start) kind() string { return "start" }

func (c Start) apply(s *State) bool {
	t := c.of(s)
	if t == nil || !t.Stage.allows(started) || s.standsBy(t) {
		return false
	}
	if !t.Stopped.IsZero() {
		t.Gap = max(0, c.At.Sub(t.Stopped))
	}
	t.Started, t.Stopped = cmp.Or(t.Started, c.At), time.Time{}
	t.Fallback, t.Rebalance.Pending, t.Base = nil, t.Wanted != nil, t.Checkpoint.Epoch
	t.Course.Moving, t.Course.Origin, t.Course.OriginSlots = false, scheduler.Placement{}, 0
	s.advance(t, started)
	return true
}

// Turn drains a generation, to make way for the next or for a newer version.
type Turn struct{ Step }

func (Turn) kind() string { return "turn" }

func (c Turn) apply(s *State) bool {
	t := c.of(s)
	if t == nil || !t.Stage.allows(handOverBegun) {
		return false
	}
	t.Stopped = c.At
	s.advance(t, handOverBegun)
	return true
}

// Retire ends a generation, and frees its slots. The topology waits for the next.
type Retire struct {
	Step
	// Stats are the final figures of its workers.
	Stats stats.Snapshot `json:"stats,omitzero"`
	// Cause is set if it was not finished, and Crashes says how long to back off.
	Cause   *control.Failure `json:"cause,omitempty"`
	Crashes int              `json:"crashes,omitempty"`
	// Revert gives up a rebalance. It also applies if that could not be placed.
	Revert bool `json:"revert,omitempty"`
}

func (Retire) kind() string { return "retire" }

func (c Retire) apply(s *State) bool {
	t, e := c.of(s), retired
	if c.Revert {
		e = reverted
	}
	if t == nil || !t.Stage.allows(e) || c.Revert && t.Fallback == nil {
		return false
	}
	if c.Cause != nil && t.active() {
		t.Restarts, t.Setback = t.Restarts+1, c.Cause
	}
	if t.Draining() {
		t.GapCut = c.Cause != nil
	}
	if c.Revert {
		t.Spec, t.Fallback = t.Fallback.Of(t.Spec), nil
		t.Rebalance.Pending, t.Rebalance.Failure = false, c.Cause
	}
	t.closeCheckpoint(c.Cause == nil)
	if t.flowing() && !t.vacant() {
		t.Course.Origin, t.Course.OriginSlots = t.placement(), t.Slots
	}
	t.bank(&c.Stats)
	t.resize()
	t.reshare()
	s.reviseOrders(t)
	t.Workers, t.Placement, t.Crashes, t.Waiting = nil, nil, c.Crashes, ""
	s.advance(t, e)
	return true
}

// bank adds final figures to t's past, without what only describes a running worker.
func (t *Topology) bank(final *stats.Snapshot) {
	t.Past.Add(final)
	t.Past.Warnings = nil
	for i := range t.Past.Components {
		t.Past.Components[i].Stop()
	}
	for i := range t.Past.Applications { // new workers try again
		t.Past.Applications[i].Failure = ""
	}
}

// End ends a topology, and frees its slots. It has failed if Failure is set.
type End struct {
	Step
	// Stats are the final figures of its workers, and Cut says that they did not finish.
	Stats   stats.Snapshot   `json:"stats,omitzero"`
	Cut     bool             `json:"cut,omitempty"`
	Failure *control.Failure `json:"failure,omitempty"`
	// Yield says that it makes way for its successor. In the same step that becomes proven, so
	// that there is no moment at which neither is kept going.
	Yield bool `json:"yield,omitempty"`
}

func (End) kind() string { return "end" }

func (c End) apply(s *State) bool {
	t := c.of(s)
	if t == nil || c.Yield && !s.Topologies[t.Successor].live() {
		return false
	}
	if next := s.Topologies[t.Successor]; c.Yield {
		next.Paused, next.Stopped, next.GapCut = t.Paused, cmp.Or(t.Stopped, c.At), c.Cut
		s.advance(next, tookOver)
		next.inheritPauses(t)
	}
	t.closeCheckpoint(!c.Cut && c.Failure == nil)
	t.Past.Add(&c.Stats)
	t.Failure = c.Failure
	s.advance(t, c.event())
	s.release(t, c.At)
	return true
}

func (c End) event() event {
	switch {
	case c.Failure != nil:
		return failed
	case c.Cut:
		return drainAbandoned
	case c.Yield:
		return yielded
	}
	return finished
}

// Vacate gives up one worker of a generation that runs on. From then on its place belongs to the
// next incarnation, and all that it sends is ignored.
type Vacate struct {
	Cause control.Failure `json:"cause"`
	// Stats are its final figures, and Crashes says how long to back off.
	Stats   stats.Snapshot `json:"stats,omitzero"`
	Crashes int            `json:"crashes,omitempty"`
}

func (Vacate) kind() string { return "vacate" }

func (c Vacate) apply(s *State) bool {
	t, w := s.Topologies[c.Cause.Worker.Submission], s.place(c.Cause.Worker)
	if w == nil || w.Vacant || !t.flowing() {
		return false
	}
	s.revise(w.Host)
	*w = Worker{Host: w.Host, Class: w.Class, Incarnation: w.Incarnation + 1, Vacant: true, Crashes: c.Crashes}
	if !s.joined(w.Host) {
		w.Host = control.Host{}
	}
	t.bank(&c.Stats)
	t.Restarts, t.Setback, t.Revision = t.Restarts+1, &c.Cause, s.Revision
	return true
}

// Launch fills a vacant place, if the slots are its own or still free.
type Launch struct {
	Worker control.WorkerID `json:"worker"`
	Host   control.Host     `json:"host"`
}

func (Launch) kind() string { return "launch" }

func (c Launch) apply(s *State) bool {
	t, w := s.Topologies[c.Worker.Submission], s.place(c.Worker)
	if w == nil || !w.Vacant || !s.joined(c.Host) || c.Host != w.Host && !s.hasRoom(t, c.Host) {
		return false
	}
	w.Host, w.Class, w.Vacant = c.Host, s.Supervisors[c.Host.Name].Class, false
	t.Waiting, t.Revision = "", s.Revision
	s.revise(c.Host)
	return true
}

// Record keeps workers' counts, so that no other leader shows or buries lower ones.
type Record struct {
	Counts []WorkerCount `json:"counts"`
}

// WorkerCount is a count with its worker.
type WorkerCount struct {
	Worker control.WorkerID `json:"worker"`
	Count
}

func (Record) kind() string { return "record" }

func (c Record) apply(s *State) (changed bool) {
	for _, count := range c.Counts {
		if w := s.place(count.Worker); w != nil && count.after(w.Count) {
			w.Count, changed = count.Count, true
		}
	}
	return changed
}
