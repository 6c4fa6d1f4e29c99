// Package lineage keeps track of the tuples that derive from a root or a fork, by their ack tokens, and
// decides how that root or fork ends. [wire.Ticket] explains the tokens. It is pure.
package lineage

import (
	"slices"
	"sort"

	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/wire"
)

// maxSpan is how far a spout task may run ahead of its oldest root in flight.
const maxSpan = 1 << 18

// Roots holds one spout task's roots, from the oldest in flight to the newest, in rings by their
// sequence numbers.
type Roots[T any] struct {
	// KeepValues has each root's value kept for [Roots.TakeValue]. It must be set before the first root is admitted.
	KeepValues bool

	// pending holds the XOR of each root's tokens that are still out. It is 0 once the root has its outcome.
	pending    []uint64
	levels     []float64
	values     []T
	cohorts    queue.FIFO[Cohort]
	tail, head uint64
	tickets    []wire.Ticket // scratch
}

// StartAt sets the sequence number of the first root.
func (r *Roots[T]) StartAt(seq uint64) { r.tail, r.head = seq, seq }

// Floor returns a sequence number below which all roots have ended.
func (r *Roots[T]) Floor() uint64 { return r.tail }

// Next returns the sequence number of the next root.
func (r *Roots[T]) Next() uint64 { return r.head }

// Room returns how many roots may be admitted before the oldest must have its outcome.
func (r *Roots[T]) Room() int { return maxSpan - int(r.head-r.tail) }

func (r *Roots[T]) slot(seq uint64) uint64 { return seq & uint64(len(r.pending)-1) }

// Admit makes a cohort of roots, one of each value. It returns their tickets, which are valid until the next call.
func (r *Roots[T]) Admit(c *Cohort, values []T) []wire.Ticket {
	for int(r.head-r.tail)+len(values) > len(r.pending) {
		r.pending, r.levels = regrow(r.pending, r.tail, r.head), regrow(r.levels, r.tail, r.head)
		if r.KeepValues {
			r.values = regrow(r.values, r.tail, r.head)
		}
	}
	c.First, c.End, c.InFlight = r.head, r.head+uint64(len(values)), len(values)
	fill(r.pending, c.First, c.End, wire.FullToken)
	if r.KeepValues {
		fitted := copy(r.values[r.slot(c.First):], values)
		copy(r.values, values[fitted:]) // the ring wraps around
	}
	r.cohorts.Push(*c)

	tickets, first := slices.Grow(r.tickets[:0], len(values))[:len(values)], c.First
	for i := range tickets {
		tickets[i] = wire.Ticket{Seq: first + uint64(i), Token: wire.FullToken}
	}
	r.head, r.tickets = c.End, tickets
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

// Cohorts returns the cohorts that have not been trimmed, oldest first. They are valid until Admit or Trim.
func (r *Roots[T]) Cohorts() []Cohort { return r.cohorts.All() }

// CohortOf returns the cohort of a root, or nil if it has been trimmed.
func (r *Roots[T]) CohortOf(seq uint64) *Cohort {
	if seq < r.tail || seq >= r.head {
		return nil
	}
	all := r.cohorts.All()
	return &all[sort.Search(len(all), func(i int) bool { return all[i].End > seq })]
}

// AckComplete is a quick way to [Roots.Ack] the first tickets, as far as they are of the cohort. It serves
// only while all levels are 1 and no values are kept, and otherwise takes none. It returns how many
// roots have finished, and the tickets that it has not taken.
func (r *Roots[T]) AckComplete(c *Cohort, tickets []wire.Ticket, level float64) (finished int, rest []wire.Ticket) {
	if level != 1 || c.uneven || r.KeepValues {
		return 0, tickets
	}
	ring, first, size := r.pending, c.First, c.End-c.First
	for i, t := range tickets {
		if t.Seq-first >= size {
			return finished, tickets[i:]
		}
		if pending := &ring[t.Seq&uint64(len(ring)-1)]; *pending != 0 {
			*pending ^= t.Token
			if *pending == 0 {
				finished++
			}
		}
	}
	return finished, nil
}

// Ack takes back the token of a tuple that has ended at a level. If that finishes its root, it returns the root's level.
func (r *Roots[T]) Ack(c *Cohort, t wire.Ticket, level float64) (lowest float64, finished bool) {
	if !c.uneven {
		c.uneven = true
		fill(r.levels, c.First, c.End, 1)
	}
	slot := r.slot(t.Seq)
	if r.pending[slot] == 0 {
		return 0, false
	}
	r.pending[slot] ^= t.Token
	r.levels[slot] = min(r.levels[slot], level)
	return r.levels[slot], r.pending[slot] == 0
}

// InFlight reports whether a root has no outcome yet. Its cohort must not have been trimmed.
func (r *Roots[T]) InFlight(seq uint64) bool { return r.pending[r.slot(seq)] != 0 }

// Abandon stops waiting for a root, and reports whether it was still in flight. Its cohort must not have been trimmed.
func (r *Roots[T]) Abandon(seq uint64) bool {
	slot := r.slot(seq)
	inFlight := r.pending[slot] != 0
	r.pending[slot] = 0
	return inFlight
}

// TakeValue returns a root's value, if values are kept, and lets go of it.
func (r *Roots[T]) TakeValue(seq uint64) (v T) {
	if r.KeepValues {
		v, r.values[r.slot(seq)] = r.values[r.slot(seq)], v
	}
	return v
}

// Trim forgets the cohorts before the oldest that has a root in flight.
func (r *Roots[T]) Trim() {
	for r.cohorts.Len() > 0 && r.cohorts.All()[0].InFlight == 0 {
		r.tail = r.cohorts.Pop().End
	}
}
