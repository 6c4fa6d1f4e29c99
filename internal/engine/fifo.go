package engine

import "slices"

// fifo is a queue in a slice, which stops allocating once it has reached its working size.
type fifo[T any] struct {
	items []T
	head  int
}

func (q *fifo[T]) len() int { return len(q.items) - q.head }

// all returns the items, oldest first. It is valid until the queue changes.
func (q *fifo[T]) all() []T { return q.items[q.head:] }

func (q *fifo[T]) push(items ...T) {
	if len(q.items)+len(items) > cap(q.items) && q.head >= q.len() {
		q.items, q.head = slices.Delete(q.items, 0, q.head), 0
	}
	q.items = append(q.items, items...)
}

func (q *fifo[T]) pushFront(items ...T) { q.items = slices.Insert(q.items, q.head, items...) }

// drop removes the n oldest items.
func (q *fifo[T]) drop(n int) {
	clear(q.items[q.head : q.head+n])
	if q.head += n; q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
}

func (q *fifo[T]) pop() T {
	item := q.items[q.head]
	q.drop(1)
	return item
}

func (q *fifo[T]) deleteFunc(del func(T) bool) {
	q.items = q.items[:q.head+len(slices.DeleteFunc(q.all(), del))]
}

// truncate keeps the n oldest items.
func (q *fifo[T]) truncate(n int) { q.items = slices.Delete(q.items, q.head+n, len(q.items)) }
