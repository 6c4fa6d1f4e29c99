package source

import (
	"maps"
	"slices"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

func (s *source[T]) Begin(start recovery.Start) {
	s.feed.BeginAt(start.Epoch, s.Env.Origin.Base)
	s.roots.StartAt(start.Seq)
	s.accounts = accounts{first: start.Epoch}
	gone := s.bookmark.gone
	if !s.Env.Origin.Replacement() {
		if skipped := gone.Roots; skipped > 0 {
			s.accounts.missRecords(wire.Cause{Outcome: outcome.Lost, Component: s.Component.ID}, start.Epoch, int64(skipped))
			s.blamer.count(trace.Cause{Kind: trace.Dead}, skipped)
		}
		if gone.Uncounted {
			s.accounts.lostUncounted(start.Epoch)
		}
		return
	}
	s.SkipTo(start, false)
	// How the roots that are gone were spread over the epochs is not known, so each epoch counts them all.
	gone.Uncounted = gone.Uncounted || !s.Component.Source.Resumes
	s.reportSettled(wire.Settled{Epoch: start.Epoch - 1, Report: perfguard.Report{Roots: gone}})
	s.Port.TTuples.SkipTo(start.Seq)
	if start.FirstLost { // the sinks may have had that report from the replacement before this one
		s.accounts.of(start.Epoch).books.Tally = gone
	}
}

// cut ends the current epoch, and sends its marker.
func (s *source[T]) cut(last bool) {
	m, b := wire.Marker{Epoch: s.feed.Epoch(), Last: last}, &s.bookmark
	m.Holdup.Sent = min(s.feed.CutAt(), s.Now)
	m.Behind = s.behind(m.Epoch, last)
	if last && s.listener.overran.Load() && !s.Component.Source.Resumes {
		s.accounts.lostUncounted(m.Epoch)
		s.Stats.NoteError(overranText)
	}
	s.feed.Cut(last)
	interrupted := s.Interrupted() || b.earlierEnd == wire.Interrupted
	b.resumes = last && s.Env.Saver.On && interrupted && b.earlierEnd != wire.Finished && !s.intake.Exhausted()
	m.Resumes = b.resumes
	if s.intake.awaits.Load() {
		s.partitions.Wake(s.Now)
	}
	m.Unread = s.Component.Undated && (s.Paused() || s.intake.awaits.Load() || s.partitions.HasUnread())
	if s.part.eventTime != nil {
		m.Watermark, m.Horizon = s.partitions.EndEpoch(s.Now)
		s.Stats.Watermark, b.horizon = m.Watermark.Advance(s.Stats.Watermark), m.Horizon.Advance(b.horizon)
		if at := s.Stats.Watermark; last { // it holds nobody back any more
			m.Watermark = wire.Watermark{Time: wire.Nanos(at), Known: !at.IsZero()}
		}
	}
	s.Port.EndEpoch(m, false)
	s.settleEpochs()
}

// settleEpochs reports and saves every epoch that has been cut, and whose roots all have their outcomes.
func (s *source[T]) settleEpochs() {
	for !s.Halted() {
		e, ok := s.feed.NextSettled()
		if !ok {
			return
		}
		s.reportSettled(wire.Settled{Epoch: e.Number, Last: e.Last, Report: s.accounts.settleOldest(), Alone: s.Env.Saver.On})
		s.save(&e)
	}
}

func (s *source[T]) reportSettled(m wire.Settled) {
	s.accounts.keepReport(m, s.Env.Saver)
	s.tellShadows(m)
}

// tellShadows sends a report to the shadowed sinks. To repeat it is harmless.
func (s *source[T]) tellShadows(report wire.Settled) {
	for _, sink := range s.Component.Shadows {
		for i := range sink.Parallelism {
			m := report
			m.From, m.To = s.ID, sink.Task(i)
			s.Env.Exchange.Tell(m.To, &wire.Control{Settled: &m})
		}
	}
}

func (s *source[T]) PeerReplaced(peer int) {
	g := s.Env.Graph
	s.feed.Postponed(s.Env.Peers.UnreachedEpoch())
	maps.DeleteFunc(s.fullShadows, func(id wire.TaskID, _ struct{}) bool { return g.Placement[id] == peer })
	if cause := s.LostWith(peer); cause.Component != s.Component.ID && s.feed.InFlight() > 0 {
		for i, cohorts := 0, s.roots.Cohorts(); i < len(cohorts); i++ {
			s.giveUpCohort(&cohorts[i], cause)
		}
		s.afterSettling()
	}
	if slices.ContainsFunc(s.Component.Downstream, func(c *graph.Component) bool { return c.KeepsWork() && g.RunsIn(c, peer) }) {
		s.accounts.forfeit(s.Env.Saver.Committed(), s.feed.Epoch())
	}
	s.Port.TTuples.PeerReplaced(peer, s.roots.Next())
	for _, m := range s.accounts.reported.All() {
		s.tellShadows(m)
	}
}
