package source

import (
	"errors"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
)

// maxMissed is the weight of the missed roots that may be unread at one task. A waiting spout stops long before.
const maxMissed = 1 << 17

var errMissedFull = errors.New("missed roots were dropped, because what reads them is too slow")

// verdict is how some roots ended, with the trace of the first if one is kept.
type verdict struct {
	lineage.Verdict
	trace *trace.Trace
}

func (s *source[T]) Acknowledge(a *wire.Acks) {
	if s.requests != nil {
		s.requests.collect(a.Replies)
	}
	if a.Extra > 0 {
		s.feed.Burdened(int(a.Extra))
	}
	for i := range a.Misses {
		m := &a.Misses[i]
		s.suspects.hear(&m.Cause)
		c := s.roots.CohortOf(m.Seq)
		s.blamer.hearLate(c, m)
		if c != nil {
			s.giveUp(c, m.Seq, m.Cause, m.Trail)
		}
	}
	for r := range a.Done.Runs() {
		for terms, tickets := a.Done.NthRun(r); len(tickets) > 0; {
			tickets = s.ackCohort(terms, tickets, a.At)
		}
	}
	s.afterSettling()
}

// ackCohort takes back the first tickets, as far as they are of one cohort, and returns the rest.
func (s *source[T]) ackCohort(terms *wire.Terms, tickets []wire.Ticket, at deadline.Instant) []wire.Ticket {
	c := s.roots.CohortOf(tickets[0].Seq)
	if c == nil {
		return tickets[1:]
	}
	c.Finished, c.Path = max(c.Finished, at), trace.Later(c.Path, terms.Path)
	// Roots that finish in a row at one level are counted together, unless someone is told of each.
	alike, common, each := 0, 1.0, s.roots.KeepValues || c.Path != nil || c.Labels != nil && c.Finished > c.Deadline
	count := func() {
		if alike > 0 {
			s.settle(c, alike, c.Judge(common, terms.Slowest), terms.Trail)
		}
	}
	if !each {
		alike, tickets = s.roots.AckComplete(c, tickets, terms.Level)
	}
	for ; len(tickets) > 0 && c.Has(tickets[0].Seq); tickets = tickets[1:] {
		switch level, finished := s.roots.Ack(c, tickets[0], terms.Level); {
		case !finished:
		case each:
			s.end(c, tickets[0].Seq, c.Judge(level, terms.Slowest), terms.Trail)
		case level == common:
			alike++
		default:
			count()
			alike, common = 1, level
		}
	}
	count()
	return tickets
}

// giveUp ends a root that will not be finished, unless it has its outcome already.
func (s *source[T]) giveUp(c *lineage.Cohort, seq uint64, cause wire.Cause, trail wire.Trail) {
	if !s.roots.Abandon(seq) {
		return
	}
	if s.HaltsFor(cause) {
		s.HaltForMiss(s.nameRecord(c.Origin+seq), cause)
	}
	value := s.end(c, seq, lineage.Verdict{Cause: cause}, trail)
	if s.Component.Source.AtLeastOnce && cause.Outcome == outcome.Lost && cause.Error == task.WorkerDied {
		s.feed.Repeat(value, c, seq)
	}
}

func (s *source[T]) giveUpCohort(c *lineage.Cohort, cause wire.Cause) {
	trail := wire.Trail{Queued: float32(s.Now.Sub(c.Admitted)), Slowest: cause.Component}
	for seq := c.First; seq < c.End && c.InFlight > 0; seq++ {
		s.giveUp(c, seq, cause, trail)
	}
}

// end gives one root its outcome, tells whoever waits for that, and returns the root's value if values are kept.
func (s *source[T]) end(c *lineage.Cohort, seq uint64, judged lineage.Verdict, trail wire.Trail) T {
	if s.requests != nil {
		judged = s.requests.judge(seq, judged, s.Component.ID)
	}
	v, value := s.settle(c, 1, judged, trail), s.roots.TakeValue(seq)
	if s.requests != nil {
		s.answer(c, seq, &v.Verdict)
	}
	if c.Labels != nil || c.Path != nil {
		s.follower.end(c, seq, &v, trail)
	}
	s.tell(value, c.Label(seq).ID, &v)
	return value
}

// settle gives n roots of a cohort their outcome, and returns the whole verdict.
func (s *source[T]) settle(c *lineage.Cohort, n int, judged lineage.Verdict, trail wire.Trail) verdict {
	v := verdict{Verdict: judged}
	inside := c.Settle(n, &v.Verdict, s.Now)
	s.feed.Ended(n, c, inside, time.Duration(trail.Queued))
	if trail.Slowest != s.Component.ID && len(s.fullShadows) == 0 {
		s.bottleneck = trail.Slowest
	}
	s.count(&v.Verdict, c.Epoch, n)
	s.traceRoot(c, &v, trail.Path)
	if !v.Outcome.OnTime() {
		s.blamer.countMisses(&v, n)
	}
	return v
}

