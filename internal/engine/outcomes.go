package engine

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/call"
	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/spout"
)

// The task that holds a tuple at its hard deadline reports that, so that the right component is
// blamed. If no word has come after silence, the tuple is stuck between workers or in a frozen one,
// and its owner gives it up. A spout with a margin waits for half of that at most.
const (
	silence = 250 * time.Millisecond
	noWord  = "the deadline passed with no word from the worker that held the tuple"
)

// accounts is a spout task's record of how its roots ended.
type accounts struct {
	ledger   perfguard.Ledger
	tally    perfguard.Tally
	foreseen uint64
	latency  stats.Recorder
	misses   map[uint16]*perfguard.Ledger // by component
	// epochs holds those that shadowed sinks have not been told of, up to the current one.
	epochs   []epochAccount
	reported wire.Settled // the latest
	// bottleneck is the component that roots have lately spent longest on. Shedding is blamed on it.
	bottleneck uint16
	// oldest is no later than any hard deadline in flight.
	oldest deadline.Instant
}

type epochAccount struct {
	inFlight int
	tally    perfguard.Tally
}

// beginEpoch opens the next epoch. Epochs end by the topology's clock, so all spouts cut together.
func (s *source[T]) beginEpoch() {
	s.epoch++
	s.cutAt = deadline.Instant(s.epoch) * deadline.Instant(s.w.program.spec.Epoch)
	s.epochs = append(s.epochs, epochAccount{})
}

func (s *source[T]) accountOf(epoch uint64) *epochAccount {
	return &s.epochs[len(s.epochs)-1-int(s.epoch-epoch)]
}

func (s *source[T]) acknowledge(a *wire.Acks) {
	for i := range a.Misses {
		m := &a.Misses[i]
		if r := s.roots.find(m.Seq); r != nil {
			r.trail.Merge(m.Trail)
			s.settle(m.Seq, r, &m.Cause)
		}
	}
	for i := range a.Done {
		h := &a.Done[i]
		r := s.roots.find(h.Seq)
		if r == nil {
			continue
		}
		if h.Level < r.level {
			r.level = h.Level
		}
		r.finished = max(r.finished, a.At)
		r.trail.Merge(h.Trail)
		if r.pending ^= h.Share; r.pending != 0 {
			continue
		}
		cause := wire.Cause{Outcome: perfguard.Complete}
		switch {
		case r.finished > r.deadline:
			cause = wire.Cause{Outcome: perfguard.Late, Component: r.trail.Slowest, Error: deadlinePassed}
			if h.Hard {
				cause.Outcome = perfguard.Expired
			}
		case r.level < 1:
			cause.Outcome = perfguard.Partial
		}
		s.settle(h.Seq, r, &cause)
	}
	s.afterSettling()
}

// settle gives a root in flight its outcome.
func (s *source[T]) settle(seq uint64, r *root, cause *wire.Cause) {
	if !cause.Outcome.Finished() {
		r.level, r.finished = 0, s.now
	}
	latency := r.finished.Sub(r.started)
	if cause.Outcome == perfguard.Expired { // giving up early must not flatter the percentiles
		latency = max(latency, r.deadline.Sub(r.started)+s.c.Source.Margin)
	}
	s.window.Ended(r.finished.Sub(r.admitted), time.Duration(r.trail.Queued))
	if r.trail.Slowest != s.c.id && len(s.pausers) == 0 {
		s.bottleneck = r.trail.Slowest
	}
	s.accountOf(r.epoch).inFlight--
	s.account(s.roots.remove(seq), r.epoch, r.level, latency, cause)
}

func (s *source[T]) afterSettling() {
	s.roots.trim()
	s.window.Adjust(s.now)
	s.reportSettled(false)
}

// account counts an outcome, and tells whoever wants to know.
func (s *source[T]) account(v T, epoch uint64, level float64, latency time.Duration, cause *wire.Cause) {
	s.ledger.Record(cause.Outcome)
	s.tally.Record(level)
	s.accountOf(epoch).tally.Record(level)
	s.latency.Record(latency)
	if !cause.Outcome.OnTime() {
		s.blame(cause)
	}
	if s.roots.keepValues {
		s.tell(spout.Root[T]{Value: v, Outcome: cause.Outcome, Level: level, Latency: latency}, cause)
	}
}

func (s *source[T]) blame(cause *wire.Cause) {
	if s.misses == nil {
		s.misses = map[uint16]*perfguard.Ledger{}
	}
	if s.misses[cause.Component] == nil {
		s.misses[cause.Component] = new(perfguard.Ledger)
	}
	s.misses[cause.Component].Record(cause.Outcome)
	if cause.Foreseen {
		s.foreseen++
	}
}

func (s *source[T]) tell(r spout.Root[T], cause *wire.Cause) {
	if !r.Outcome.OnTime() {
		r.Component, r.Error = s.w.components[cause.Component].Name, cause.Error
	}
	if s.observer != nil {
		if err := protect(func() error { s.observer.Observe(r); return nil }); err != nil {
			s.w.fail(err)
		}
	}
	if len(s.missed) > 0 && !r.Outcome.Finished() {
		h := s.rootless(s.epoch)
		s.beginHeirs(&h, s.epoch)
		s.endHeirs(protect(func() error { return s.missed.send(r, call.AnyTask) }))
	}
}

// reportSettled tells the shadowed sinks of every ended epoch whose roots all have their outcomes.
// With last, the current epoch has ended too.
func (s *source[T]) reportSettled(last bool) {
	for len(s.epochs) > 0 && s.epochs[0].inFlight == 0 && (last || len(s.epochs) > 1) {
		s.reported = wire.Settled{Epoch: s.epoch + 1 - uint64(len(s.epochs)), Last: len(s.epochs) == 1, Roots: s.epochs[0].tally}
		s.epochs = s.epochs[1:]
		s.tellShadows()
	}
}

// tellShadows sends the latest report. To repeat it is harmless.
func (s *source[T]) tellShadows() {
	for _, sink := range s.c.shadows {
		for i := range sink.Parallelism {
			m := s.reported
			m.From, m.To = s.id, sink.task(i)
			s.w.tell(m.To, &wire.Control{Settled: &m})
		}
	}
}

// expireSilent gives up the live roots that nobody has reported on, and returns when to look again.
func (s *source[T]) expireSilent() deadline.Instant {
	wait := silence
	if s.c.Source.Margin > 0 {
		wait = min(wait, s.c.Source.Margin/2)
	}
	if s.oldest.Add(wait) >= s.now {
		return s.oldest.Add(wait)
	}
	s.oldest = deadline.Never
	for seq := s.roots.tail; seq < s.roots.head; seq++ {
		switch r := s.roots.find(seq); {
		case r == nil:
		case r.deadline.Add(wait) < s.now:
			r.trail.Queued = float32(s.now.Sub(r.admitted))
			s.settle(seq, r, &wire.Cause{Outcome: perfguard.Expired, Component: s.bottleneck, Error: noWord})
			s.wake()
		default:
			s.oldest = min(s.oldest, r.deadline)
		}
	}
	s.afterSettling()
	return s.oldest.Add(wait)
}

func (s *source[T]) report(into *stats.Snapshot) {
	into.Ledger = into.Ledger.Plus(s.ledger)
	into.Tally = into.Tally.Plus(s.tally)
	into.Foreseen += s.foreseen
	into.Latency = into.Latency.Plus(s.latency.Histogram())
	for id, misses := range s.misses {
		into.Components[id].Misses = into.Components[id].Misses.Plus(*misses)
	}
}
