package engine

import (
	"errors"
	"math"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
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

// maxMissed is how many missed roots may be unread at one task. A waiting spout stops long before.
const maxMissed = 1 << 17

var errMissedFull = errors.New("missed roots were dropped, because what reads them is too slow")

// accounts is a spout task's record of how its roots ended.
type accounts struct {
	// total is of all roots that have ended, and settled of those in settled epochs.
	total, settled    checkpoint.Books
	emitted, foreseen uint64
	latency           stats.Recorder
	// epochs holds those that shadowed sinks have not been told of, up to the current one.
	epochs []epochAccount
	// reported holds the reports since the latest commit, and at least the last, for a dead sink's successor.
	reported fifo[wire.Settled]
	// bottleneck is the component that roots have lately spent longest on. Shedding is blamed on it.
	bottleneck uint16
	// oldest is no later than any hard deadline in flight.
	oldest deadline.Instant
}

type epochAccount struct {
	inFlight int
	books    checkpoint.Books
	// positions and passed say how far a spout that resumes had come when the epoch was cut.
	positions map[string]wire.Position
	passed    uint64
	// forgotten holds the partitions that have gone in the epoch.
	forgotten []string
	// gap is the part of the books' tally that counts only against aggregates.
	gap perfguard.Tally
	// reach is the ordinal after the last of its roots that left the backlog out of turn.
	reach uint64
}

// report returns what shadowed sinks are told of the epoch.
func (a *epochAccount) report() perfguard.Report {
	all := a.books.Tally
	all.Roots, all.Shortfall = all.Roots-a.gap.Roots, all.Shortfall-a.gap.Shortfall
	all.Uncounted = all.Uncounted && !a.gap.Uncounted
	return perfguard.Report{Roots: all, Gap: a.gap}
}

// beginEpoch opens the next epoch. Epochs end by the topology's clock, so all spouts cut together.
func (s *source[T]) beginEpoch() {
	s.epoch++
	s.cutAt = deadline.Instant(s.epoch-s.w.base) * deadline.Instant(s.w.program.spec.Epoch)
	var account epochAccount
	if len(s.early) > 0 {
		account, s.early = s.early[0], s.early[1:]
	}
	s.epochs = append(s.epochs, account)
}

func (s *source[T]) accountOf(epoch uint64) *epochAccount {
	if epoch > s.epoch {
		return &s.early[epoch-s.epoch-1]
	}
	return &s.epochs[len(s.epochs)-1-int(s.epoch-epoch)]
}

// verdict is how some roots ended.
type verdict struct {
	wire.Cause
	level    float64
	latency  time.Duration
	priority uint32
	// trace is set if one is kept of the first of them.
	trace *trace.Trace
}

func (s *source[T]) acknowledge(a *wire.Acks) {
	for i := range a.Misses {
		if m := &a.Misses[i]; s.roots.cohort(m.Seq) != nil {
			s.giveUp(s.roots.cohort(m.Seq), m.Seq, m.Cause, m.Trail)
		}
	}
	for r := range a.Done.Runs() {
		for terms, tickets := a.Done.NthRun(r); len(tickets) > 0; {
			tickets = s.takeShares(terms, tickets, a.At)
		}
	}
	s.afterSettling()
}

// takeShares takes back the shares of the first tickets that are of one cohort, and returns the rest.
func (s *source[T]) takeShares(terms *wire.Terms, tickets []wire.Ticket, at deadline.Instant) []wire.Ticket {
	c := s.roots.cohort(tickets[0].Seq)
	if c == nil {
		return tickets[1:]
	}
	c.finished, c.path = max(c.finished, at), trace.Later(c.path, terms.Path)
	whole := 0 // the roots that finish at level 1, and that nobody is told of one by one
	if terms.Level == 1 && !c.uneven && !s.roots.keepValues {
		whole, tickets = s.roots.takeWhole(c, tickets)
	}
	for ; len(tickets) > 0 && tickets[0].Seq-c.first < c.end-c.first; tickets = tickets[1:] {
		switch level, done := s.roots.take(c, tickets[0], terms.Level); {
		case !done:
		case level == 1 && !s.roots.keepValues:
			whole++
		default:
			v := s.settle(c, 1, finished(c, terms, level), terms.Trail)
			s.tell(s.roots.takeValue(tickets[0].Seq), &v)
		}
	}
	if whole > 0 {
		s.settle(c, whole, finished(c, terms, 1), terms.Trail)
	}
	return tickets
}

// finished judges a root whose last tuple has ended, with the given terms.
func finished(c *cohort, last *wire.Terms, level float64) verdict {
	v := verdict{level: level}
	switch {
	case c.finished > c.deadline && last.Hard:
		v = verdict{Cause: wire.Cause{Outcome: outcome.Expired, Component: last.Slowest, Error: deadlinePassed}}
	case c.finished > c.deadline:
		v.Cause = wire.Cause{Outcome: outcome.Late, Component: last.Slowest, Error: deadlinePassed}
	case level < 1:
		v.Outcome = outcome.Partial
	}
	return v
}

// giveUp ends a root that will not be finished, unless it has its outcome already.
func (s *source[T]) giveUp(c *cohort, seq uint64, cause wire.Cause, trail wire.Trail) {
	if s.roots.abandon(seq) {
		if s.haltsFor(cause) {
			s.haltBeforeLoss(s.nameRecord(c.origin+seq), cause)
		}
		v, value := s.settle(c, 1, verdict{Cause: cause}, trail), s.roots.takeValue(seq)
		if s.tell(value, &v); s.c.Source.AtLeastOnce && cause.Outcome == outcome.Lost && cause.Error == workerDied {
			s.repeats.push(repeat[T]{value: value, id: c.origin + seq, priority: c.priority})
			s.heldUntil = math.MaxUint64
		}
	}
}

func (s *source[T]) giveUpAll(c *cohort, cause wire.Cause) {
	trail := wire.Trail{Queued: float32(s.now.Sub(c.admitted)), Slowest: cause.Component}
	for seq := c.first; seq < c.end && c.inFlight > 0; seq++ {
		s.giveUp(c, seq, cause, trail)
	}
}

// settle gives n roots of a cohort their outcome, and returns the verdict with their latency.
func (s *source[T]) settle(c *cohort, n int, v verdict, trail wire.Trail) verdict {
	end := c.finished
	if !v.Outcome.Finished() {
		end = s.now
	}
	v.latency, v.priority = end.Sub(c.started), c.priority
	if v.Outcome == outcome.Expired {
		promised := c.deadline.Add(s.c.Source.Margin)
		v.latency = max(v.latency, promised.Sub(c.started)) // giving up early must not flatter the percentiles
		if s.c.Source.Margin > 0 && s.now < promised && !v.Foreseen {
			v.Foreseen, v.Error = true, "only the margin was left"
		}
	}
	s.window.Ended(n, end.Sub(c.admitted), time.Duration(trail.Queued))
	if trail.Slowest != s.c.id && len(s.pausers) == 0 {
		s.bottleneck = trail.Slowest
	}
	c.inFlight -= n
	s.roots.inFlight -= n
	s.byBand[band(c.priority)] -= n
	s.accountOf(c.epoch).inFlight -= n
	s.account(&v, c.epoch, n)
	s.traceRoot(c, &v, trail.Path)
	return v
}

func (s *source[T]) afterSettling() {
	s.roots.trim()
	s.window.Adjust(s.now)
	s.reportSettled(false)
}

// count enters the outcome of some roots in the books.
func (s *source[T]) count(v *verdict, epoch, roots uint64) {
	s.w.activity.note()
	s.total.Enter(v.Outcome, v.level, v.Component, roots)
	s.accountOf(epoch).books.Enter(v.Outcome, v.level, v.Component, roots)
}

// account counts n outcomes, with their latency.
func (s *source[T]) account(v *verdict, epoch uint64, n int) {
	roots := uint64(n)
	s.count(v, epoch, roots)
	s.latency.Record(v.latency, roots)
	if v.Foreseen {
		s.foreseen += roots
	}
}

// tell passes a root's outcome to the spout's observer and to its stream of missed roots.
func (s *source[T]) tell(value T, v *verdict) {
	s.show(value, v)
	r := spout.Root[T]{Value: value, Outcome: v.Outcome, Level: v.level, Latency: v.latency, Priority: int(v.priority)}
	if !r.Outcome.OnTime() {
		r.Component, r.Error = s.w.components[v.Component].Name, v.Error
	}
	if s.observer != nil {
		s.observer.tell(r)
	}
	if len(s.missed.out) > 0 && !r.Outcome.Finished() {
		if h := s.rootless(s.epoch); s.missed.congested(int64(maxMissed-s.missed.waiting), false) {
			s.fail(&h, s.epoch, errMissedFull)
		} else {
			h.Priority = v.priority
			s.missed.passOne(&h, s.epoch, r)
		}
	}
}

// reportSettled tells the shadowed sinks of every ended epoch whose roots all have their outcomes.
// With last, the current epoch has ended too.
func (s *source[T]) reportSettled(last bool) {
	for !s.halted && len(s.epochs) > 0 && s.epochs[0].inFlight == 0 && (last || len(s.epochs) > 1) {
		m := wire.Settled{Epoch: s.epoch + 1 - uint64(len(s.epochs)), Last: len(s.epochs) == 1, Report: s.epochs[0].report(), Alone: s.w.saver.on}
		s.announceSettled(m)
		s.checkpoint(m.Epoch, m.Last, &s.epochs[0])
		s.epochs = s.epochs[1:]
	}
}

// maxReported bounds the reports that are kept while nothing commits.
const maxReported = 4096

func (s *source[T]) announceSettled(m wire.Settled) {
	for s.reported.len() > 0 && (!s.w.saver.on || s.reported.all()[0].Epoch <= s.w.saver.committed.Load()) {
		s.reported.drop(1)
	}
	if s.reported.len() == maxReported {
		s.reported.drop(1)
		oldest := &s.reported.all()[0]
		oldest.Alone, oldest.Roots.Uncounted = false, true
	}
	s.reported.push(m)
	s.tellShadows(m)
}

// tellShadows sends a report. To repeat it is harmless.
func (s *source[T]) tellShadows(report wire.Settled) {
	for _, sink := range s.c.shadows {
		for i := range sink.Parallelism {
			m := report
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
	for i := range s.roots.cohorts.len() {
		switch c := &s.roots.cohorts.all()[i]; {
		case c.inFlight == 0:
		case c.deadline.Add(wait) < s.now:
			s.giveUpAll(c, wire.Cause{Outcome: outcome.Expired, Component: s.bottleneck, Error: noWord})
			s.wake()
		default:
			s.oldest = min(s.oldest, c.deadline)
		}
	}
	s.afterSettling()
	return s.oldest.Add(wait)
}

func (s *source[T]) report(into *stats.Snapshot) {
	ledger := s.total.Ledger
	ledger.Emitted = s.emitted
	into.Ledger = into.Ledger.Plus(ledger)
	into.Tally = into.Tally.Plus(s.total.Tally)
	into.Components[s.c.id].Lag += s.parts.lag()
	own := stats.Roots{Ledger: ledger, Tally: s.total.Tally, Latency: s.latency.Histogram(), Misses: s.total.Misses, Tasks: 1}
	if s.finished && s.exhausted && s.roots.inFlight == 0 {
		own.Ended = 1
	}
	into.Components[s.c.id].Roots.Add(&own)
	if a := s.c.app; a != nil {
		into.Applications[a.index].Add(&stats.Application{Ledger: ledger, Tally: own.Tally, Latency: own.Latency})
	}
	if s.observer != nil && s.observer.dropped > 0 {
		into.Components[s.c.id].Add(&stats.Component{Counters: map[string]uint64{"unobserved": s.observer.dropped}})
	}
	into.Foreseen += s.foreseen
	into.Traces = trace.Keep(into.Traces, s.traces)
	into.Components[s.c.id].Queue += uint64(s.backlog.len())
	into.Latency = into.Latency.Plus(own.Latency)
	for id, misses := range s.total.Misses {
		into.Components[id].Misses = into.Components[id].Misses.Plus(misses)
	}
}
