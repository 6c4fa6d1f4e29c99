// Package core is nimbus with the I/O taken out.
//
// [State] is what raft replicates, and only a [Command] changes it. [View] is what the leader has
// heard besides, which a new leader learns again from the next heartbeats. [Admit] and [Decide] turn
// a client's request into a single command. All that follows is derived by [Next] from the state and
// the view, so any leader takes an operation up where another left it. [View.Announce] turns the
// outcome into messages.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O.
package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// State is all that nimbus remembers.
type State struct {
	// Revision counts the commands that changed anything.
	Revision    uint64                   `json:"revision"`
	Supervisors map[string]*Supervisor   `json:"supervisors"`
	Topologies  map[control.ID]*Topology `json:"-"`
	// Knowledge is by a topology's name, and Losses by a supervisor's.
	Knowledge map[string]Knowledge `json:"knowledge,omitempty"`
	Losses    map[string]Losses    `json:"losses,omitempty"`
}

// NewState returns the state of a new cluster.
func NewState() *State {
	return &State{Supervisors: map[string]*Supervisor{}, Topologies: map[control.ID]*Topology{}}
}

// Offer is what a supervisor says of itself.
type Offer struct {
	Host     control.Host `json:"host"`
	Slots    int          `json:"slots"`
	Platform string       `json:"platform,omitempty"`
	Protocol int          `json:"protocol,omitempty"`
	Leaving  bool         `json:"leaving,omitempty"`
	control.Hardware
}

// Supervisor is one that has joined, and is taken to be alive.
type Supervisor struct {
	Offer
	// Revision is the state's when its orders last changed.
	Revision uint64 `json:"revision"`
}

// Topology is a submission and what has become of it.
type Topology struct {
	// Submission has the size and width of the latest generation.
	control.Submission `json:"submission"`

	Graph   string `json:"graph"`
	Version int    `json:"version"`
	// Created and Revision are the state's revisions when it came and when it last changed.
	Created  uint64 `json:"created"`
	Revision uint64 `json:"revision"`

	// Stage is stored as its traits.
	Stage   Stage  `json:"-"`
	Paused  bool   `json:"paused,omitempty"`
	Waiting string `json:"waiting,omitempty"`
	// PausedApplications names those of a pool that are paused alone.
	PausedApplications []string `json:"paused_applications,omitempty"`
	// Mapped is the state's revision when its priority mappings last changed, or 0 if it has none.
	Mapped uint64 `json:"mapped,omitempty"`
	// Within bounds the drain, once it has been told to stop.
	Within time.Duration `json:"within_ns,omitempty"`

	// Generation counts its assignments. Workers are those of the latest, and Placement holds the
	// worker of each task.
	Generation uint64   `json:"generation"`
	Workers    []Worker `json:"workers,omitempty"`
	Placement  []int    `json:"placement,omitempty"`
	Course     Course   `json:"course,omitzero"`
	Share      Share    `json:"share,omitzero"`
	// Crashes is how many in a row led up to the end of the generation before.
	Crashes int `json:"crashes,omitempty"`

	// Checkpoint is the latest that has committed. Base is the epoch of the one that the generation
	// started from, and Books are those of the epochs between the two.
	Checkpoint checkpoint.Record `json:"checkpoint,omitzero"`
	Base       uint64            `json:"base,omitempty"`
	Books      checkpoint.Books  `json:"books,omitzero"`
	// Rewinds is for the readers of its outboxes.
	Rewinds outbox.Rewinds `json:"rewinds,omitzero"`

	// Predecessor and Successor link two versions. While both are live, the newer stands by.
	Predecessor control.ID `json:"predecessor,omitempty"`
	Successor   control.ID `json:"successor,omitempty"`
	// Previous is what a rollback submits.
	Previous *control.Submission `json:"previous,omitempty"`

	// Wanted is the size of the next generation. Fallback is the former size, until one starts.
	Rebalance control.Rebalance `json:"rebalance,omitzero"`
	Wanted    *control.Size     `json:"wanted,omitempty"`
	Fallback  *control.Size     `json:"fallback,omitempty"`

	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Stopped is when its spouts, or its predecessor's, were told to stop, until they run again.
	Stopped time.Time     `json:"stopped,omitzero"`
	Gap     time.Duration `json:"gap_ns,omitempty"`
	// GapCut says that the drain which began the latest gap was cut short.
	GapCut bool `json:"gap_cut,omitempty"`

	// Past sums the final figures of the workers that are gone.
	Past     stats.Snapshot   `json:"past,omitzero"`
	Restarts int              `json:"restarts,omitempty"`
	Setback  *control.Failure `json:"setback,omitempty"`
	Failure  *control.Failure `json:"failure,omitempty"`
}

// Worker is one place in a generation.
type Worker struct {
	// Host holds its slots. It is zero if the supervisor was lost and no other has been found.
	Host        control.Host `json:"host"`
	Class       string       `json:"class,omitempty"`
	Incarnation uint64       `json:"incarnation,omitempty"`
	// Vacant is set from the death of one incarnation until the next is ordered.
	Vacant bool `json:"vacant,omitempty"`
	// Crashes is how many in a row came before this incarnation.
	Crashes int   `json:"crashes,omitempty"`
	Count   Count `json:"count,omitzero"`
}

