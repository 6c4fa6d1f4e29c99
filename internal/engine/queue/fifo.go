// Package queue holds the engine's queues: in order, by priority, and by epoch. It is pure.
package queue

import "slices"

// FIFO is a queue in a slice, which stops allocating once it has reached its working size. The zero
// FIFO is empty.
type FIFO[T any] struct {
	items []T
	head  int
}

// Len returns the number of items.
func (q *FIFO[T]) Len() int { return len(q.items) - q.head }

// All returns the items, oldest first. The slice is valid until the queue changes.
func (q *FIFO[T]) All() []T { return q.items[q.head:] }

// Push adds items at the back.
func (q *FIFO[T]) Push(items ...T) {
	if len(q.items)+len(items) > cap(q.items) && q.head >= q.Len() {
		q.items, q.head = slices.Delete(q.items, 0, q.head), 0
	}
	q.items = append(q.items, items...)
}

// PushFront adds items at the front.
func (q *FIFO[T]) PushFront(items ...T) { q.items = slices.Insert(q.items, q.head, items...) }

// Drop removes the n oldest items.
func (q *FIFO[T]) Drop(n int) {
	clear(q.items[q.head : q.head+n])
	q.head += n
	if q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
}

// Pop removes the oldest item. There must be one.
func (q *FIFO[T]) Pop() T {
	item := q.items[q.head]
	q.Drop(1)
	return item
}

// DeleteFunc removes the items for which del returns true. It asks about the oldest first.
func (q *FIFO[T]) DeleteFunc(del func(T) bool) {
	q.items = q.items[:q.head+len(slices.DeleteFunc(q.All(), del))]
}

// Truncate keeps the n oldest items.
func (q *FIFO[T]) Truncate(n int) { q.items = slices.Delete(q.items, q.head+n, len(q.items)) }
