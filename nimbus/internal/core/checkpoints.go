package core

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/outbox"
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
	r.Reopened = r.Reopened || old.Stage.StopRequested() && r.Epoch > 0 // its spouts were stopped, however far the drain came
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
	if t.flowing() && t.rewinds() && !drained {
		t.Rewinds = t.Rewinds.With(outbox.Rewind{Generation: t.Generation, Epoch: t.Checkpoint.Epoch})
	}
	t.Books = checkpoint.Books{}
}

// unfinished reports whether t has ended with a checkpoint that a start from nothing would not make up for:
// it has halted in order to go on from there, has acknowledged records whose results are only there, or was
// to go on from there and never started.
func (t *Topology) unfinished() bool {
	if t == nil || t.live() || t.Checkpoint.Epoch == 0 || t.Checkpoint.Clean && !t.Checkpoint.Interrupted {
		return false
	}
	acknowledges := slices.ContainsFunc(t.Spec.Components, func(c spec.Component) bool { return c.Source.Commits })
	return t.Failure.Withholding() || acknowledges || t.Started.IsZero()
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
