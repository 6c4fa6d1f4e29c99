package source

import (
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/tracing"
)

// freeNamed is how many roots with an id a task traces in each [trace.Period], in case they miss, before it picks only some.
const freeNamed = 64

// follower deals with the roots of a spout's task that someone takes an interest in. It decides which are traced,
// keeps their spans, and leaves the stories of those with an id.
type follower struct {
	task   *task.Task
	blamer *blamer
	named  trace.Sampler
	// spans holds the spans of the roots in flight, by sequence number.
	spans map[uint64]tracing.Span
}

func newFollower(t *task.Task, b *blamer) *follower {
	return &follower{task: t, blamer: b, named: trace.Sampler{Free: freeNamed}, spans: map[uint64]tracing.Span{}}
}

// watch says whether a root is traced, and why.
type watch struct {
	traced, sampled bool
	interest        trace.Interest
	span            tracing.Span
}

// watch decides about a root of an arrival that is being admitted.
func (f *follower) watch(a *ingest.Arrival, l trace.Label, sampled bool) watch {
	w := watch{traced: true, sampled: sampled, span: f.startSpan(a, l)}
	switch {
	case w.span != nil, l.Follow && l.ID != "":
		w.interest = trace.Followed
	case sampled:
	case l.ID != "" && f.named.Pick(f.task.Now):
		w.interest = trace.Named
	default:
		w.traced = false
	}
	return w
}

// startSpan returns nil unless there is a tracer, and that samples the root.
func (f *follower) startSpan(a *ingest.Arrival, l trace.Label) tracing.Span {
	t := f.task
	if t.Env.Tracer == nil {
		return nil
	}
	var wait time.Duration
	if t.Component.Source.Live {
		wait = max(t.Now.Sub(a.At), 0)
	}
	return t.Env.Tracer.StartRoot(tracing.Root{
		Place: t.Port.Place(), ID: l.ID, Follow: l.Follow, Parent: tracing.Parent{TraceParent: l.TraceParent, TraceState: l.TraceState},
		Start: t.Env.Clock.HostAt(t.Now.Add(-wait)), Wait: wait, Deadline: a.Within,
	})
}

// begin completes the first hop of a traced root.
func (f *follower) begin(seq uint64, first *trace.Path, w watch) {
	first.Interest = w.interest
	if w.span != nil {
		first.Span, f.spans[seq] = task.ContextOf(w.span), w.span
	}
}

// end follows the outcome of a root. trail is that of the tuple that ended it.
func (f *follower) end(c *lineage.Cohort, seq uint64, v *verdict, trail wire.Trail) {
	f.endSpan(f.spans[seq], &v.Verdict)
	delete(f.spans, seq)
	if l := c.Label(seq); l.ID != "" && (l.Follow || !v.Outcome.OnTime()) {
		f.keep(l, &story.Record{
			Trace: f.traceOf(v, c.Within(), decisive(c, v.Outcome, trail.Path)), Level: v.Level, Admission: c.Admitted.Sub(c.Started),
			Queued: time.Duration(trail.Queued), Longest: time.Duration(trail.Longest), Slowest: trail.Slowest,
		})
	}
}

// shed is begin and end for n tuples of an arrival that are shed. labels may be nil.
func (f *follower) shed(a *ingest.Arrival, labels []trace.Label, n int, v *verdict, first *trace.Path) {
	var r story.Record
	if labels != nil {
		r.Trace = f.traceOf(v, a.Within, first)
	}
	for i := range n {
		f.endSpan(f.startSpan(a, at(labels, i)), &v.Verdict)
		f.keep(at(labels, i), &r)
	}
}

// turnedAway is shed for requests that never became tuples.
func (f *follower) turnedAway(labels []trace.Label, cause wire.Cause) {
	if len(labels) > 0 {
		f.shed(&ingest.Arrival{At: f.task.Now}, labels, len(labels), &verdict{Verdict: lineage.Verdict{Cause: cause}}, nil)
	}
}

// traceOf returns the trace that was kept of a root, or else a new one, so that the blamer learns from no root twice.
func (f *follower) traceOf(v *verdict, within time.Duration, path *trace.Path) trace.Trace {
	if v.trace != nil {
		return *v.trace
	}
	return f.blamer.traceOf(&v.Verdict, within, path)
}

func (f *follower) endSpan(span tracing.Span, v *lineage.Verdict) {
	if span == nil {
		return
	}
	e := tracing.End{Outcome: v.Outcome, Level: v.Level, Cancelled: v.Withdrawn}
	if !v.Outcome.OnTime() {
		e.Blamed, e.Error = f.task.Env.Graph.Components[v.Component].Name, v.Error
	}
	f.task.EndSpan(span, e)
}

// keep leaves the story of a root, if that has an id.
func (f *follower) keep(l trace.Label, r *story.Record) {
	if l.ID != "" {
		r.ID, r.Followed = strings.Clone(l.ID), l.Follow // the id may be part of a large record
		f.task.Env.Stories.Add(r)
	}
}

// stopFollowing ends the spans and the stories of the roots that are in flight when their worker stops. What
// will be read again has its story then.
func (s *source[T]) stopFollowing() {
	s.Lock()
	defer s.Unlock()
	s.ReadClock()
	rereads := s.Env.Origin.Policy.Rereads(s.Component)
	for _, c := range s.roots.Cohorts() {
		if rereads {
			c.Labels = nil
		}
		v := lineage.Verdict{Cause: wire.Cause{Outcome: outcome.Lost, Component: s.Component.ID, Error: task.WorkerStopped}, Latency: s.Now.Sub(c.Started)}
		for seq := c.First; seq < c.End && (c.Labels != nil || c.Path != nil); seq++ {
			if s.roots.InFlight(seq) {
				s.follower.end(&c, seq, &verdict{Verdict: v}, wire.Trail{})
			}
		}
	}
}

// labeller checks the labels that a spout gives its tuples.
type labeller struct{ warned bool }

// of returns a new list with the label of each of n tuples, or nil if none was given.
func (l *labeller) of(t *task.Task, given []trace.Label, n int) []trace.Label {
	if len(given) == 0 {
		return nil
	}
	labels := make([]trace.Label, n)
	for i, label := range given {
		if err := trace.CheckID(label.ID); err != nil {
			if !l.warned {
				t.Log().Warn("a root runs without its id; this is logged only once", "task", t.Index, "error", err)
			}
			label.ID, l.warned = "", true
		}
		label.TraceParent, label.TraceState = trace.Header(label.TraceParent), trace.Header(label.TraceState)
		labels[i] = label
	}
	return labels
}
