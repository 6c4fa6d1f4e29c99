// Package state is what nimbus replicates with raft: the [Cluster], the commands that change it, and the
// stored form of both.
//
// Only a [Command] changes a cluster, so all nodes that apply the same log hold the same state. Each
// submission is a [Topology]. lifecycle.go lists its stages and all transitions between them.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O.
package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
)

// Cluster is all that nimbus remembers.
type Cluster struct {
	// Revision counts the commands that have changed anything.
	Revision    uint64                 `json:"revision"`
	Supervisors map[string]*Supervisor `json:"supervisors"`
	// Topologies is stored in the form of [snapshot].
	Topologies map[control.ID]*Topology `json:"-"`
	// Measurements is keyed by a topology's name, and Losses by a supervisor's name.
	Measurements map[string]Measurements `json:"knowledge,omitempty"`
	Losses       map[string]Losses       `json:"losses,omitempty"`

	// Only a [Stamped] command changes Timeline and Down. Changed is the time of the latest.
	Timeline history.Timeline `json:"timeline,omitempty"`
	Down     []DownSupervisor `json:"down,omitempty"`
	Changed  time.Time        `json:"changed,omitzero"`
	Nodes    Nodes            `json:"nodes,omitzero"`
}

// New returns the state of a new cluster.
func New() *Cluster {
	return &Cluster{Supervisors: map[string]*Supervisor{}, Topologies: map[control.ID]*Topology{}}
}

// Command is one entry of raft's log. It carries its own times and ids, and checks again that it still
// applies, so it is safe to repeat.
type Command interface {
	// apply changes s, whose Revision has already been raised, or else returns false.
	apply(s *Cluster) bool
}

// Apply carries a command out, and reports whether it changed s. The state keeps what c refers to.
func (s *Cluster) Apply(c Command) bool {
	s.Revision++
	if !c.apply(s) {
		s.Revision--
		return false
	}
	return true
}

// OldestFirst returns the topologies in the order in which they were submitted.
func (s *Cluster) OldestFirst() []*Topology {
	return slices.SortedFunc(maps.Values(s.Topologies), func(a, b *Topology) int { return cmp.Compare(a.Created, b.Created) })
}

// Named returns the current version of a topology, or else the version that ended last, or nil.
func (s *Cluster) Named(name string) (found *Topology) {
	for _, t := range s.Topologies {
		switch {
		case t.Spec.Name != name || t.Live() && s.IsStandby(t):
		case t.Live():
			return t
		case found == nil || cmp.Or(cmp.Compare(t.Revision, found.Revision), cmp.Compare(found.Created, t.Created)) > 0:
			found = t
		}
	}
	return found
}

// NotFound is the error of a request for a topology that the cluster does not have.
type NotFound struct{ error }

// Find returns the topology that a client asks about.
func (s *Cluster) Find(q control.Query) (*Topology, error) {
	if q.ID == "" && q.Run != "" {
		return s.findRun(q.Name, q.Run)
	}
	if q.ID == "" {
		if t := s.Named(q.Name); t != nil {
			return t, nil
		}
		return nil, noTopology(q.Name)
	}
	if t := s.Topologies[q.ID]; t != nil {
		return t, nil
	}
	return nil, NotFound{fmt.Errorf("there is no submission %.80s", q.ID)}
}

// IsStandby reports whether t waits to take over from an older version, or from the generation before.
func (s *Cluster) IsStandby(t *Topology) bool {
	return t.upcoming || s.Topologies[t.Predecessor].Live()
}

// OtherVersion returns the live version that t replaces or is replaced by, or nil.
func (s *Cluster) OtherVersion(t *Topology) *Topology {
	for _, id := range []control.ID{t.Predecessor, t.Successor} {
		if other := s.Topologies[id]; other.Live() {
			return other
		}
	}
	return nil
}

// Steady reports whether t runs with all its workers, and is not being rebalanced, moved or replaced.
func (s *Cluster) Steady(t *Topology) bool {
	return t.Stage == Running && t.NextSize == nil && !t.MakingWay && !t.HasVacancy() && s.OtherVersion(t) == nil
}

// Worker returns the worker with an id. It returns nil if a replacement has taken over, or the generation
// has ended.
func (s *Cluster) Worker(id control.WorkerID) *Worker {
	t := s.Topologies[id.Submission]
	if t.Placed() && t.Next != nil && id.Generation > t.Generation {
		t = t.Upcoming()
	}
	if !t.Placed() || id.Index < 0 || id.Index >= len(t.Workers) || t.WorkerID(id.Index) != id {
		return nil
	}
	return &t.Workers[id.Index]
}

// Blobs returns the SHA-256 of each binary and file that a worker or a rollback may need.
func (s *Cluster) Blobs() map[string]bool {
	blobs := map[string]bool{}
	for _, t := range s.Topologies {
		for _, sub := range []*control.Submission{&t.Submission, t.Rollback} {
			if sub != nil && PolicyOf(sub).UsesStore {
				for _, blob := range sub.Program.Blobs() {
					blobs[blob] = true
				}
			}
		}
	}
	return blobs
}
