package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/spout"
)

// bookmark is a spout task's record of how far it has read, in this run and those before.
type bookmark struct {
	// from and how say where the spout resumes.
	from spout.Positions
	how  spout.Resumption
	// earlierEnd is how an earlier run of the task has ended, if this run is to read nothing for that reason.
	earlierEnd wire.End
	// before counts the records that the task had got past before it started. gone holds
	// those that came after the checkpoint, and are not read again.
	before uint64
	gone   perfguard.Tally
	// replayed is where a [spout.Replayer] begins.
	replayed replay

	// kept is what the task's next piece holds.
	kept map[string]checkpoint.Position
	// read holds the partitions that have moved since the workers started, as of the latest settled epoch.
	read map[string]wire.Position
	// horizon is the latest event time of any tuple, in all runs.
	horizon time.Time
	// resumes is set if a later run goes on from the task's last epoch.
	resumes bool
	// caughtUpIn is an epoch by whose end a task that loads a table had caught up with its source, or 0.
	caughtUpIn uint64
}

func (s *source[T]) Restore(_ context.Context, c *recovery.Checkpoint) error {
	pieces := c.Pieces[s.Component.Name]
	b := bookmark{from: spout.Positions{}, how: resumption(s.Task, c), kept: map[string]checkpoint.Position{}, read: map[string]wire.Position{}}
	if c.Finished(s.Component.Name) {
		b.earlierEnd = wire.Finished
	}
	if c.CaughtUp(s.Component.Name) {
		b.caughtUpIn = c.Epoch
	}
	b.replayed = s.replayedBefore(c)
	latest := checkpoint.LatestPositions(pieces)
	for i := range pieces {
		p := &pieces[i]
		if s.Inherits(p) && p.Horizon.After(b.horizon) {
			b.horizon = p.Horizon
		}
		if p.Task == s.Index {
			b.before = p.Roots
		}
		if s.Inherits(p) {
			b.gone = b.gone.Plus(c.Skipped[recovery.PieceID{Component: p.Component, Task: p.Task}])
			for name := range p.Positions {
				b.kept[name] = latest[name]
			}
		}
	}
	if f := s.Env.Peers.Frontier(s.ID); f.Count > b.before {
		b.before, b.gone = f.Count, b.gone.Plus(recovery.Missing(b.before, f.Count, f.Uncounted))
		if !s.Component.Source.AtLeastOnce {
			maps.Copy(b.read, f.Positions)
		}
	}
	for name, at := range b.read {
		latest[name] = checkpoint.Position{Offset: at.Offset, Note: at.Note}
	}
	for name, at := range latest {
		b.from[name] = at.Offset
		if at.Note != "" {
			b.how.Notes[name] = at.Note
		}
	}
	s.Lock()
	defer s.Unlock()
	s.bookmark = b
	return nil
}

// resumption returns what a spout is told of its start, but for its positions and notes.
//
// A source such as a consumer group remembers a position of its own. Going on from there would leave
// keyed state that starts empty without the records before it, for good. Windows are no reason to refuse,
// since a run that ends emits them all. A run that is told to start over may have given up open windows.
func resumption(t *task.Task, from *recovery.Checkpoint) spout.Resumption {
	downstream, origin := t.Component.Downstream, t.Env.Origin
	inMemory := slices.ContainsFunc(downstream, func(c *graph.Component) bool { return c.Calls.Stateful || c.Calls.Tick > 0 })
	r := spout.Resumption{CommitsAtEnd: inMemory && !t.Env.Saver.Durable, Notes: map[string]string{}}
	own := from.Pieces[t.Component.Name]
	if slices.ContainsFunc(own, func(p checkpoint.Piece) bool { return len(p.Positions) > 0 }) {
		return r
	}
	// Epochs commit while a spout still waits for its source. Such a checkpoint has settled nothing.
	unsettled := len(own) > 0
	var empty, unchosen []string
	for _, c := range downstream {
		if c.Calls.Stateful && (unsettled || len(from.Pieces[c.Name]) == 0) {
			empty = append(empty, c.Name)
			if (c.Calls.Window == "" || c.Calls.Shaped) && !origin.Drops(c.Name) {
				unchosen = append(unchosen, c.Name)
			}
		}
	}
	switch {
	case len(empty) == 0:
	case origin.Drops(t.Component.Name):
		r.StartOver = true
	case len(unchosen) > 0:
		r.Refusal = &recovery.Halt{Text: fmt.Sprintf("the state of %q starts empty, and would lack what has been acknowledged; "+
			"go on from a checkpoint with --state or submit --replace, read it all again with --fresh, or do without it with --drop-state %s",
			unchosen[0], strings.Join(unchosen, " --drop-state "))}
	}
	return r
}

// save hands over the task's snapshot of an epoch that has just been settled.
func (s *source[T]) save(e *ingest.Epoch) {
	b, c := &s.bookmark, s.Component
	for _, name := range e.Forgotten {
		delete(b.read, name)
		delete(b.kept, name)
	}
	maps.Copy(b.read, e.Positions)
	replayed := s.replayedThrough(e)
	s.Save(e.Number, e.Last, b.resumes, func(snapshot *recovery.Snapshot) {
		through := spout.Positions{}
		for name, at := range b.read {
			if old, ok := b.kept[name]; !ok || old.Offset != at.Offset || old.Note != at.Note {
				b.kept[name] = checkpoint.Position{Offset: at.Offset, Note: at.Note, Epoch: e.Number}
			}
			through[name] = at.Offset
		}
		snapshot.Piece.Positions, snapshot.Piece.Roots = maps.Clone(b.kept), b.before+e.Passed
		snapshot.Piece.Horizon, snapshot.Piece.Replayed, snapshot.Piece.Unsent = b.horizon, replayed.emitted, replayed.unsent
		snapshot.Piece.CaughtUp = b.caughtUpIn > 0 && b.caughtUpIn <= e.Number
		snapshot.Books.Add(&checkpoint.Books{Spouts: map[int]checkpoint.Books{int(c.ID): s.accounts.settled}})
		if c.Source.Resumes {
			snapshot.Books.Add(s.accounts.settled.In(c.App))
		}
		switch {
		case s.committer == nil:
		case !b.how.CommitsAtEnd || e.Last && !b.resumes:
			s.committer.add(receipt{epoch: e.Number, last: e.Last, positions: through})
		case e.Last:
			s.committer.add(receipt{epoch: e.Number, last: true})
		}
	})
}

func (s *source[T]) Committed() {
	s.Wake()
	if s.committer != nil {
		s.committer.committed.Raise()
	}
}
