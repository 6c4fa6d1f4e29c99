package state

import (
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/outbox"
)

// Commit makes a checkpoint that all workers have saved the one that a restart goes on from.
type Commit struct {
	Step
	Record checkpoint.Record `json:"record"`
	Books  checkpoint.Books  `json:"books"`
}

func (c Commit) apply(s *Cluster) bool {
	t := c.topology(s)
	if !t.Flowing() || c.Record.Epoch <= t.Checkpoint.Epoch {
		return false
	}
	t.Checkpoint, t.Books = c.Record, c.Books
	return true
}

// inheritedCheckpoint returns what t takes over of the checkpoint of the version before it.
func (t *Topology) inheritedCheckpoint(old *Topology) checkpoint.Record {
	if t.Fresh {
		return checkpoint.Record{}
	}
	r := old.Checkpoint.Without(t.DropState)
	r.Reopened = r.Reopened || old.Stage.StopRequested() && r.Epoch > 0 // its spouts were stopped, however far the drain came
	return r
}

// CheckpointToLoad returns the checkpoint that a worker of t loads when it opens.
func (s *Cluster) CheckpointToLoad(t *Topology) checkpoint.Record {
	if s.IsStandby(t) && !t.upcoming {
		return t.inheritedCheckpoint(s.Topologies[t.Predecessor])
	}
	return t.Checkpoint
}

// closeCheckpoint notes whether t's workers have drained or died. It must come before t leaves its stage.
func (t *Topology) closeCheckpoint(drained bool) {
	if t.Flowing() {
		t.Checkpoint = t.Checkpoint.Ended(drained)
		if t.Spec.Recovery == spec.Rewind && !drained {
			t.Rewinds = t.Rewinds.With(outbox.Rewind{Generation: t.Generation, Epoch: t.Checkpoint.Epoch})
		}
	}
	t.Books = checkpoint.Books{}
}

// Unfinished reports whether t has ended with a checkpoint that a fresh start would not make up for. That
// is so if it halted in order to go on from the checkpoint, has acknowledged records whose results are only
// in the checkpoint, or inherited the checkpoint and never started.
func (t *Topology) Unfinished() bool {
	if t == nil || t.Live() || t.Checkpoint.Epoch == 0 || t.Checkpoint.Clean && !t.Checkpoint.Interrupted {
		return false
	}
	acknowledges := slices.ContainsFunc(t.Spec.Components, func(c spec.Component) bool { return c.Source.Commits })
	return t.Failure.Withholding() || acknowledges || t.Started.IsZero()
}

// Checkpoints returns the checkpoint of each topology, and the latest committed epoch of each topology that
// may commit more.
func (s *Cluster) Checkpoints() (records []checkpoint.Record, open map[control.ID]uint64) {
	open = map[control.ID]uint64{}
	for _, t := range s.OldestFirst() {
		records = append(records, t.Checkpoint)
		if t.Live() {
			open[t.ID] = t.Checkpoint.Epoch
		}
	}
	return records, open
}
