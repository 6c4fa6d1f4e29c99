package engine

import (
	"container/heap"

	"github.com/gale-stream/gale/deadline"
)

// ranked is a queue of things that have a priority. It gives both the first by rank and the oldest,
// and stops allocating once it has reached its working size.
type ranked[T any] struct {
	byRank         places[T]
	oldest, newest *place[T]
	free           *place[T]
}

// place is where one thing waits.
type place[T any] struct {
	deadline.Rank
	item         T
	index        int
	older, newer *place[T]
}

func (q *ranked[T]) len() int { return len(q.byRank) }

// first returns the one to serve next. The queue must not be empty.
func (q *ranked[T]) first() *place[T] { return q.byRank[0] }

// top returns the highest priority in the queue, or 0.
func (q *ranked[T]) top() uint32 {
	if q.len() == 0 {
		return 0
	}
	return q.first().Priority
}

// push adds an item, which counts as younger than all that are there.
func (q *ranked[T]) push(r deadline.Rank, item T) {
	p := q.free
	if p == nil {
		p = new(place[T])
	}
	q.free, *p = p.newer, place[T]{Rank: r, item: item, older: q.newest}
	if q.newest == nil {
		q.oldest = p
	} else {
		p.Since, q.newest.newer = max(p.Since, q.newest.Since+1), p
	}
	q.newest = p
	heap.Push(&q.byRank, p)
}

// remove takes an item out, and its place is no longer valid.
func (q *ranked[T]) remove(p *place[T]) T {
	heap.Remove(&q.byRank, p.index)
	if p.older == nil {
		q.oldest = p.newer
	} else {
		p.older.newer = p.newer
	}
	if p.newer == nil {
		q.newest = p.older
	} else {
		p.newer.older = p.older
	}
	item := p.item
	*p, q.free = place[T]{newer: q.free}, p
	return item
}

func (q *ranked[T]) deleteFunc(del func(T) bool) {
	for p := q.oldest; p != nil; {
		next := p.newer
		if del(p.item) {
			q.remove(p)
		}
		p = next
	}
}

// places is a [heap.Interface].
type places[T any] []*place[T]

func (h places[T]) Len() int           { return len(h) }
func (h places[T]) Less(i, j int) bool { return h[i].Before(h[j].Rank) }

func (h places[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *places[T]) Push(x any) {
	p := x.(*place[T])
	p.index, *h = len(*h), append(*h, p)
}

func (h *places[T]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
