package bolt

import "github.com/gale-stream/gale/internal/base/closure"

// Func is a function that is a [Bolt].
type Func[In, Out any] func(c *Call[Out], in In) error

// Execute calls f.
func (f Func[In, Out]) Execute(c *Call[Out], in In) error { return f(c, in) }

// Of returns the constructor of a bolt or sink that calls f. As with the other helpers, all tasks
// in a process share f, so it must be safe for concurrent use if there are several. Nimbus may move the bolt if f
// captures no variable, or else if it is declared topology.Movable.
func Of[In, Out any](f func(c *Call[Out], in In) error) func() Func[In, Out] {
	return closure.Like(f, func() Func[In, Out] { return f })
}

// Map returns the constructor of a bolt that calls f with each tuple, and emits the result.
func Map[In, Out any](f func(In) (Out, error)) func() Func[In, Out] {
	return Of(closure.Like(f, func(c *Call[Out], in In) error {
		out, err := f(in)
		c.Emit(out)
		return err
	}))
}

// Filter returns the constructor of a bolt that passes on the tuples that keep accepts.
func Filter[T any](keep func(T) bool) func() Func[T, T] {
	return Of(closure.Like(keep, func(c *Call[T], in T) error {
		if keep(in) {
			c.Emit(in)
		}
		return nil
	}))
}

// FlatMap returns the constructor of a bolt that calls f with each tuple, and emits every element of the result.
func FlatMap[In, Out any](f func(In) ([]Out, error)) func() Func[In, Out] {
	return Of(closure.Like(f, func(c *Call[Out], in In) error {
		outs, err := f(in)
		for _, out := range outs {
			c.Emit(out)
		}
		return err
	}))
}

// Each returns the constructor of a sink that calls f with each tuple.
func Each[In any](f func(In) error) func() Func[In, None] {
	return Of(closure.Like(f, func(_ *SinkCall, in In) error { return f(in) }))
}