// Count is the part of a worker's figures that is in the log before a client sees it.
type Count struct {
	Ledger outcome.Ledger  `json:"ledger"`
	Tally  perfguard.Tally `json:"tally"`
	// Applications holds the count of each in a pool.
	Applications []Count `json:"applications,omitempty"`
	// Spouts holds the count of each spout, by its index.
	Spouts map[int]Count `json:"spouts,omitempty"`
}

func countOf(s *stats.Snapshot) Count {
	c := Count{Ledger: s.Ledger, Tally: s.Tally}
	for i := range s.Applications {
		c.Applications = append(c.Applications, Count{Ledger: s.Applications[i].Ledger, Tally: s.Applications[i].Tally})
	}
	for i := range s.Components {
		if r := &s.Components[i].Roots; r.Ledger != (outcome.Ledger{}) || r.Tally != (perfguard.Tally{}) {
			if c.Spouts == nil {
				c.Spouts = map[int]Count{}
			}
			c.Spouts[i] = Count{Ledger: r.Ledger, Tally: r.Tally}
		}
	}
	return c
}

// snapshot returns figures that hold the count alone.
func (c Count) snapshot() *stats.Snapshot {
	s := new(stats.Snapshot)
	c.overwrite(s)
	return s
}

// overwrite puts the count in the place of the figures' own.
func (c Count) overwrite(s *stats.Snapshot) {
	s.Ledger, s.Tally = c.Ledger, c.Tally
	s.Add(&stats.Snapshot{Applications: make([]stats.Application, len(c.Applications))})
	for i, a := range c.Applications {
		s.Applications[i].Ledger, s.Applications[i].Tally = a.Ledger, a.Tally
	}
	for i, spout := range c.Spouts {
		if i >= len(s.Components) {
			s.Add(&stats.Snapshot{Components: make([]stats.Component, i+1)})
		}
		s.Components[i].Roots.Ledger, s.Components[i].Roots.Tally = spout.Ledger, spout.Tally
	}
}

// after compares two counts of one worker.
func (c Count) after(other Count) bool {
	events := func(c Count) uint64 { return c.Ledger.Emitted + c.Ledger.Settled() + c.Tally.Stragglers }
	return events(c) > events(other) || events(c) == events(other) && c.Tally.Shortfall > other.Tally.Shortfall+0.5
}

func (t *Topology) worker(index int) control.WorkerID {
	return control.WorkerID{Submission: t.ID, Generation: t.Generation, Index: index, Incarnation: t.Workers[index].Incarnation}
}

func (t *Topology) incarnations() []uint64 {
	incarnations := make([]uint64, len(t.Workers))
	for i := range t.Workers {
		incarnations[i] = t.Workers[i].Incarnation
	}
	return incarnations
}

// place returns that of w, or nil unless w is its latest incarnation in an active generation.
func (s *State) place(w control.WorkerID) *Worker {
	t := s.Topologies[w.Submission]
	if !t.active() || w.Index < 0 || w.Index >= len(t.Workers) || t.worker(w.Index) != w {
		return nil
	}
	return &t.Workers[w.Index]
}

// standsBy reports whether t waits to take over from an older version.
func (s *State) standsBy(t *Topology) bool { return s.Topologies[t.Predecessor].live() }

// partner returns the other live version of t, or nil.
func (s *State) partner(t *Topology) *Topology {
	for _, id := range []control.ID{t.Predecessor, t.Successor} {
		if other := s.Topologies[id]; other.live() {
			return other
		}
	}
	return nil
}

// Named returns the version of a topology that is in charge, or else the last to end, or nil.
func (s *State) Named(name string) (found *Topology) {
	for _, t := range s.Topologies {
		switch {
		case t.Spec.Name != name || t.live() && s.standsBy(t):
		case t.live():
			return t
		case found == nil || cmp.Or(cmp.Compare(t.Revision, found.Revision), cmp.Compare(found.Created, t.Created)) > 0:
			found = t
		}
	}
	return found
}

// Blobs returns the SHA-256 of each binary and file that a worker or a rollback may need.
func (s *State) Blobs() map[string]bool {
	blobs := map[string]bool{}
	for _, t := range s.Topologies {
		for _, submission := range []*control.Submission{&t.Submission, t.Previous} {
			if submission != nil && PolicyOf(submission).StoresResults {
				for _, blob := range submission.Program.Blobs() {
					blobs[blob] = true
				}
			}
		}
	}
	return blobs
}

func (s *State) joined(h control.Host) bool {
	supervisor := s.Supervisors[h.Name]
	return supervisor != nil && supervisor.Host == h
}

func (s *State) leaving(h control.Host) bool { return s.joined(h) && s.Supervisors[h.Name].Leaving }

// oldestFirst returns the topologies in the order in which they were submitted.
func (s *State) oldestFirst() []*Topology {
	return slices.SortedFunc(maps.Values(s.Topologies), func(a, b *Topology) int { return cmp.Compare(a.Created, b.Created) })
}
