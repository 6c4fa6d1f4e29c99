package state

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// The commands in this file are nimbus's own. They take a topology from one generation to the next, and to
// its end.

// Step names the generation that a command is meant for. In any other generation it changes nothing.
type Step struct {
	ID         control.ID `json:"id"`
	Generation uint64     `json:"generation"`
	At         time.Time  `json:"at,omitzero"`
}

// Step returns a step for t's present generation.
func (t *Topology) Step(now time.Time) Step { return Step{t.ID, t.Generation, now} }

// Target returns the submission that the step concerns.
func (c Step) Target() control.ID { return c.ID }

// topology returns the step's topology, or nil if that has ended or is in another generation.
func (c Step) topology(s *Cluster) *Topology {
	if t := s.Topologies[c.ID]; t.Live() && t.Generation == c.Generation {
		return t
	}
	return nil
}

// Wait records why a topology, or one of its workers, cannot be placed.
type Wait struct {
	Step
	Reason string `json:"reason"`
}

func (c Wait) apply(s *Cluster) bool {
	t := c.topology(s)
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
	// Tried is set if the generation is a round of a trial. It lists the combinations that the round measures.
	Tried []scheduler.Combination `json:"tried,omitempty"`
}

func (c Assign) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || !t.Stage.allows(assigned) || len(c.Hosts) != t.Spec.Workers || !s.hasRoom(t, c.Hosts...) {
		return false
	}
	t.enterGeneration(c.generation(s, t.Crashes))
	s.advance(t, assigned)
	s.reviseOrdersFor(t)
	return true
}

// generation returns the workers that c places, each with a count of crashes.
func (c Assign) generation(s *Cluster, crashes int) *NextGeneration {
	next := &NextGeneration{Placement: c.Placement, Tried: c.Tried}
	for _, host := range c.Hosts {
		next.Workers = append(next.Workers, Worker{Host: host, Class: s.Supervisors[host.Name].Class, Crashes: crashes})
	}
	return next
}

// Start lets tuples flow, once all workers are open and no older version is left.
type Start struct {
	Step
	// OpensAhead is as in [Topology].
	OpensAhead bool `json:"opens_ahead,omitempty"`
}

func (c Start) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || !t.Stage.allows(started) || s.IsStandby(t) {
		return false
	}
	if !t.GapBegan.IsZero() {
		t.Gap = max(0, cmp.Or(t.Takeover.Runs, c.At).Sub(t.GapBegan))
	}
	t.OpensAhead, t.Takeover = c.OpensAhead, Takeover{}
	t.Started, t.GapBegan = cmp.Or(t.Started, c.At), time.Time{}
	t.FormerSize, t.Rebalance.Pending, t.BaseEpoch = nil, t.NextSize != nil, t.Checkpoint.Epoch
	t.Movement.Moving, t.Movement.Origin, t.Movement.OriginSlots = false, scheduler.Placement{}, 0
	s.advance(t, started)
	return true
}

// Retire ends a generation, and frees its slots. The next generation takes its place, if that stands by.
// Otherwise the topology waits for one.
type Retire struct {
	Step
	// Stats are the final figures of its workers.
	Stats stats.Snapshot `json:"stats,omitzero"`
	// Cause is set if the generation did not finish. Crashes decides the back-off.
	Cause   *control.Failure `json:"cause,omitempty"`
	Crashes int              `json:"crashes,omitempty"`
	// Revert goes back to the size before a rebalance. It also applies if the new size could not be placed.
	Revert bool `json:"revert,omitempty"`
}

func (c Retire) apply(s *Cluster) bool {
	t, e := c.topology(s), retired
	if c.Revert {
		e = reverted
	}
	if t == nil || !t.Stage.allows(e) || c.Revert && t.FormerSize == nil {
		return false
	}
	if c.Cause != nil && t.Placed() {
		t.Restarts, t.RestartCause = t.Restarts+1, c.Cause
	}
	if t.Draining() {
		t.GapCut = c.Cause != nil
	}
	if c.Revert {
		t.Submission, t.FormerSize = t.Sized(*t.FormerSize), nil
		t.Rebalance.Pending, t.Rebalance.Failure = false, c.Cause
	}
	t.closeCheckpoint(c.Cause == nil)
	t.addPastStats(&c.Stats)
	s.reviseOrdersFor(t)
	next := t.Next
	t.leaveGeneration()
	t.Crashes = c.Crashes
	s.advance(t, e)
	if next != nil {
		t.enterGeneration(next)
		s.advance(t, assigned)
		s.reviseOrdersFor(t)
	}
	return true
}

