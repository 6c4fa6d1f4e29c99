// Package heap orders values by a time or another integer key. Unlike container/heap, it boxes nothing.
package heap

import (
	"cmp"
	"iter"
	"slices"
)

// Heap returns its values by least key, and values with equal keys in the order in which they were
// pushed. The zero Heap is empty.
type Heap[K ~int64, V any] struct {
	entries []entry[K, V]
	pushed  uint64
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
func (h *Heap[K, V]) Len() int { return len(h.entries) }

// Push adds a value.
func (h *Heap[K, V]) Push(key K, value V) {
	e, hole := entry[K, V]{key, h.pushed, value}, len(h.entries)
	h.entries, h.pushed = append(h.entries, e), h.pushed+1
	for ; hole > 0 && e.before(&h.entries[(hole-1)/2]); hole = (hole - 1) / 2 {
		h.entries[hole] = h.entries[(hole-1)/2]
	}
	h.entries[hole] = e
}

// Pop removes the first value. There must be one.
func (h *Heap[K, V]) Pop() (K, V) {
	n := len(h.entries) - 1
	first, last, hole := h.entries[0], h.entries[n], 0
	for child := 1; child < n; child = 2*hole + 1 {
		if child+1 < n && h.entries[child+1].before(&h.entries[child]) {
			child++
		}
		if last.before(&h.entries[child]) {
			break
		}
		h.entries[hole], hole = h.entries[child], child
	}
	h.entries[hole] = last
	h.entries[n] = entry[K, V]{}
	h.entries = h.entries[:n]
	return first.key, first.value
}

// Min returns the first value without removing it. There must be one.
func (h *Heap[K, V]) Min() (K, V) { return h.entries[0].key, h.entries[0].value }

// Values yields all values, in no particular order.
func (h *Heap[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for i := range h.entries {
			if !yield(h.entries[i].value) {
				return
			}
		}
	}
}

// DeleteFunc calls del once for each value, and removes those for which it returns true.
func (h *Heap[K, V]) DeleteFunc(del func(V) bool) {
	before := len(h.entries)
	h.entries = slices.DeleteFunc(h.entries, func(e entry[K, V]) bool { return del(e.value) })
	if len(h.entries) == before {
		return
	}
	slices.SortFunc(h.entries, func(a, b entry[K, V]) int { // a sorted slice is a heap
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.seq, b.seq))
	})
}
