package call

import (
	"context"
	"sync/atomic"
	"time"
)

// Timing is what a spout says about one tuple's time. Its zero value means the spout's defaults.
type Timing struct {
	Arrival  time.Time
	Deadline time.Duration
}

// handOverAt is how many tuples one call of Next gathers before they move on without it.
const handOverAt = 1024

// Source is one call of a spout that emits T. spout.Call has the same underlying type.
type Source[T any] struct {
	ctx      context.Context
	clock    func() time.Time
	handOver func([]T, []Timing)
	holding  atomic.Bool
	values   []T
	timings  []Timing
}

// NewSource returns a Source that passes what is emitted to handOver, which must copy it. The
// timings are parallel to a prefix of the values. clock, for a live source, gives the arrival of a
// tuple that brings none.
func NewSource[T any](ctx context.Context, clock func() time.Time, handOver func([]T, []Timing)) *Source[T] {
	return &Source[T]{ctx: ctx, clock: clock, handOver: handOver}
}

// Holding reports whether something was emitted and not handed over. Any goroutine may call it.
func (s *Source[T]) Holding() bool { return s.holding.Load() }

// Context ends when the spout should stop.
func (s *Source[T]) Context() context.Context { return s.ctx }

// Add emits v.
func (s *Source[T]) Add(v T) {
	if s.clock != nil {
		s.AddTimed(v, Timing{})
	} else if s.values = append(s.values, v); len(s.values)%handOverAt <= 1 {
		s.added()
	}
}

func (s *Source[T]) added() {
	switch len(s.values) {
	case 1:
		s.holding.Store(true)
	case handOverAt:
		s.Flush()
	}
}

// AddTimed emits v with its own timing.
func (s *Source[T]) AddTimed(v T, t Timing) {
	for len(s.timings) < len(s.values) {
		s.timings = append(s.timings, Timing{})
	}
	if s.clock != nil && t.Arrival.IsZero() {
		t.Arrival = s.clock()
	}
	s.values, s.timings = append(s.values, v), append(s.timings, t)
	s.added()
}

// Flush hands over what has been emitted.
func (s *Source[T]) Flush() {
	if len(s.values) > 0 {
		s.handOver(s.values, s.timings)
		s.holding.Store(false)
		clear(s.values)
		s.values, s.timings = s.values[:0], s.timings[:0]
	}
}
