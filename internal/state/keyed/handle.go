package keyed

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/cpu"
)

var errUnbound = errors.New("keyed state cannot be used in a constructor or in Open, since it is loaded after them")

// Handle is one bolt's access to its state. bolt.State has the same underlying type.
//
// Its lock is never contended while all goes well. It is there so that a table can be taken from a
// call that has hung. A misuse panics, which fails the call.
type Handle[K comparable, V any] struct {
	_ cpu.CacheLinePad // as in a Table
	// other, if set, takes all calls. A table is not reached that way, since the dynamic call would cost a
	// quick bolt a tenth of its throughput.
	other Access[K, V]

	mu    sync.Mutex
	table *Table[K, V]
	call  *int32
	// found is the entry that was last looked up, since a write nearly always follows a read.
	found *entry[K, V]
	slot  slot
	// buffer and copied are for copying a value.
	buffer []byte
	copied V
	_      cpu.CacheLinePad
}

// Bind gives the handle a table, or with nil takes it away. call says which call of a stride is running.
func (h *Handle[K, V]) Bind(t *Table[K, V], call *int32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.table, h.call, h.found = t, call, nil
}

func (h *Handle[K, V]) lock() *Table[K, V] {
	if h.mu.Lock(); h.table == nil {
		h.refuse(errUnbound)
	}
	return h.table
}

func (h *Handle[K, V]) refuse(err error) {
	h.mu.Unlock()
	panic(err)
}

// Peek returns a key's value without copying it.
func (h *Handle[K, V]) Peek(key K) (v V, ok bool) {
	if h.other != nil {
		return h.other.Peek(key)
	}
	v, ok, _ = h.peek(key)
	return v, ok
}

func (h *Handle[K, V]) peek(key K) (v V, ok bool, t *Table[K, V]) {
	t = h.lock()
	if h.found, h.slot = t.find(key); h.found != nil && t.present(h.found) {
		v, ok = h.found.value, true
	}
	h.mu.Unlock()
	return v, ok, t
}

// Lookup returns a deep copy of a key's value.
func (h *Handle[K, V]) Lookup(key K) (V, bool) {
	if h.other != nil {
		return h.other.Lookup(key)
	}
	v, ok, t := h.peek(key)
	if !ok || t.copier == nil {
		return v, ok
	}
	var err error
	h.copied = v
	if h.buffer, err = t.copier.Append(h.buffer[:0], &h.copied); err == nil {
		err = t.copier.Decode(h.buffer, &h.copied, nil)
	}
	if err != nil {
		panic(fmt.Errorf("copying the value of the key %s, which Peek does not: %w", quote(key), err))
	}
	return h.copied, true
}

// Set gives a key a value, unless either could not be stored.
func (h *Handle[K, V]) Set(key K, v V) {
	if h.other != nil {
		h.other.Set(key, v)
		return
	}
	t := h.lock()
	if t.vetValue != nil || t.keysMayFail {
		h.mu.Unlock()
		h.vet(key, v)
		t = h.lock()
	}
	e, s := h.found, h.slot
	if e == nil || !e.live || e.key != key {
		e, s = t.find(key)
	}
	if e == nil {
		var err error
		if s, err = t.insert(key); err != nil {
			h.refuse(err)
		}
		e = t.at(s)
	}
	t.change(e, s, *h.call, v, true)
	h.mu.Unlock()
}

// vet panics if a key or its value would stop a checkpoint. It runs user code, so without the lock.
func (h *Handle[K, V]) vet(key K, v V) {
	before, known, t := h.peek(key)
	if t.keysMayFail && !known {
		if err := vetKey(key); err != nil {
			panic(fmt.Errorf("the key %s cannot be stored: %w", quote(key), err))
		}
	}
	if t.vetValue != nil {
		v, before := v, before // only these copies escape
		if err := t.vetValue(&v, &before); err != nil {
			panic(unstorable(key, err))
		}
	}
}

func unstorable(key any, cause error) error {
	return fmt.Errorf("the value of the key %s cannot be stored: %w", quote(key), cause)
}

// Delete removes a key.
func (h *Handle[K, V]) Delete(key K) {
	if h.other != nil {
		h.other.Delete(key)
		return
	}
	t := h.lock()
	if e, s := t.find(key); e != nil {
		var none V
		t.change(e, s, *h.call, none, false)
	}
	h.mu.Unlock()
}

// Len returns the number of keys.
func (h *Handle[K, V]) Len() int {
	if h.other != nil {
		return h.other.Len()
	}
	t := h.lock()
	defer h.mu.Unlock()
	return t.live
}

// All yields each key with its value, which is not copied. yield may use the handle.
func (h *Handle[K, V]) All(yield func(K, V) bool) {
	if h.other != nil {
		h.other.All(yield)
		return
	}
	t := h.lock()
	for s := range t.used {
		if e := *t.at(s); t.present(&e) {
			if h.mu.Unlock(); !yield(e.key, e.value) {
				return
			}
			h.lock()
		}
	}
	h.mu.Unlock()
}
