// Package sim holds what the simulators have in common: a queue of events, random times, arrivals,
// and the checking of a scenario. Package batch simulates micro-batches, package stream a topology,
// and package study runs either from a file.
package sim

// MaxEvents is the most events that one run of a simulator may take.
const MaxEvents = 200_000_000

// Queue gives out its values by least key, and those of one key in the order in which they came. The
// zero Queue is empty. Unlike container/heap it boxes nothing, which a simulator's speed rests on.
type Queue[K ~int64, V any] struct {
	heap   []entry[K, V]
	pushed uint64
}

type entry[K ~int64, V any] struct {
	key   K
	seq   uint64
	value V
}

func (e *entry[K, V]) before(other *entry[K, V]) bool {
	return e.key < other.key || (e.key == other.key && e.seq < other.seq)
}

// Len returns the number of values.
func (q *Queue[K, V]) Len() int { return len(q.heap) }

// Push adds a value.
func (q *Queue[K, V]) Push(key K, value V) {
	e, hole := entry[K, V]{key, q.pushed, value}, len(q.heap)
	q.heap, q.pushed = append(q.heap, e), q.pushed+1
	for ; hole > 0 && e.before(&q.heap[(hole-1)/2]); hole = (hole - 1) / 2 {
		q.heap[hole] = q.heap[(hole-1)/2]
	}
	q.heap[hole] = e
}

// Pop removes the first value. There must be one.
func (q *Queue[K, V]) Pop() (K, V) {
	n := len(q.heap) - 1
	first, last, hole := q.heap[0], q.heap[n], 0
	for child := 1; child < n; child = 2*hole + 1 {
		if child+1 < n && q.heap[child+1].before(&q.heap[child]) {
			child++
		}
		if last.before(&q.heap[child]) {
			break
		}
		q.heap[hole], hole = q.heap[child], child
	}
	q.heap[hole] = last
	q.heap[n] = entry[K, V]{}
	q.heap = q.heap[:n]
	return first.key, first.value
}
