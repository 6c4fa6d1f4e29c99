package call

import (
	"context"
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
	handOver func([]T, []Timing)
	values   []T
	timings  []Timing
}

// NewSource returns a Source that passes what is emitted to handOver, which must copy it. The
// timings are parallel to a prefix of the values.
func NewSource[T any](ctx context.Context, handOver func([]T, []Timing)) *Source[T] {
	return &Source[T]{ctx: ctx, handOver: handOver}
}

// Context ends when the spout should stop.
func (s *Source[T]) Context() context.Context { return s.ctx }

// Add emits v.
func (s *Source[T]) Add(v T) {
	s.values = append(s.values, v)
	if len(s.values) == handOverAt {
		s.Flush()
	}
}

// AddTimed emits v with its own timing.
func (s *Source[T]) AddTimed(v T, t Timing) {
	for len(s.timings) < len(s.values) {
		s.timings = append(s.timings, Timing{})
	}
	s.timings = append(s.timings, t)
	s.Add(v)
}

// Flush hands over what has been emitted.
func (s *Source[T]) Flush() {
	if len(s.values) > 0 {
		s.handOver(s.values, s.timings)
		clear(s.values)
		s.values, s.timings = s.values[:0], s.timings[:0]
	}
}
