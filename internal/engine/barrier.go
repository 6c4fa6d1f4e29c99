package engine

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

type reports[T any] struct {
	count, last int
	merged      T
}

func newBarrier[T any](senders int, merge func(T, T) T) barrier[T] {
	return barrier[T]{open: 1, through: make([]uint64, senders), senders: senders, pending: map[uint64]*reports[T]{}, merge: merge}
}

// report records a sender's next epoch. Any other is ignored.
func (b *barrier[T]) report(sender int, epoch uint64, last bool, v T) {
	if epoch != b.through[sender]+1 {
		return
	}
	b.through[sender] = epoch
	r := b.pending[epoch]
	if r == nil {
		r = new(reports[T])
		b.pending[epoch] = r
	}
	r.count++
	r.merged = b.merge(r.merged, v)
	if last {
		r.last++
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