// addPastStats adds the final figures of workers that will be replaced, without the figures that only
// describe a running worker.
func (t *Topology) addPastStats(final *stats.Snapshot) {
	t.PastStats.Add(final)
	t.PastStats.Warnings = nil
	for i := range t.PastStats.Components {
		t.PastStats.Components[i].Stop()
	}
	for i := range t.PastStats.Applications { // new workers try again
		t.PastStats.Applications[i].Failure = ""
	}
}

// Vacate gives up one worker of a generation that runs on. From then on all that it sends is ignored.
type Vacate struct {
	Cause control.Failure `json:"cause"`
	// Stats are its final figures. Crashes decides the back-off.
	Stats   stats.Snapshot `json:"stats,omitzero"`
	Crashes int            `json:"crashes,omitempty"`
}

func (c Vacate) apply(s *Cluster) bool {
	t, w := s.Topologies[c.Cause.Worker.Submission], s.Worker(c.Cause.Worker)
	if w == nil || w.Vacant || !t.Flowing() {
		return false
	}
	s.reviseOrders(w.Host)
	*w = Worker{Host: w.Host, Class: w.Class, Incarnation: w.Incarnation + 1, Vacant: true, Crashes: c.Crashes}
	if !s.Joined(w.Host) {
		w.Host = control.Host{}
	}
	t.addPastStats(&c.Stats)
	t.Restarts, t.RestartCause, t.Revision = t.Restarts+1, &c.Cause, s.Revision
	return true
}

// Launch starts the replacement of a vacant worker, if the slots are the worker's own or are still free.
type Launch struct {
	Worker control.WorkerID `json:"worker"`
	Host   control.Host     `json:"host"`
}

func (c Launch) apply(s *Cluster) bool {
	t, w := s.Topologies[c.Worker.Submission], s.Worker(c.Worker)
	if w == nil || !w.Vacant || !s.Joined(c.Host) || c.Host != w.Host && !s.hasRoom(t, c.Host) {
		return false
	}
	w.Host, w.Class, w.Vacant = c.Host, s.Supervisors[c.Host.Name].Class, false
	t.Waiting, t.Revision = "", s.Revision
	s.reviseOrders(c.Host)
	return true
}

// End ends a topology, and frees its slots. It has failed if Failure is set.
type End struct {
	Step
	// Stats are the final figures of its workers, and Cut says that they did not finish their drain.
	Stats   stats.Snapshot   `json:"stats,omitzero"`
	Cut     bool             `json:"cut,omitempty"`
	Failure *control.Failure `json:"failure,omitempty"`
	// Cause is why it was cut short.
	Cause *control.Failure `json:"cause,omitempty"`
	// Yield says that it makes way for its successor. The same command establishes the successor, so there
	// is no moment at which a crash would end both versions.
	Yield bool `json:"yield,omitempty"`
}

func (c End) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || c.Yield && !s.Topologies[t.Successor].Live() {
		return false
	}
	if c.Yield {
		next := s.Topologies[t.Successor]
		next.GapBegan, next.GapCut = cmp.Or(t.GapBegan, c.At), c.Cut
		next.inheritPauses(t)
		s.advance(next, tookOver)
	}
	t.closeCheckpoint(!c.Cut && c.Failure == nil)
	t.PastStats.Add(&c.Stats)
	t.Failure = c.Failure
	if t.TakingOver() && c.Failure != nil { // the traffic that it held is lost
		t.Restarts++
	}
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

// release has the workers of t, which has just ended, stopped, and passes its checkpoint to its successor.
func (s *Cluster) release(t *Topology, at time.Time) {
	t.Ended, t.Waiting, t.MakingWay, t.Takeover = at, "", false, Takeover{}
	s.reviseOrdersFor(t)
	s.dropNext(t)
	if next := s.Topologies[t.Successor]; next.Live() { // which stands by no longer
		next.Checkpoint = next.inheritedCheckpoint(t)
		s.reviseOrdersFor(next)
	}
}

// Forget drops a topology that has ended.
type Forget struct {
	ID control.ID `json:"id"`
}

func (c Forget) apply(s *Cluster) bool {
	if t := s.Topologies[c.ID]; t == nil || t.Live() {
		return false
	}
	delete(s.Topologies, c.ID)
	return true
}
