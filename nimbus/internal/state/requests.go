package state

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// The commands in this file carry out clients' requests.

// Submit adds a topology, if its name is free or it may replace the topology that has the name. Any other
// version that stands by to replace that topology is withdrawn, unless it holds traffic. The submission must be
// valid.
type Submit struct {
	Submission control.Submission `json:"submission"`
	At         time.Time          `json:"at,omitzero"`
	// Rollback says that a rollback has made the submission.
	Rollback bool `json:"rollback,omitempty"`
}

func (c Submit) apply(s *Cluster) bool {
	old := s.Named(c.Submission.Spec.Name)
	if s.Topologies[c.Submission.ID] != nil || old.Live() && (!c.Submission.Replace || s.OtherVersion(old).TakingOver()) {
		return false
	}
	t := &Topology{
		Submission: c.Submission, Graph: control.Fingerprint(&c.Submission.Spec), Version: 1,
		Stage: Submitted, Created: s.Revision, Revision: s.Revision,
	}
	if t.From != nil {
		t.Checkpoint = t.From.Without(t.DropState)
	}
	if t.Spec.Ranked() { // after a rollback, the mappings may differ from those in the program
		t.MappingsRevision = s.Revision
	}
	if old != nil && t.Replace {
		t.Version, t.Rollback = old.Version+1, old.Rollback
		if old.Stage.Established() {
			t.Rollback = new(old.At(old.AskedWidth()))
		}
	}
	if old.Live() {
		Drain{At: c.At}.stop(s, s.OtherVersion(old))
		t.Predecessor, old.Successor = old.ID, t.ID
		if !old.nextHolds() {
			s.dropNext(old)
		}
	} else if old != nil && t.Replace {
		t.Checkpoint = t.inheritedCheckpoint(old)
	}
	if t.Steering.Benchmark {
		t.Movement.Trial = control.Trial{ID: t.ID, Active: true}
	}
	s.Topologies[t.ID] = t
	return true
}

// Drain tells a topology to stop for good. If no tuples flow, it has nothing to finish and ends at once,
// unless it is in the middle of a hand-over.
type Drain struct {
	ID control.ID `json:"id"`
	At time.Time  `json:"at"`
	// Within bounds the drain. A later command can only shorten it.
	Within time.Duration `json:"within_ns,omitempty"`
	// Kill also stops the version that is to replace it, or has just done so.
	Kill bool `json:"kill,omitempty"`
}

func (c Drain) apply(s *Cluster) bool {
	t := s.Topologies[c.ID]
	if t == nil {
		return false
	}
	changed := c.Kill && c.stop(s, s.Topologies[t.Successor])
	return c.stop(s, t) || changed
}

func (c Drain) stop(s *Cluster, t *Topology) bool {
	limit := cmp.Or(c.Within, control.DrainTimeout)
	if !t.Live() || t.Stage.StopRequested() && t.DrainLimit <= limit {
		return false
	}
	t.DrainLimit, t.Revision = limit, s.Revision
	if t.TakingOver() || t.nextHolds() || !t.GapBegan.IsZero() && t.Spec.Checkpoints() && t.Successor == "" {
		s.advance(t, toldMidway)
	} else {
		s.advance(t, toldToStop)
	}
	if t.Stage == Stopping {
		s.dropNext(t)
	}
	if !t.Live() {
		s.release(t, c.At)
	}
	return true
}

// Pause stops a topology's spouts from admitting roots, or lets them admit roots again.
type Pause struct {
	ID     control.ID `json:"id"`
	Paused bool       `json:"paused"`
}

func (c Pause) apply(s *Cluster) bool {
	t := s.Topologies[c.ID]
	if !t.Live() || t.Paused == c.Paused {
		return false
	}
	t.Paused, t.Revision = c.Paused, s.Revision
	return true
}

// PauseApplication is [Pause] for one application of a pool.
type PauseApplication struct {
	ID          control.ID `json:"id"`
	Application string     `json:"application"`
	Paused      bool       `json:"paused"`
}

func (c PauseApplication) apply(s *Cluster) bool {
	t := s.Topologies[c.ID]
	if !t.Live() || slices.Contains(t.PausedApplications, c.Application) == c.Paused {
		return false
	}
	paused := slices.DeleteFunc(slices.Clone(t.PausedApplications), func(name string) bool { return name == c.Application })
	if c.Paused {
		paused = append(paused, c.Application)
	}
	t.PausedApplications, t.Revision = paused, s.Revision
	return true
}

// inheritPauses pauses what was paused in the version before t.
func (t *Topology) inheritPauses(old *Topology) {
	dropped := func(application string) bool { return t.Spec.ApplicationIndex(application) < 0 }
	t.Paused, t.PausedApplications = old.Paused, slices.DeleteFunc(slices.Clone(old.PausedApplications), dropped)
}

// Remap changes the values of one of a topology's priority mappings.
type Remap struct {
	ID     control.ID    `json:"id"`
	Change control.Remap `json:"change"`
}

func (c Remap) apply(s *Cluster) bool {
	t := s.Topologies[c.ID]
	if !t.Live() {
		return false
	}
	changed, err := c.Change.Apply(t.Spec)
	if err != nil || reflect.DeepEqual(changed.Mappings(), t.Spec.Mappings()) {
		return false
	}
	t.Spec, t.MappingsRevision, t.Revision = changed, s.Revision, s.Revision
	return true
}

// Rebalance asks for a new generation with a size. Without a size, the present generation runs on.
type Rebalance struct {
	ID      control.ID       `json:"id"`
	Request control.ID       `json:"request"`
	Size    *control.Size    `json:"size,omitempty"`
	Policy  scheduler.Policy `json:"policy,omitempty"`
	// Workers is how many the topology asks for from now on, or 0 for no change. It matters only if the
	// topology has fewer slots than it asked for.
	Workers int `json:"workers,omitempty"`
}

func (c Rebalance) apply(s *Cluster) bool {
	t := s.Topologies[c.ID]
	if !t.Live() || t.Rebalance.ID == c.Request || t.Rebalance.Pending || !t.fits(c.Size) {
		return false
	}
	t.Rebalance, t.NextSize, t.Revision = control.Rebalance{ID: c.Request, Pending: c.Size != nil}, c.Size, s.Revision
	t.Steering.Policy = cmp.Or(c.Policy, t.Steering.Policy)
	if t.Share.Asked.Workers > 0 {
		t.Share.Asked.Workers = cmp.Or(c.Workers, t.Share.Asked.Workers)
	}
	if !t.Placed() {
		t.takeNextSize()
	}
	return true
}

// fits reports whether a size is nil, or has a parallelism for each of t's components.
func (t *Topology) fits(size *control.Size) bool {
	return size == nil || len(size.Parallelism) == len(t.Spec.Components)
}

// takeNextSize gives t, which has no workers, the size that a rebalance has asked for.
func (t *Topology) takeNextSize() {
	if t.NextSize != nil {
		t.FormerSize = new(control.SizeOf(&t.Spec))
		if t.NextSize.Slots != 0 {
			t.FormerSize.Slots = t.Slots
		}
		t.Submission, t.NextSize = t.Sized(*t.NextSize), nil
	}
}
