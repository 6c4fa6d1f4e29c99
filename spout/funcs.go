package spout

import (
	"context"
	"io"
)

// Func is a function that is a [Spout].
type Func[T any] func(c *Call[T]) error

// Next calls f.
func (f Func[T]) Next(c *Call[T]) error { return f(c) }

// Of returns the constructor of a spout that calls f. All tasks in a process share f.
func Of[T any](f func(c *Call[T]) error) func() Func[T] {
	return func() Func[T] { return f }
}

// Values returns the constructor of a spout that emits the values and ends. If the spout has several tasks, they
// divide the values between them. It is a [Replayer].
func Values[T any](values ...T) func() Spout[T] {
	return func() Spout[T] { return &slice[T]{values: values, step: 1} }
}

type slice[T any] struct {
	values     []T
	next, step int
}

func (s *slice[T]) Open(_ context.Context, t Task) error {
	s.next, s.step = t.Index, t.Count
	return nil
}

func (s *slice[T]) SkipFirst(n uint64) { s.next += int(min(n, uint64(len(s.values)))) * s.step }

func (s *slice[T]) Next(c *Call[T]) error {
	const perCall = 256
	for range perCall {
		if s.next >= len(s.values) {
			return io.EOF
		}
		c.Emit(s.values[s.next])
		s.next += s.step
	}
	return nil
}
