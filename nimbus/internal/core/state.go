// Package core is nimbus with the I/O taken out.
//
// [State] is what raft replicates, and only a [Command] changes it. [View] is what the leader has
// heard besides, which a new leader learns again from the next heartbeats. [Next] turns the two
// into commands, and [View.Announce] into messages.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O.
package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/stats"
)

// State is all that nimbus remembers.
type State struct {
	// Revision counts the commands that changed anything.
	Revision    uint64                   `json:"revision"`
	Supervisors map[string]*Supervisor   `json:"supervisors"`
	Topologies  map[control.ID]*Topology `json:"topologies"`
}

// NewState returns the state of a new cluster.
func NewState() *State {
	return &State{Supervisors: map[string]*Supervisor{}, Topologies: map[control.ID]*Topology{}}
}

// Supervisor is one that has joined, and is taken to be alive.
type Supervisor struct {
	Host  control.Host `json:"host"`
	Slots int          `json:"slots"`
	// Revision is the state's when its orders last changed.
	Revision uint64 `json:"revision"`
}

// Topology is a submission and what has become of it.
type Topology struct {
	control.Submission `json:"submission"`

	State control.State `json:"state"`
	// Created and Revision are the state's revisions when it came and when it last changed.
	Created  uint64 `json:"created"`
	Revision uint64 `json:"revision"`
	Waiting  string `json:"waiting,omitempty"`
	Drained  bool   `json:"drained,omitempty"`

	// Generation counts its assignments. Hosts holds the supervisor of each worker in the latest,
	// and Placement the worker of each task.
	Generation uint64         `json:"generation"`
	Hosts      []control.Host `json:"hosts,omitempty"`
	Placement  []int          `json:"placement,omitempty"`

	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Stats and Failure are set when it ends.
	Stats   stats.Snapshot   `json:"stats,omitzero"`
	Failure *control.Failure `json:"failure,omitempty"`
}

// active reports whether t has workers, which hold slots.
func (t *Topology) active() bool { return t.State != control.Submitted && !t.State.Ended() }

func (t *Topology) worker(index int) control.WorkerID {
	return control.WorkerID{Submission: t.ID, Generation: t.Generation, Index: index}
}

// expects reports whether w is a worker that should be running now.
func (s *State) expects(w control.WorkerID) bool {
	t := s.Topologies[w.Submission]
	return t != nil && t.active() && w.Generation == t.Generation && w.Index >= 0 && w.Index < len(t.Hosts)
}

func (s *State) joined(h control.Host) bool {
	supervisor := s.Supervisors[h.Name]
	return supervisor != nil && supervisor.Host == h
}

// free returns the slots that no worker has, by supervisor.
func (s *State) free() map[control.Host]int {
	free := make(map[control.Host]int, len(s.Supervisors))
	for _, supervisor := range s.Supervisors {
		free[supervisor.Host] = supervisor.Slots
	}
	for _, t := range s.Topologies {
		for _, h := range t.Hosts {
			if t.active() && s.joined(h) {
				free[h] -= t.Slots
			}
		}
	}
	return free
}

// oldestFirst returns the topologies in the order in which they were submitted.
func (s *State) oldestFirst() []*Topology {
	return slices.SortedFunc(maps.Values(s.Topologies), func(a, b *Topology) int { return cmp.Compare(a.Created, b.Created) })
}

// orders returns what a supervisor is to run.
func (s *State) orders(supervisor *Supervisor) control.Orders {
	orders := control.Orders{Host: supervisor.Host, Revision: supervisor.Revision}
	for _, t := range s.oldestFirst() {
		if i := slices.Index(t.Hosts, supervisor.Host); i >= 0 && t.active() {
			orders.Assignments = append(orders.Assignments, control.Assignment{
				Worker: t.worker(i), Slots: t.Slots, Workers: len(t.Hosts), Placement: t.Placement,
			})
		}
	}
	return orders
}
