package source

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// blamer finds the cause of each of a spout task's misses, and counts them by cause.
type blamer struct {
	task   *task.Task
	judge  *trace.Judge
	counts trace.Blame
	// second is the host's Unix second, until the topology's clock reaches secondEnds.
	second     int64
	secondEnds deadline.Instant

	// refusal is what a tuple last could not be admitted for, other than a pause, and refusedAt when.
	refusal   trace.Reason
	refusedAt deadline.Instant
	// The latest pause began at pausedFrom. Unless it lasts, it ended at pausedTo.
	paused               bool
	pausedFrom, pausedTo deadline.Instant
}

func newBlamer(t *task.Task) *blamer {
	b := &blamer{task: t}
	b.judge = trace.NewJudge(b)
	return b
}

func (b *blamer) Declared(component uint16) time.Duration {
	if all := b.task.Env.Graph.Components; int(component) < len(all) {
		return all[component].Calls.Length
	}
	return 0
}

func (b *blamer) Measured(component uint16) time.Duration {
	if leases := b.task.Env.Budgets.Leases(); int(component) < len(leases) && leases[component].Known {
		return leases[component].Length
	}
	return 0
}

// notePause records the beginning or the end of a pause.
func (b *blamer) notePause() {
	switch paused := b.task.Paused(); {
	case paused == b.paused:
	case paused:
		b.paused, b.pausedFrom = true, b.task.Now
	default:
		b.paused, b.pausedTo = false, b.task.Now
	}
}

// pausedSince reports whether the spout is paused, or was for most of the time since then.
func (b *blamer) pausedSince(then deadline.Instant) bool {
	during := b.pausedTo.Sub(max(b.pausedFrom, then))
	return b.paused || during > 0 && 2*during >= b.task.Now.Sub(then)
}

// causeOf returns the cause of a root that has ended for the given reason. If the root was traced, the deadline
// bolt is told of its deadline.
func (b *blamer) causeOf(t *trace.Trace, why *wire.Cause) trace.Cause {
	if own := b.task.Component; len(t.Hops) > 0 {
		b.task.Env.Budgets.NoteLimit(own.ID, own.Source.LessMargin(t.Deadline))
	}
	switch {
	case why.Withdrawn:
		return trace.Cause{Kind: trace.Withdrawn, Component: t.Spout}
	case why.Outcome == outcome.Lost && why.Error == task.WorkerDied:
		return trace.Cause{Kind: trace.Dead}
	}
	return b.judge.Cause(t, b.task.Now)
}

// countMisses counts n roots that have missed with one verdict. It must come before the verdict's trace is shown.
func (b *blamer) countMisses(v *verdict, n int) {
	if v.trace != nil {
		b.count(v.trace.Cause, uint64(n))
		return
	}
	untraced := trace.Trace{Spout: b.task.Component.ID, Outcome: v.Outcome, Blamed: v.Component, Silent: v.Error == lineage.NoWord}
	b.count(b.causeOf(&untraced, &v.Cause), uint64(n))
}

// countRecords counts records that have missed without becoming tuples.
func (b *blamer) countRecords(why wire.Cause, records int64) {
	untraced := trace.Trace{Spout: why.Component, Outcome: why.Outcome, Blamed: why.Component}
	b.count(b.causeOf(&untraced, &why), uint64(max(records, 1))) // an unknown number is at least one
}

func (b *blamer) count(c trace.Cause, n uint64) {
	if b.second == 0 || b.task.Now >= b.secondEnds {
		wall, now := b.task.Env.Clock.Read()
		b.second, b.secondEnds = wall.Unix(), now.Add(time.Second-time.Duration(wall.Nanosecond()))
	}
	b.counts.Add(c, b.second, n)
}

// hearLate learns from a traced tuple that has expired, if its root was given up before. c may be nil.
func (b *blamer) hearLate(c *lineage.Cohort, m *wire.Miss) {
	if m.Trail.Path != nil && m.Outcome == outcome.Expired && (c == nil || c.InFlight == 0) {
		b.judge.HearLate(m.Trail.Path.Hops(), b.task.Now)
	}
}

// refused records why the backlog has to wait.
func (s *source[T]) refused() {
	b := s.blamer
	switch {
	case b.paused:
		return
	case len(s.fullShadows) > 0:
		b.refusal = trace.Store
	case s.held():
		b.refusal = trace.Checkpoint
	default:
		b.refusal = trace.Room
	}
	b.refusedAt = s.Now
}

// firstHop returns the path of a root of an arrival, whose clock started at the given time.
func (s *source[T]) firstHop(a *ingest.Arrival, started deadline.Instant) *trace.Path {
	hop := s.Port.Hop(max(s.Now.Sub(started), 0))
	switch b := s.blamer; {
	case b.pausedSince(started):
		hop.Keeper, hop.Reason = s.Component.ID, trace.Pause
	case a.Old:
		hop.Keeper, hop.Reason = s.Component.ID, trace.Queue
	case b.refusedAt != 0 && (b.refusedAt >= started || a.Notice != nil): // sifted records did not wait to be refused
		hop.Keeper, hop.Reason = s.bottleneck, b.refusal
	}
	return &trace.Path{Hop: hop, End: s.Now}
}
