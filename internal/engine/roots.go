package engine

import (
	"sort"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/trace"
	"github.com/gale-stream/gale/internal/wire"
)

// root is what a spout task keeps for each root in flight.
type root struct {
	// pending is the XOR of the shares that are still out. It is 0 once the root has its outcome.
	pending uint64
	level   float64
}

// cohort is what it keeps for roots that were admitted together.
type cohort struct {
	first, end uint64 // their sequence numbers
	inFlight   int
	epoch      uint64
	origin     uint64 // as in their terms
	priority   uint32
	// started is when their clock started.
	started, admitted, deadline deadline.Instant
	// finished is the latest time at which one of their tuples is known to have ended.
	finished deadline.Instant
	// path is set if it is one root that is followed: of those that have come back, the latest.
	path *trace.Path
}

// maxSpan is how far a spout task runs ahead of its oldest root in flight.
const maxSpan = 1 << 18

// roots holds the roots from tail to head, in a ring by their sequence numbers.
type roots[T any] struct {
	ring    []root
	cohorts fifo[cohort]
	// values is parallel to ring, if anyone wants to be told of outcomes.
	values     []T
	keepValues bool
	tail, head uint64
	inFlight   int
}

// room returns how many roots may be added before the oldest must have its outcome.
func (r *roots[T]) room() int { return maxSpan - int(r.head-r.tail) }

func (r *roots[T]) slot(seq uint64) uint64 { return seq & uint64(len(r.ring)-1) }

// add makes a root of each value, numbered from head on.
func (r *roots[T]) add(c cohort, values []T) {
	for int(r.head-r.tail)+len(values) > len(r.ring) {
		r.ring = regrow(r.ring, r.tail, r.head)
		if r.keepValues {
			r.values = regrow(r.values, r.tail, r.head)
		}
	}
	c.first, c.end, c.inFlight = r.head, r.head+uint64(len(values)), len(values)
	for i := range values {
		slot := r.slot(c.first + uint64(i))
		r.ring[slot] = root{pending: wire.Whole, level: 1}
		if r.keepValues {
			r.values[slot] = values[i]
		}
	}
	r.cohorts.push(c)
	r.head, r.inFlight = c.end, r.inFlight+len(values)
}

func regrow[T any](ring []T, tail, head uint64) []T {
	grown := make([]T, max(2*len(ring), 64))
	for seq := tail; seq < head; seq++ {
		grown[seq&uint64(len(grown)-1)] = ring[seq&uint64(len(ring)-1)]
	}
	return grown
}

// cohort returns the cohort of a root, or nil if that is gone. It is valid until add or trim.
func (r *roots[T]) cohort(seq uint64) *cohort {
	if seq < r.tail || seq >= r.head {
		return nil
	}
	all := r.cohorts.all()
	return &all[sort.Search(len(all), func(i int) bool { return all[i].end > seq })]
}

// at returns a root whose cohort is not gone.
func (r *roots[T]) at(seq uint64) *root { return &r.ring[r.slot(seq)] }

// takeValue returns a root's value, if that was kept, and lets go of it.
func (r *roots[T]) takeValue(seq uint64) (v T) {
	if r.keepValues {
		v, r.values[r.slot(seq)] = r.values[r.slot(seq)], v
	}
	return v
}

// trim moves the tail up to the oldest cohort with a root in flight.
func (r *roots[T]) trim() {
	for r.cohorts.len() > 0 && r.cohorts.all()[0].inFlight == 0 {
		r.tail = r.cohorts.pop().end
	}
}
