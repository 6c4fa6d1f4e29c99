package engine

import (
	"context"
	"maps"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/spout"
)

// bookmark is a spout task's record of how far it has read.
type bookmark struct {
	// from and how say where the spout resumes, and kept is what the task's next piece holds.
	from spout.Positions
	how  spout.Resumption
	kept map[string]checkpoint.Position
	// read holds the partitions that have moved in this generation, as of the latest settled epoch.
	read map[string]wire.Position
	// before counts the tuples that the task had got past before it started. gone is how many of
	// those came after the checkpoint, and went with a dead worker.
	before, gone uint64
	// Positions do not move in the epochs before heldUntil, since they lost roots that are emitted again.
	heldUntil   uint64
	hadFinished bool
}

func (s *source[T]) restore(_ context.Context, r *checkpoint.Record, all map[string][]checkpoint.Piece) error {
	pieces := all[s.c.Name]
	b := bookmark{
		from: spout.Positions{}, how: s.resumption(all), kept: map[string]checkpoint.Position{}, read: map[string]wire.Position{},
		hadFinished: hadFinished(r, pieces),
	}
	latest := map[string]checkpoint.Position{}
	for i := range pieces {
		for name, at := range pieces[i].Positions {
			if old, ok := latest[name]; !ok || at.Epoch > old.Epoch || at.Epoch == old.Epoch && at.Offset > old.Offset {
				latest[name] = at
			}
		}
		if pieces[i].Task == s.index {
			b.before = pieces[i].Roots
		}
	}
	for i := range pieces {
		for name := range pieces[i].Positions {
			if s.inherits(&pieces[i]) {
				b.kept[name] = latest[name]
			}
		}
	}
	if f := s.w.frontiers.of(s.id); f.Count > b.before {
		b.before, b.gone = f.Count, f.Count-b.before
		if !s.c.Source.AtLeastOnce {
			maps.Copy(b.read, f.Positions)
		}
	}
	for name, at := range b.read {
		latest[name] = checkpoint.Position{Offset: at.Offset, Note: at.Note}
	}
	b.how.Notes = map[string]string{}
	for name, at := range latest {
		if b.from[name] = at.Offset; at.Note != "" {
			b.how.Notes[name] = at.Note
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bookmark = b
	return nil
}

// passed returns the ordinal of the oldest tuple that has been neither admitted nor shed.
func (s *source[T]) passed() uint64 {
	if s.backlog.len() == 0 {
		return s.taken
	}
	a, _ := s.backlog.front()
	return a.first
}

// cut ends the current epoch.
func (s *source[T]) cut(last bool) {
	s.parts.pass(s.passed())
	if s.c.Source.Resumes {
		account := s.accountOf(s.epoch)
		account.positions, account.passed = s.parts.positions(), s.passed()
	}
	interrupted := s.w.handsOver.Load() || s.earlier == wire.Interrupted || s.c.app != nil && s.c.app.failure.Load() != nil
	s.resumes = last && s.w.saver.on && interrupted && s.earlier != wire.Finished && !s.intake.sawEOF()
	m := wire.Marker{Epoch: s.epoch, Last: last, Resumes: s.resumes}
	if s.part.EventTime != nil {
		m.Watermark, m.Horizon = s.parts.endEpoch(s.now)
		s.stats.Watermark = m.Watermark.Advance(s.stats.Watermark)
		if at := s.stats.Watermark; last { // it holds nobody back any more
			m.Watermark = wire.Watermark{Time: wire.Nanos(at), Known: !at.IsZero()}
		}
	}
	s.endEpoch(m, false)
}

// checkpoint hands over the task's share of an epoch that has just been settled.
func (s *source[T]) checkpoint(epoch uint64, last bool, account *epochAccount) {
	s.settled.Add(&account.books)
	for _, name := range account.forgotten {
		delete(s.read, name)
		delete(s.kept, name)
	}
	if epoch >= s.heldUntil {
		maps.Copy(s.read, account.positions)
	}
	s.save(epoch, last, s.resumes, func(sh *share) {
		through := spout.Positions{}
		for name, at := range s.read {
			if old, ok := s.kept[name]; !ok || old.Offset != at.Offset || old.Note != at.Note {
				s.kept[name] = checkpoint.Position{Offset: at.Offset, Note: at.Note, Epoch: epoch}
			}
			through[name] = at.Offset
		}
		sh.piece.Positions, sh.piece.Roots = maps.Clone(s.kept), s.before+account.passed
		sh.books.Add(&checkpoint.Books{Spouts: map[int]checkpoint.Books{int(s.c.id): s.settled}})
		if s.c.Source.Resumes {
			sh.books.Add(s.settled.In(s.w.program.spec.ApplicationIndex(s.c.Application)))
		}
		switch {
		case s.acker == nil:
		case !s.how.CommitsAtEnd || last && !s.resumes:
			s.acker.add(epoch, last, through)
		case last:
			s.acker.add(epoch, last, nil)
		}
	})
}

// rewinds reports whether the task will read again what has not committed, if a worker dies.
func (s *source[T]) rewinds() bool { return s.w.rewinds && s.c.Source.Resumes }

// awaitsCommit reports whether the spout must pause until more epochs have committed.
func (s *source[T]) awaitsCommit() bool {
	return (s.acker != nil || s.rewinds()) && s.w.saver.overdue(s.epoch)
}

func (s *source[T]) committed() {
	if s.wake(); s.acker != nil {
		nudge(s.acker.changed)
	}
}
