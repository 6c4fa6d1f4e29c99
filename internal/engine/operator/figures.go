package operator

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/observe/stats"
)

// measure accounts for some calls, of which scope is the last, and sizes the next stride. ended
// says that the tuple of one of them went no further.
func (p *pair) measure(scope *call.Scope, calls int, elapsed time.Duration, ended bool) {
	each := p.count(scope, calls, elapsed)
	p.sample(scope, each, ended)
	s := &p.strides
	s.pacer.Add(calls, elapsed)
	s.lastCall, s.size = each, min(timing.Stride(each), 4*s.size)
	if scope.Timed || scope.Size > 0 {
		s.allowed = false
	}
}

// count accounts for the work on some tuples, and returns what each has cost.
func (p *pair) count(scope *call.Scope, tuples int, elapsed time.Duration) (each time.Duration) {
	each = max(elapsed, 0) / time.Duration(tuples)
	p.Env.Activity.Note()
	p.Stats.Calls += uint64(tuples)
	p.Stats.Busy += elapsed
	p.Profiler.Called(scope, tuples, each)
	return each
}

// sample tells the deadline bolt how long a call has kept its tuple.
func (p *pair) sample(scope *call.Scope, each time.Duration, ended bool) {
	if scope.Cancelled() && each < scope.Lease.Length { // it says nothing of how long the call would have taken
		return
	}
	if scope.Deadline != deadline.Never {
		budget, handOver := scope.Budget()
		sample := deadline.Sample{Elapsed: each, Level: scope.Achieved, Size: scope.Size, Elastic: scope.Timed, Silent: ended}
		if !scope.Failed { // or it would seem to have stopped at its budget, and lost nothing
			sample.Budget = budget
		}
		p.Meter.Observe(sample)
		if each > budget+handOver {
			p.Stats.Overruns++
		}
	} else if p.Env.Budgets.Classes().MeasureAll {
		p.Meter.Observe(deadline.Sample{Elapsed: each, Level: 1})
	}
}

func (p *pair) Report(s *stats.Snapshot) {
	own := &s.Components[p.Component.ID]
	if cause, ongoing := p.epochs.outage.Cause(); ongoing {
		own.Outage = cause
	}
	if p.shadow != nil {
		own.Unwritten += uint64(p.shadow.unwritten())
		s.ReleaseWait = s.ReleaseWait.Plus(p.shadow.waits.Histogram())
	}
}

// Progress is about the epoch being released, if there is one, and otherwise about the input. Results
// that wait for a commit do not count: whatever holds the commit is reported in its own right.
func (p *pair) Progress() (stats.TaskProgress, bool) {
	at := p.in.Progress()
	switch releasing := p.shadow.releasing(); {
	case releasing != nil:
		at = stats.TaskProgress{Epoch: releasing.Number, Work: p.Stats.Released + p.Stats.Withheld, Wait: stats.WaitTurn}
	case p.epochs.stage == passedLast:
		return at, false
	case p.timers != nil && p.timers.holding:
		at.Wait, at.Work = stats.WaitTurn, p.Stats.Calls+p.timers.fired
		p.Port.ReportCredit(&at)
	case p.shadow != nil && p.in.Complete():
		at.Wait = stats.WaitRoots
	}
	switch cause, outage := p.epochs.outage.Cause(); {
	case outage:
		at.Wait, at.Work, at.Error = stats.WaitOutage, 0, cause
	case p.inLongCall(at.Epoch):
		at.Wait = stats.WaitCall
	case p.awaitsRetry(at.Epoch):
		at.Wait = stats.WaitRetry
	}
	return at, true
}

// inLongCall reports whether a long call keeps an epoch from ending.
func (p *pair) inLongCall(epoch uint64) bool {
	long := func(inv *invocation) bool { return inv.running && inv.age.Long() }
	holds := func(t *invocation) bool { return t.holds && t.epoch <= epoch }
	for inv := range p.flying {
		if long(inv) && (slices.ContainsFunc(inv.tuples, holds) || p.saturated() || p.Port.Laden()) {
			return true
		}
	}
	return long(p.inline)
}
