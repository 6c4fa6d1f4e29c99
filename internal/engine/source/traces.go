package source

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
)

const (
	// maxTraces is how many traces a spout task gathers before it weeds them.
	maxTraces = 64
	// maxContents is how many bytes of a shown tuple it keeps.
	maxContents = 4 << 10
)

// sampler picks the roots to trace for all of a spout's tasks in a worker, so that more tasks trace no more roots.
type sampler struct {
	mu sync.Mutex
	trace.Sampler
}

func (s *sampler) take(now deadline.Instant, n int) (taken int, traced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Take(now, n)
}

// tracer is a spout task's record of how its traced roots went. Each of those is a cohort of its own.
type tracer struct {
	sampler *sampler
	// misses picks, for each outcome, among the misses of the other roots, so that no rare outcome goes unseen.
	misses [outcome.Lost + 1]trace.Sampler
	traces []trace.Trace
}

// picksMiss reports whether to keep a record of a root that was not traced.
func (t *tracer) picksMiss(o outcome.Outcome, now deadline.Instant) bool {
	return !o.OnTime() && t.misses[o].Pick(now)
}

func (t *tracer) add(record trace.Trace) *trace.Trace {
	if len(t.traces) >= maxTraces {
		t.traces = trace.Keep(t.traces)
	}
	t.traces = append(t.traces, record)
	return &t.traces[len(t.traces)-1]
}

// traceRoot may record a root of a cohort, which has ended with a tuple that took the given path.
func (s *source[T]) traceRoot(c *lineage.Cohort, v *verdict, last *trace.Path) {
	if c.Sampled || s.tracer.picksMiss(v.Outcome, s.Now) {
		s.keepTrace(v, c.Within(), decisive(c, v.Outcome, last))
	}
}

// decisive returns the path that decided the outcome of a cohort's root. last is that of the tuple that ended it.
func decisive(c *lineage.Cohort, o outcome.Outcome, last *trace.Path) *trace.Path {
	if o.Finished() || last == nil {
		return c.Path
	}
	return last
}

// keepTrace records a root, and leaves the record in v for [source.showInTrace].
func (s *source[T]) keepTrace(v *verdict, within time.Duration, path *trace.Path) {
	v.trace = s.tracer.add(s.blamer.traceOf(&v.Verdict, within, path))
}

// traceOf returns the trace of a root that ends now, with its cause.
func (b *blamer) traceOf(v *lineage.Verdict, within time.Duration, path *trace.Path) trace.Trace {
	t := trace.Trace{
		At: b.task.Env.Clock.HostTime().UTC(), Spout: b.task.Component.ID, Outcome: v.Outcome, Latency: v.Latency, Deadline: within,
		Blamed: v.Component, Error: v.Error, Silent: v.Error == lineage.NoWord, Hops: path.Hops(),
	}
	t.Cause = b.causeOf(&t, &v.Cause)
	return t
}

// showInTrace adds a root's value to its trace, if it has one and the spout shows its tuples.
func (s *source[T]) showInTrace(value T, v *verdict) {
	if t := &s.tracer; v.trace != nil && s.Component.Source.Shown {
		s.Defer(&printing[T]{to: t, trace: *v.trace, value: value})
		t.traces, v.trace = t.traces[:len(t.traces)-1], nil
	}
}

// printing is the deferred call that prints a root's value, which may call its String method.
type printing[T any] struct {
	to    *tracer
	trace trace.Trace
	value T
}

func (p *printing[T]) Run() {
	var text string
	if data, ok := any(p.value).([]byte); ok {
		text = string(data)
	} else if err := guard.Call(func() error { text = fmt.Sprintf("%+v", p.value); return nil }); err != nil {
		text = err.Error()
	}
	p.trace.Contents = strings.Clone(text[:min(len(text), maxContents)])
}

func (p *printing[T]) Conclude() { p.to.add(p.trace) }
