package state

import (
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// A hand-over makes before it breaks. The incoming workers are those of a newer version, or the topology's own next
// generation. Either way they stand by while the present workers run:
//
//	they are placed   by Assign, or by Prepare
//	they open, and follow the checkpoints until they have caught up
//	Listen            they take traffic, and hold it
//	Switch            the present workers drain
//	End, or Retire    the present workers have finished
//	Start             the incoming workers have loaded the last checkpoint
//
// If there are no incoming workers, a hand-over begins with Switch, and the next generation is assigned after Retire.

// NextGeneration is a generation that stands by beside the present one.
type NextGeneration struct {
	Workers   []Worker `json:"workers"`
	Placement []int    `json:"placement"`
	// Size is set if it carries out a rebalance. Tried is as in [Assign].
	Size     *control.Size           `json:"size,omitempty"`
	Tried    []scheduler.Combination `json:"tried,omitempty"`
	Takeover Takeover                `json:"takeover,omitzero"`
}

// Takeover is how far workers that stood by have come, until they are started.
type Takeover struct {
	// Listens is when they were told to listen. Holds is set from then on if their spouts take traffic. Nothing
	// but their own failure then keeps them from starting, since that traffic would be lost.
	Listens time.Time `json:"listens,omitzero"`
	Holds   bool      `json:"holds,omitempty"`
	// Runs is when they were told to let tuples flow beside the workers that drain.
	Runs time.Time `json:"runs,omitzero"`
}

// Upcoming returns a copy of t as it will be once its present generation has been retired. If the next generation
// stands by, the copy has those workers. It is only to be read.
func (t *Topology) Upcoming() *Topology {
	next := *t
	next.leaveGeneration()
	next.upcoming, next.Crashes, next.Stage = true, 0, Pending
	if t.Next != nil {
		next.enterGeneration(t.Next)
		next.Stage = Starting
	}
	return &next
}

// Incoming returns the newer version or the next generation that is to take over from t, or nil.
func (s *Cluster) Incoming(t *Topology) *Topology {
	if t.Next != nil {
		return t.Upcoming()
	}
	if next := s.Topologies[t.Successor]; next.Live() {
		return next
	}
	return nil
}

// Generations yields each of the topologies that has workers, followed by its next generation if that stands by.
func Generations(topologies []*Topology) func(yield func(*Topology) bool) {
	return func(yield func(*Topology) bool) {
		for _, t := range topologies {
			if t.Placed() && !yield(t) || t.Next != nil && !yield(t.Upcoming()) {
				return
			}
		}
	}
}

// takeover returns the record of t's incoming workers, or nil if there are none.
func (s *Cluster) takeover(t *Topology) *Takeover {
	if t.Next != nil {
		return &t.Next.Takeover
	}
	if next := s.Topologies[t.Successor]; next.Placed() {
		return &next.Takeover
	}
	return nil
}

// reviseHandOver notes that the directives of t's present and incoming workers have changed.
func (s *Cluster) reviseHandOver(t *Topology) {
	t.Revision = s.Revision
	if next := s.Topologies[t.Successor]; next.Live() {
		next.Revision = s.Revision
	}
}

// TakingOver reports whether t is not nil, and is a version that holds traffic while it stands by.
func (t *Topology) TakingOver() bool { return t != nil && t.Takeover.Holds }

// nextHolds reports whether t's next generation holds traffic.
func (t *Topology) nextHolds() bool { return t.Next != nil && t.Next.Takeover.Holds }

// HandOver tells a generation to make way for the next. Unless that can be opened ahead, this is a [Switch].
type HandOver struct{ Step }

func (c HandOver) apply(s *Cluster) bool {
	t := c.topology(s)
	switch {
	case t == nil || !t.Stage.allows(handOverBegun) || t.MakingWay:
		return false
	case !t.OpensAhead:
		return Switch{Step: c.Step}.apply(s)
	}
	t.MakingWay, t.Revision = true, s.Revision
	return true
}

// Prepare places the next generation beside the present one, if its slots are the present one's or are still free.
type Prepare struct {
	Assign
	// Discarded is the topology's count, which tells one try from the next.
	Discarded uint64 `json:"discarded,omitempty"`
}

func (c Prepare) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || t.Stage != Running || !t.MakingWay || s.Incoming(t) != nil || t.Discarded != c.Discarded {
		return false
	}
	if next := t.Upcoming(); len(c.Hosts) != next.Spec.Workers || !s.hasRoom(next, c.Hosts...) {
		return false
	}
	t.Next, t.Revision = c.generation(s, 0), s.Revision
	t.Next.Size = t.NextSize
	s.reviseOrdersFor(t.Upcoming())
	return true
}

