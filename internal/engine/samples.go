package engine

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
)

const (
	// maxTraces is how many traces a spout task gathers before it weeds them.
	maxTraces = 64
	// maxContents is how many bytes of a shown tuple it keeps.
	maxContents = 4 << 10
)

// samples is a spout task's record of how the roots that it follows went. A root that
// is followed is a cohort of its own.
type samples struct {
	// unfollowed picks, for each outcome, among the misses of the other roots, so that no rare one goes unseen.
	unfollowed [outcome.Lost + 1]trace.Sampler
	traces     []trace.Trace
	// refusedAt and pausedAt are when a tuple last could not be admitted for want of room, or in a pause.
	refusedAt, pausedAt deadline.Instant
}

// sharedSampler chooses for all of a spout's tasks in a worker, so that more tasks follow no more roots.
type sharedSampler struct {
	mu sync.Mutex
	trace.Sampler
}

func (s *sharedSampler) take(now deadline.Instant, n int) (taken int, picked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Take(now, n)
}

// emit makes roots of the values, in as many cohorts as it takes to set the followed ones apart.
func (s *source[T]) emit(a *arrival, epoch, id uint64, values []T) {
	for len(values) > 0 {
		n, followed := s.c.sampler.take(s.now, len(values))
		s.emitCohort(a, epoch, id, values[:n], followed)
		id, values = id+uint64(n), values[n:]
	}
}

// noteRefusal notes why the backlog has to wait, if it has.
func (s *source[T]) noteRefusal(admitted bool) {
	switch {
	case admitted || s.backlog.len() == 0:
	case s.paused():
		s.pausedAt = s.now
	default:
		s.refusedAt = s.now
	}
}

// firstHop returns the path of a root whose clock started at the given time.
func (s *source[T]) firstHop(started deadline.Instant) *trace.Path {
	hop := s.hop(max(s.now.Sub(started), 0))
	if s.pausedAt != 0 && s.pausedAt >= started {
		hop.Keeper, hop.Reason = s.c.id, trace.Pause
	} else if s.refusedAt != 0 && s.refusedAt >= started {
		hop.Keeper, hop.Reason = s.bottleneck, trace.Room
	}
	return &trace.Path{Hop: hop, End: s.now}
}

// unseen reports whether to keep a trace of a root that was not followed.
func (s *source[T]) unseen(o outcome.Outcome) bool {
	return !o.OnTime() && s.unfollowed[o].Pick(s.now)
}

// traceRoot may record a root of a cohort, which has ended with a tuple that took the given path.
func (s *source[T]) traceRoot(c *cohort, v *verdict, last *trace.Path) {
	if c.path == nil && !s.unseen(v.Outcome) {
		return
	}
	var within time.Duration
	if c.deadline != deadline.Never {
		within = c.deadline.Sub(c.started) + s.c.Source.Margin
	}
	if v.Outcome.Finished() || last == nil {
		last = c.path
	}
	s.keepTrace(v, within, last)
}

// keepTrace records a root, and leaves the record in v for [source.show].
func (s *source[T]) keepTrace(v *verdict, within time.Duration, path *trace.Path) {
	s.addTrace(trace.Trace{
		At: s.w.clock.hostTime().UTC(), Spout: s.c.id, Outcome: v.Outcome, Latency: v.latency, Deadline: within,
		Blamed: v.Component, Error: v.Error, Silent: v.Error == noWord, Hops: path.Hops(),
	})
	v.trace = &s.traces[len(s.traces)-1]
}

func (s *samples) addTrace(t trace.Trace) {
	if len(s.traces) >= maxTraces {
		s.traces = trace.Keep(s.traces)
	}
	s.traces = append(s.traces, t)
}

// show adds a root's value to its trace, if it has one and the spout shows its tuples.
func (s *source[T]) show(value T, v *verdict) {
	if v.trace != nil && s.c.Source.Shown {
		s.asides.waiting.push(&shown[T]{to: &s.samples, trace: *v.trace, value: value})
		s.traces, v.trace = s.traces[:len(s.traces)-1], nil
	}
}

// shown is the aside that prints a root's value, which may call its String method.
type shown[T any] struct {
	to    *samples
	trace trace.Trace
	value T
}

func (s *shown[T]) run() {
	var text string
	if data, ok := any(s.value).([]byte); ok {
		text = string(data)
	} else if err := guard.Call(func() error { text = fmt.Sprintf("%+v", s.value); return nil }); err != nil {
		text = err.Error()
	}
	s.trace.Contents = strings.Clone(text[:min(len(text), maxContents)])
}

func (s *shown[T]) conclude() { s.to.addTrace(s.trace) }
