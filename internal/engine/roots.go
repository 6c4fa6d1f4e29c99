package engine

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

// root is what a spout task keeps for a root in flight.
type root struct {
	// pending is the XOR of the shares that are still out. It is 0 once the root has its outcome.
	pending uint64
	level   float64
	epoch   uint64
	// started is when its clock started, and finished the latest time that one of its tuples ended.
	started, admitted, deadline, finished deadline.Instant
	trail                                 wire.Trail
}

// maxSpan is how far a spout task runs ahead of its oldest root in flight.
const maxSpan = 1 << 18

// roots is a ring of the roots from tail to head, by their sequence numbers.
type roots[T any] struct {
	ring []root
	// values is parallel to ring, if anyone wants to be told of outcomes.
	values     []T
	keepValues bool
	tail, head uint64
	inFlight   int
}

// room returns how many roots may be added before the oldest must have its outcome.
func (r *roots[T]) room() int { return maxSpan - int(r.head-r.tail) }

// add makes the root numbered head, for the caller to fill in.
func (r *roots[T]) add(v T) *root {
	if int(r.head-r.tail) == len(r.ring) {
		r.ring = regrow(r.ring, r.tail, r.head)
		if r.keepValues {
			r.values = regrow(r.values, r.tail, r.head)
		}
	}
	i := r.head & uint64(len(r.ring)-1)
	if r.keepValues {
		r.values[i] = v
	}
	r.head++
	r.inFlight++
	return &r.ring[i]
}

func regrow[T any](ring []T, tail, head uint64) []T {
	grown := make([]T, max(2*len(ring), 64))
	for seq := tail; seq < head; seq++ {
		grown[seq&uint64(len(grown)-1)] = ring[seq&uint64(len(ring)-1)]
	}
	return grown
}

// find returns a root, or nil if it has its outcome.
func (r *roots[T]) find(seq uint64) *root {
	if seq-r.tail >= r.head-r.tail {
		return nil
	}
	if found := &r.ring[seq&uint64(len(r.ring)-1)]; found.pending != 0 {
		return found
	}
	return nil
}

// remove ends a root, and returns its value if that was kept.
func (r *roots[T]) remove(seq uint64) (v T) {
	i := seq & uint64(len(r.ring)-1)
	r.ring[i].pending = 0
	r.inFlight--
	if r.keepValues {
		v, r.values[i] = r.values[i], v
	}
	return v
}

// trim moves the tail up to the oldest root in flight.
func (r *roots[T]) trim() {
	for r.tail < r.head && r.find(r.tail) == nil {
		r.tail++
	}
}