// Listen tells the incoming workers to take traffic. Holds is as in [Takeover].
type Listen struct {
	Step
	Holds bool `json:"holds,omitempty"`
}

func (c Listen) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || c.At.IsZero() {
		return false
	}
	takeover := s.takeover(t)
	if takeover == nil || !takeover.Listens.IsZero() {
		return false
	}
	takeover.Listens, takeover.Holds = c.At, c.Holds
	s.reviseHandOver(t)
	return true
}

// Switch drains a generation that is to make way. With Overlap, the incoming workers run without waiting for that.
type Switch struct {
	Step
	Overlap bool `json:"overlap,omitempty"`
}

func (c Switch) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || !t.Stage.allows(handOverBegun) {
		return false
	}
	t.GapBegan = c.At
	if takeover := s.takeover(t); takeover != nil && takeover.Holds {
		t.GapBegan = takeover.Listens
		if c.Overlap {
			takeover.Runs = c.At
			s.reviseHandOver(t)
		}
	}
	s.advance(t, handOverBegun)
	return true
}

// Discard gives up the next generation, and leaves the present one as it is.
type Discard struct {
	Step
	// Discarded is as in [Prepare].
	Discarded uint64 `json:"discarded,omitempty"`
	// Cause says why, if a worker has died or there is no room. Stats are the final figures of workers that took traffic.
	Cause *control.Failure `json:"cause,omitempty"`
	Stats stats.Snapshot   `json:"stats,omitzero"`
	// Abandon also gives up the rebalance or the move. Without it, the next generation is placed again.
	Abandon bool `json:"abandon,omitempty"`
}

func (c Discard) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || !t.MakingWay || t.Discarded != c.Discarded || t.Next == nil && !c.Abandon {
		return false
	}
	if t.Next != nil && c.Cause != nil {
		t.Restarts, t.RestartCause = t.Restarts+1, c.Cause
		t.Movement.Restarts++ // the workers that are to drain have not been set back
	}
	if t.nextHolds() {
		t.addPastStats(&c.Stats)
	}
	if c.Abandon {
		t.abandonHandOver(c.Cause)
	}
	s.dropNext(t)
	t.Revision = s.Revision
	return true
}

// abandonHandOver takes back what t's next generation was to change.
func (t *Topology) abandonHandOver(cause *control.Failure) {
	if t.NextSize != nil && (t.Next == nil || t.Next.Size != nil) {
		t.NextSize, t.Rebalance.Pending, t.Rebalance.Failure = nil, false, cause
	}
	m := &t.Movement
	if t.Next != nil && t.Next.Tried != nil {
		m.Trial.Rounds++
		m.addTried(t.Next.Tried)
	}
	t.MakingWay, m.Moving, m.TrialRound = false, false, m.TrialRound && m.Trial.Active
	t.Share = Share{Asked: t.Share.Asked}
}

// dropNext has the workers of t's next generation stopped, if there are any. Its number is never used again.
func (s *Cluster) dropNext(t *Topology) {
	if t.Next != nil {
		s.reviseOrdersFor(t.Upcoming())
		t.Next, t.Discarded = nil, t.Discarded+1
	}
}

// leaveGeneration takes t's workers from it, and gives it the size and the width of its next generation.
func (t *Topology) leaveGeneration() {
	if t.Flowing() && !t.HasVacancy() {
		t.Movement.Origin, t.Movement.OriginSlots = t.CurrentPlacement(), t.Slots
	}
	switch {
	case t.Next == nil:
		t.takeNextSize()
	case t.Next.Size != nil: // a rebalance that came after it was placed has to wait for the generation after
		t.NextSize = t.Next.Size
		t.takeNextSize()
	}
	t.takeNextWidth()
	t.Workers, t.Placement, t.Next = nil, nil, nil
	t.Waiting, t.MakingWay, t.Takeover = "", false, Takeover{}
}

// enterGeneration gives t, which has no workers, those of its next generation.
func (t *Topology) enterGeneration(next *NextGeneration) {
	t.Generation, t.Discarded = t.Generation+t.Discarded+1, 0
	t.Workers, t.Placement, t.Takeover, t.Waiting = next.Workers, next.Placement, next.Takeover, ""
	t.Share.Keep, t.Share.MemoryLeft = nil, nil
	t.Movement.TrialRound = next.Tried != nil
	if t.Movement.TrialRound {
		t.Movement.Trial.Rounds++
		t.Movement.addTried(next.Tried)
	}
}
