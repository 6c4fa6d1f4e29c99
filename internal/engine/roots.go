package engine

import (
	"slices"
	"sort"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
)

// cohort is what a spout task keeps for roots that were admitted together.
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
	// uneven is set once their levels are kept one by one. Until then all are 1.
	uneven bool
}

// maxSpan is how far a spout task runs ahead of its oldest root in flight.
const maxSpan = 1 << 18

// roots holds the roots from tail to head, in rings by their sequence numbers.
type roots[T any] struct {
	// pending holds the XOR of each root's shares that are still out. It is 0 once the root has its outcome.
	pending []uint64
	levels  []float64
	cohorts fifo[cohort]
	// values is kept if anyone wants to be told of outcomes.
	values     []T
	keepValues bool
	tail, head uint64
	inFlight   int
}

// room returns how many roots may be added before the oldest must have its outcome.
func (r *roots[T]) room() int { return maxSpan - int(r.head-r.tail) }

func (r *roots[T]) slot(seq uint64) uint64 { return seq & uint64(len(r.pending)-1) }

// add makes a root of each value, numbered from head on.
func (r *roots[T]) add(c cohort, values []T) {
	for int(r.head-r.tail)+len(values) > len(r.pending) {
		r.pending, r.levels = regrow(r.pending, r.tail, r.head), regrow(r.levels, r.tail, r.head)
		if r.keepValues {
			r.values = regrow(r.values, r.tail, r.head)
		}
	}
	c.first, c.end, c.inFlight = r.head, r.head+uint64(len(values)), len(values)
	fill(r.pending, c.first, c.end, wire.FullToken)
	if r.keepValues {
		fitted := copy(r.values[r.slot(c.first):], values)
		copy(r.values, values[fitted:]) // the ring wraps around
	}
	r.cohorts.push(c)
	r.head, r.inFlight = c.end, r.inFlight+len(values)
}

// nextTickets returns those of the next n roots, in the memory of scratch.
func (r *roots[T]) nextTickets(scratch []wire.Ticket, n int) []wire.Ticket {
	tickets, head := slices.Grow(scratch[:0], n)[:n], r.head
	for i := range tickets {
		tickets[i] = wire.Ticket{Seq: head + uint64(i), Token: wire.FullToken}
	}
	return tickets
}

func fill[T any](ring []T, first, end uint64, v T) {
	for seq := first; seq < end; seq++ {
		ring[seq&uint64(len(ring)-1)] = v
	}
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

// takeWhole takes back the shares of the first tickets that are of the cohort, all at level 1. It returns
// how many roots that finishes, and the other tickets.
func (r *roots[T]) takeWhole(c *cohort, tickets []wire.Ticket) (finished int, rest []wire.Ticket) {
	ring, first, size := r.pending, c.first, c.end-c.first
	for i, t := range tickets {
		if t.Seq-first >= size {
			return finished, tickets[i:]
		}
		if pending := &ring[t.Seq&uint64(len(ring)-1)]; *pending != 0 {
			if *pending ^= t.Token; *pending == 0 {
				finished++
			}
		}
	}
	return finished, nil
}

// take takes back one share of a root of the cohort. If that finishes the root, it returns its level.
func (r *roots[T]) take(c *cohort, t wire.Ticket, level float64) (lowest float64, finished bool) {
	if !c.uneven {
		c.uneven = true
		fill(r.levels, c.first, c.end, 1)
	}
	slot := r.slot(t.Seq)
	if r.pending[slot] == 0 {
		return 0, false
	}
	r.pending[slot] ^= t.Token
	r.levels[slot] = min(r.levels[slot], level)
	return r.levels[slot], r.pending[slot] == 0
}

// abandon reports whether a root whose cohort is not gone was still in flight. It is not afterwards.
func (r *roots[T]) abandon(seq uint64) bool {
	slot := r.slot(seq)
	inFlight := r.pending[slot] != 0
	r.pending[slot] = 0
	return inFlight
}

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
