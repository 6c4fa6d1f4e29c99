package spout

import (
	"context"
	"fmt"
	"io"

	"github.com/gale-stream/gale/internal/base/weight"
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
// divide the values between them.
//
// It keeps its place as a [Replayer] does. The values that are left go with it, so the next process need not build the
// same list. Nimbus does not move a list of over 4 MiB by itself.
func Values[T any](values ...T) func() Spout[T] {
	return func() Spout[T] { return &slice[T]{values: values, step: 1} }
}

type slice[T any] struct {
	values            []T
	first, next, step int
}

func (s *slice[T]) Open(_ context.Context, t Task) error {
	s.first, s.next, s.step = t.Index, t.Index, t.Count
	return nil
}

func (s *slice[T]) SkipFirst(n uint64) {
	s.first = s.after(n)
	s.next = s.first
}

// after returns the index of the value that follows the task's first n.
func (s *slice[T]) after(n uint64) int { return s.first + int(min(n, uint64(len(s.values))))*s.step }

// ValuesAfter returns the task's values but the first n. The engine may call it during Next.
func (s *slice[T]) ValuesAfter(n uint64) (rest []T) {
	for i := s.after(n); i < len(s.values); i += s.step {
		rest = append(rest, s.values[i])
	}
	return rest
}

// SetValues replaces the task's values with those that an earlier instance has left.
func (s *slice[T]) SetValues(rest []T) { *s = slice[T]{values: rest, step: 1} }

// CheckMove objects to a list that would make the pause of a move long.
func (s *slice[T]) CheckMove() error {
	const most = 4 << 20
	if weight.Bytes(weight.For[[]T](), &s.values) > most {
		return fmt.Errorf("its values take over %d MiB, and a move would have to carry them", most>>20)
	}
	return nil
}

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
