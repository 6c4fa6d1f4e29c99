package engine

import "math"

// barrier gathers one report for each epoch from each of several senders. A sender reports its
// epochs in order, and its last report stands for all later epochs too.
type barrier[T any] struct {
	// open is the oldest epoch that has not been passed.
	open    uint64
	through []uint64 // by sender
	senders int      // those that have not ended before open
	pending map[uint64]*reports[T]
	merge   func(T, T) T
}

// ended is how far a sender has come after its last report.
const ended = math.MaxUint64

type reports[T any] struct {
	count, last int
	merged      T
}

func newBarrier[T any](senders int, merge func(T, T) T) barrier[T] {
	return barrier[T]{open: 1, through: make([]uint64, senders), senders: senders, pending: map[uint64]*reports[T]{}, merge: merge}
}

// startAt makes epoch the first. It must come before any report is counted.
func (b *barrier[T]) startAt(epoch uint64) {
	b.open = epoch
	for i := range b.through {
		b.through[i] = epoch - 1
	}
}

// maxGap bounds the epochs that one report may stand for.
const maxGap = 1 << 20

// report records that a sender has come through an epoch. A sender that has taken a dead one's
// place skips some, and v then stands for each of them. What is already known is ignored.
func (b *barrier[T]) report(sender int, epoch uint64, last bool, v T) {
	through := b.through[sender]
	if through == ended || (epoch <= through && !last) || epoch > through+maxGap {
		return
	}
	if epoch <= through { // it ended before this barrier's first epoch
		var nothing T
		epoch, v = through+1, nothing
	}
	for e := through + 1; e <= epoch; e++ {
		r := b.pending[e]
		if r == nil {
			r = new(reports[T])
			b.pending[e] = r
		}
		r.count++
		r.merged = b.merge(r.merged, v)
	}
	if b.through[sender] = epoch; last {
		b.through[sender] = ended
		b.pending[epoch].last++
	}
}

// reached reports whether all senders have reported the open epoch.
func (b *barrier[T]) reached() bool {
	if len(b.pending) == 0 {
		return b.senders == 0
	}
	r := b.pending[b.open]
	return r != nil && r.count == b.senders
}

// peek returns the merged reports of the open epoch, and whether every sender ends with it.
func (b *barrier[T]) peek() (merged T, last bool) {
	if r := b.pending[b.open]; r != nil {
		return r.merged, r.last == b.senders
	}
	return merged, b.senders == 0
}

// pass moves on from an epoch that has been reached.
func (b *barrier[T]) pass() {
	if r := b.pending[b.open]; r != nil {
		b.senders -= r.last
		delete(b.pending, b.open)
	}
	b.open++
}
