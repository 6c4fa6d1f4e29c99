package topology

import (
	"slices"

	"github.com/gale-stream/gale/internal/spec"
)

// Retracts declares that a tuple of s may take back an earlier one, which its bolt remembers in keyed state. The changes
// of package running do so. It returns s.
//
// Under [Continue] that state alone could return to a checkpoint, and the bolt take the same tuple back twice. So if
// the tuples reach a bolt that accumulates them, the topology rewinds, even if Continue was chosen. That is any bolt with
// keyed state, Tick or EndEpoch, except a table and one that [KeepsLatest]. A topology in which a bolt has Tick, but
// neither EndEpoch nor keyed state, cannot be rewound and is left as it is.
func Retracts[T any](s Stream[T]) Stream[T] {
	if s.from != nil {
		s.from.retracts = true
	}
	return s
}

// KeepsLatest declares that the bolt which emits s lets each tuple replace an earlier one, and has no use for what the
// tuple [Retracts]. It returns s.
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
			if reached || n.retracts {
				retracting[n.Name] = true
			}
		}
	}
	return false
}
