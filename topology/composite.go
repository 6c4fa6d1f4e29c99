package topology

import (
	"slices"

	"github.com/gale-stream/gale/internal/spec"
)

// Parallelism returns the number of tasks that the stream's component was added with.
func (s Stream[T]) Parallelism() int {
	if s.from == nil {
		return 0
	}
	return s.from.Parallelism
}

// HasEventTime reports whether watermarks reach the stream: whether [EventTime] has been called for it, or for a
// stream upstream of it.
func (s Stream[T]) HasEventTime() bool { return s.from != nil && s.b.hasEventTime(s.from) }

//go:noinline
func (b *Builder) hasEventTime(of *node) bool {
	timed := map[string]bool{}
	for _, n := range b.nodes { // each comes after its inputs
		timed[n.Name] = n.eventTime || slices.ContainsFunc(n.Streams(), func(in spec.Input) bool { return timed[in.From] })
	}
	return timed[of.Name]
}