func (s *source[T]) count(v *lineage.Verdict, epoch uint64, roots int) {
	s.Env.Activity.Note()
	s.accounts.enter(v, epoch, uint64(roots))
}

func (s *source[T]) afterSettling() {
	s.roots.Trim()
	s.feed.Adjust(s.Now)
	s.settleEpochs()
}

// tell passes a root's outcome to the spout's observer and to its stream of missed roots.
func (s *source[T]) tell(value T, id string, v *verdict) {
	s.showInTrace(value, v)
	r := spout.Root[T]{Value: value, ID: id, Outcome: v.Outcome, Level: v.Level, Latency: v.Latency, Priority: int(v.Priority)}
	if !r.Outcome.OnTime() {
		r.Component, r.Error = s.Env.Graph.Components[v.Component].Name, private.Reveal(v.Error)
	}
	if s.observer != nil {
		s.observer.tell(r, v.Extra)
	}
	if !s.missed.HasReaders() || r.Outcome.Finished() {
		return
	}
	epoch := s.feed.Epoch()
	h := s.Rootless(epoch)
	if s.missed.Backlogged(maxMissed) {
		s.Port.Fail(&h, epoch, errMissedFull)
		return
	}
	h.Priority, h.Fallback = v.Priority, s.Component.Source.Margin > 0
	s.missed.PassOne(&h, epoch, r)
}

// expireSilent gives up the live roots that nobody has reported on, and returns when to look again.
func (s *source[T]) expireSilent() deadline.Instant {
	now := s.Now
	if s.earliest >= now {
		return s.earliest
	}
	silent := func(c lineage.Cohort) bool { return c.InFlight > 0 && c.SilentAt() < now }
	if slices.ContainsFunc(s.roots.Cohorts(), silent) {
		s.inquire()
	}
	s.earliest = deadline.Never
	for i, cohorts := 0, s.roots.Cohorts(); i < len(cohorts); i++ {
		switch c := &cohorts[i]; {
		case silent(*c):
			s.giveUpCohort(c, s.silence())
			s.Wake()
		case c.InFlight > 0:
			s.earliest = min(s.earliest, c.SilentAt())
		}
	}
	s.afterSettling()
	return s.earliest
}

// inquire has the tasks of this worker report their overdue tuples now. A margin is short enough for the
// watchdog to be late, and then the wrong component would be charged.
func (s *source[T]) inquire() {
	s.inquired = s.Now
	s.Port.InspectDownstream()
	s.Port.Collect()
}

// silence returns the cause of a root that nobody has reported on.
func (s *source[T]) silence() wire.Cause {
	return wire.Cause{Outcome: outcome.Expired, Component: s.suspects.likeliest(s.Env.Budgets.Leases(), s.bottleneck), Error: lineage.NoWord}
}

func (s *source[T]) Report(into *stats.Snapshot) {
	c, a := &into.Components[s.Component.ID], &s.accounts
	own := stats.Roots{Ledger: a.total.Ledger, Tally: a.total.Tally, Latency: a.latency.Histogram(), Misses: a.total.Misses, Tasks: 1}
	own.Ledger.Emitted = s.feed.Emitted() + a.records
	if s.Finished() && s.phase == emptying && s.feed.InFlight() == 0 {
		own.Ended = 1
	}
	c.Roots.Add(&own)
	s.reportBacklog(c)
	if table := s.Env.Tables.Awaited(s.Component); table != nil && s.intake.awaits.Load() {
		c.Awaits = table.Name
	}
	if s.observer != nil && s.observer.dropped > 0 {
		c.Add(&stats.Component{Counters: map[string]uint64{"unobserved": s.observer.dropped}})
	}
	if app := s.Component.App; app >= 0 {
		into.Applications[app].Add(&stats.Application{Ledger: own.Ledger, Tally: own.Tally, Latency: own.Latency})
	}
	into.Ledger, into.Tally, into.Latency = into.Ledger.Plus(own.Ledger), into.Tally.Plus(own.Tally), into.Latency.Plus(own.Latency)
	into.Foreseen += a.foreseen
	into.Traces = trace.Keep(into.Traces, s.tracer.traces)
	into.Blame = into.Blame.Plus(&s.blamer.counts)
	for id, misses := range a.total.Misses {
		into.Components[id].Misses = into.Components[id].Misses.Plus(misses)
	}
}
