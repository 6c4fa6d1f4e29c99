package queue

import "container/heap"

// Ranked is a queue of items that have a priority. It gives both the first by rank and the oldest,
// and stops allocating once it has reached its working size. The zero Ranked is empty.
type Ranked[T any] struct {
	byRank         entries[T]
	oldest, newest *Entry[T]
	free           *Entry[T]
}

// Entry is an item in a [Ranked] queue. It is valid until it is removed.
type Entry[T any] struct {
	Rank
	Item T

	index        int
	older, newer *Entry[T]
}

// Len returns the number of items.
func (q *Ranked[T]) Len() int { return len(q.byRank) }

// First returns the entry to serve next. There must be one.
func (q *Ranked[T]) First() *Entry[T] { return q.byRank[0] }

// Oldest returns the entry that was pushed first, or nil.
func (q *Ranked[T]) Oldest() *Entry[T] { return q.oldest }

// TopPriority returns the highest priority in the queue, or 0.
func (q *Ranked[T]) TopPriority() uint32 {
	if q.Len() == 0 {
		return 0
	}
	return q.First().Priority
}

// Push adds an item, which counts as younger than all others.
func (q *Ranked[T]) Push(r Rank, item T) {
	e := q.free
	if e == nil {
		e = new(Entry[T])
	}
	q.free, *e = e.newer, Entry[T]{Rank: r, Item: item, older: q.newest}
	if q.newest == nil {
		q.oldest = e
	} else {
		e.Since, q.newest.newer = max(e.Since, q.newest.Since+1), e
	}
	q.newest = e
	heap.Push(&q.byRank, e)
}

// Remove takes an entry out, and returns its item.
func (q *Ranked[T]) Remove(e *Entry[T]) T {
	heap.Remove(&q.byRank, e.index)
	if e.older == nil {
		q.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		q.newest = e.older
	} else {
		e.newer.older = e.older
	}
	item := e.Item
	*e, q.free = Entry[T]{newer: q.free}, e
	return item
}

// DeleteFunc removes the items for which del returns true. It asks about the oldest first.
func (q *Ranked[T]) DeleteFunc(del func(T) bool) {
	for e := q.oldest; e != nil; {
		next := e.newer
		if del(e.Item) {
			q.Remove(e)
		}
		e = next
	}
}

// entries is a [heap.Interface] whose entries know their indexes, so that any of them can be removed.
type entries[T any] []*Entry[T]

func (h entries[T]) Len() int           { return len(h) }
func (h entries[T]) Less(i, j int) bool { return h[i].Before(h[j].Rank) }

func (h entries[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *entries[T]) Push(x any) {
	e := x.(*Entry[T])
	e.index, *h = len(*h), append(*h, e)
}

func (h *entries[T]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
