package engine

import (
	"context"
	"maps"

	"github.com/gale-stream/gale/internal/checkpoint"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/spout"
)

// bookmark is a spout task's record of how far it has read.
type bookmark struct {
	// from is where the spout resumes, and kept what the task's next piece holds.
	from spout.Positions
	kept map[string]checkpoint.Position
	// read holds the partitions that have moved in this generation, as of the latest settled epoch.
	read map[string]int64
	// before counts the tuples that the task had got past before it started. gone is how many of
	// those came after the checkpoint, and went with a dead worker.
	before, gone uint64
	// Positions do not move in the epochs before heldUntil, since they lost roots that are emitted again.
	heldUntil   uint64
	hadFinished bool
}

func (s *source[T]) restore(_ context.Context, r *checkpoint.Record, pieces []checkpoint.Piece) error {
	b := bookmark{from: spout.Positions{}, kept: map[string]checkpoint.Position{}, read: map[string]int64{}, hadFinished: hadFinished(r, pieces)}
	latest := map[string]checkpoint.Position{}
	for i := range pieces {
		for name, at := range pieces[i].Positions {
			if old, ok := latest[name]; !ok || at.Epoch > old.Epoch || at.Epoch == old.Epoch && at.Offset > old.Offset {
				latest[name], b.from[name] = at, at.Offset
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
	if f := s.w.frontiers.of(s.id); f.Roots > b.before {
		b.before, b.gone = f.Roots, f.Roots-b.before
		if !s.c.Source.AtLeastOnce {
			maps.Copy(b.from, f.Positions)
			maps.Copy(b.read, f.Positions)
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
	m := wire.Mark{Epoch: s.epoch, Last: last, Resumes: s.resumes}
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
	if epoch >= s.heldUntil {
		maps.Copy(s.read, account.positions)
	}
	s.save(epoch, last, s.resumes, func(sh *share) {
		for name, offset := range s.read {
			if old, ok := s.kept[name]; !ok || old.Offset != offset {
				s.kept[name] = checkpoint.Position{Offset: offset, Epoch: epoch}
			}
		}
		sh.piece.Positions, sh.piece.Roots = maps.Clone(s.kept), s.before+account.passed
		sh.books.Add(&s.settled)
		if a := s.c.app; a != nil {
			sh.books.Applications = map[int]checkpoint.Books{a.index: {Ledger: s.settled.Ledger, Tally: s.settled.Tally}}
		}
		if s.acker != nil {
			s.acker.add(epoch, last, maps.Clone(s.read))
		}
	})
}

// awaitsCommit reports whether the spout must pause until more epochs have committed.
func (s *source[T]) awaitsCommit() bool {
	return (s.acker != nil || s.w.rewinds) && s.w.saver.overdue(s.epoch)
}

func (s *source[T]) committed() {
	if s.wake(); s.acker != nil {
		nudge(s.acker.changed)
	}
}
