package topology

import (
	"slices"

	"github.com/gale-stream/gale/internal/spec"
)

// Retracts declares that a tuple of s may take back an earlier one, as "the total was 3, and is now 5" does. Call it on
// the output of a bolt of your own that remembers in keyed state what it has emitted. The aggregates of package running
// call it themselves. It returns s.
//
// Under [Continue], only a dead worker's state returns to a checkpoint. The bolt would then take the 3 back twice, and a
// sum downstream would be wrong. So if s reaches a bolt that accumulates, the topology uses [Rewind], even if Continue
// was chosen. A bolt accumulates if it has keyed state, Tick or EndEpoch. Tables, sinks without keyed state, and bolts
// declared with [KeepsLatest] do not.
//
// A topology cannot be rewound if a bolt has Tick, but neither EndEpoch nor keyed state. Retracts then has no effect.
func Retracts[T any](s Stream[T]) Stream[T] {
	if s.from != nil {
		s.from.Calls.Retracts = true
	}
	return s
}

// KeepsLatest declares that the bolt which emits s is not harmed if a tuple is taken back twice. Call it on the output of
// a bolt that reads a stream declared with [Retracts], and only overwrites each key's value with the newest. Neither that
// bolt nor those after it then make the topology rewind. It returns s.
func KeepsLatest[T any](s Stream[T]) Stream[T] {
	if s.from != nil {
		s.from.keepsLatest = true
	}
	return s
}

// accumulatesRetractions reports whether any bolt of a valid topology accumulates tuples that stem from retractions.
func (b *Builder) accumulatesRetractions() bool {
	retracting := map[string]bool{}
	reads := func(in spec.Input) bool { return retracting[in.From] }
	for known := -1; known < len(retracting); { // a gate comes before the branches that it reads
		known = len(retracting)
		for _, n := range b.nodes {
			reached := !n.keepsLatest && n.Calls.Table == nil && slices.ContainsFunc(slices.Concat(n.Inputs, n.Returns), reads)
			if reached && (n.Calls.Stateful || n.Calls.Gathers && n.Kind != spec.Sink) {
				return true
			}
			if reached || n.Calls.Retracts {
				retracting[n.Name] = true
			}
		}
	}
	return false
}
