package spout

import (
	"context"
	"io"
	"iter"

	"github.com/gale-stream/gale/internal/engine/call"
)

// ChanOption changes how [Chan] emits values.
type ChanOption[T any] func(*chanOptions[T])

type chanOptions[T any] struct{ timing func(T) Timing }

// Timed gives each value its own deadline and arrival time, as [Call.EmitTimed] does. The time that a value
// has waited in the channel counts against its deadline only if timing sets Arrival. The tasks in a process
// share the function.
func Timed[T any](timing func(T) Timing) ChanOption[T] {
	return func(o *chanOptions[T]) { o.timing = timing }
}

// Chan returns the constructor of a spout that emits what it receives, and ends when the channel is
// closed. The tasks in a process share the channel. It cannot rewind.
func Chan[T any](values <-chan T, opts ...ChanOption[T]) func() Spout[T] {
	var o chanOptions[T]
	for _, opt := range opts {
		opt(&o)
	}
	next := Func[T](func(c *Call[T]) error {
		select {
		case v, open := <-values:
			for open {
				if o.timing == nil {
					c.Emit(v)
				} else {
					c.EmitTimed(v, o.timing(v))
				}
				if err := c.Context().Err(); err != nil {
					return err
				}
				select {
				case v, open = <-values:
				default:
					return nil
				}
			}
			return io.EOF
		case <-c.Context().Done():
			return nil
		}
	})
	return func() Spout[T] { return next }
}

// Seq returns the constructor of a spout that emits what an iterator yields, and then ends. Only its
// first task iterates. It cannot rewind, and a task that is restarted begins again.
func Seq[T any](values iter.Seq[T]) func() Spout[T] {
	return Iterate(func(_ context.Context, t Task) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			if t.Index == 0 {
				values(func(v T) bool { return yield(v, nil) })
			}
		}
	})
}

// Iterate is like [Seq], but each task has its own iterator, which may fail. An error stops the topology. An
// iterator that blocks should return when ctx ends.
func Iterate[T any](values func(ctx context.Context, t Task) iter.Seq2[T, error]) func() Spout[T] {
	return func() Spout[T] { return &iterator[T]{values: values} }
}

type iterator[T any] struct {
	values func(context.Context, Task) iter.Seq2[T, error]
	task   Task
}

func (s *iterator[T]) Open(_ context.Context, t Task) error {
	s.task = t
	return nil
}

func (s *iterator[T]) Next(c *Call[T]) error {
	for v, err := range s.values(c.Context(), s.task) {
		if err != nil {
			return err
		}
		c.Emit(v)
		(*call.Source[T])(c).Flush() // since the iterator may block
		if err := c.Context().Err(); err != nil {
			return err
		}
	}
	if err := c.Context().Err(); err != nil {
		return err
	}
	return io.EOF
}
