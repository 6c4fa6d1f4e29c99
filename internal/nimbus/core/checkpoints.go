package core

import (
	"time"

	"github.com/gale-stream/gale/internal/checkpoint"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/stats"
)

// Commit makes a checkpoint that all workers have saved the one that the topology goes on from.
type Commit struct {
	Step
	Record checkpoint.Record `json:"record"`
	Books  checkpoint.Books  `json:"books"`
}

func (Commit) kind() string { return "commit" }

func (c Commit) apply(s *State) bool {
	t := c.of(s)
	if !t.flowing() || c.Record.Epoch <= t.Checkpoint.Epoch {
		return false
	}
	t.Checkpoint, t.Books = c.Record, c.Books
	return true
}

// commit returns the command for the latest checkpoint that can commit, if there is one.
func (v *View) commit(t *Topology, now time.Time) []Command {
	if !t.flowing() {
		return nil
	}
	var saves [][]checkpoint.Save
	for i := range t.Workers {
		r := v.report(t.worker(i))
		if r == nil || len(r.Saves) == 0 {
			return nil
		}
		saves = append(saves, r.Saves)
	}
	record, books, ok := checkpoint.Agree(saves, t.Checkpoint.Epoch)
	if !ok {
		return nil
	}
	record.At = now
	return []Command{Commit{Step: Step{t.ID, t.Generation, now}, Record: record, Books: books}}
}

func (t *Topology) rewinds() bool { return t.Spec.Recovery == spec.Rewind }

// inheritance returns what t takes over of the checkpoint of the version before it.
func (t *Topology) inheritance(old *Topology) checkpoint.Record {
	if t.Fresh {
		return checkpoint.Record{}
	}
	r := old.Checkpoint.Without(t.DropState)
	r.Reopened = r.Reopened || old.Drained && r.Epoch > 0 // its spouts were stopped, however far the drain came
	return r
}

// origin returns the checkpoint that a worker of t loads when it opens.
func (s *State) origin(t *Topology) checkpoint.Record {
	if s.standsBy(t) {
		return t.inheritance(s.Topologies[t.Predecessor])
	}
	return t.Checkpoint
}

// closeCheckpoint notes how t's workers have ended. It comes before t leaves its state.
func (t *Topology) closeCheckpoint(drained bool) {
	if t.flowing() {
		t.Checkpoint = t.Checkpoint.Ended(drained)
	}
	t.Books = checkpoint.Books{}
}

// rewind takes the final figures of t's workers back to its checkpoint.
func (t *Topology) rewind(figures *stats.Snapshot) {
	figures.Fit(&t.Spec)
	figures.Ledger, figures.Tally = t.Books.Ledger, t.Books.Tally
	figures.Foreseen = min(figures.Foreseen, figures.Ledger.Expired)
	for i := range figures.Applications {
		a, books := &figures.Applications[i], t.Books.Applications[i]
		a.Ledger, a.Tally = books.Ledger, books.Tally
	}
	for i := range figures.Components {
		figures.Components[i].Misses = t.Books.Misses[uint16(i)]
	}
}

// Checkpoints returns those of all topologies, and the latest epoch of each that may commit more.
func (s *State) Checkpoints() (records []checkpoint.Record, open map[control.ID]uint64) {
	open = map[control.ID]uint64{}
	for _, t := range s.oldestFirst() {
		if records = append(records, t.Checkpoint); t.live() {
			open[t.ID] = t.Checkpoint.Epoch
		}
	}
	return records, open
}
