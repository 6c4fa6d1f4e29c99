package keyed

import (
	"fmt"
	"iter"

	"golang.org/x/sys/cpu"
)

// Handle is a session's access to one table. A misuse panics, which fails the call.
type Handle[K comparable, V any] struct {
	session *Session
	table   *table[K, V]
	// found is the entry that was last looked up, since a write nearly always follows a read.
	found *entry[K, V]
	slot  slot
	// buffer and copied are for copying a value, and copySize is how many bytes the latest copy had.
	buffer   []byte
	copied   V
	copySize int
	// vetted holds the arguments of a vet, which would otherwise escape.
	vetted [2]V
	_      cpu.CacheLinePad // as in a table
}

func (t *table[K, V]) handle(s *Session) Handle[K, V] { return Handle[K, V]{session: s, table: t} }

// lock takes the session's lock, and finds a key's entry, live or not. That is nil if there is none.
func (h *Handle[K, V]) lock(key K) *entry[K, V] {
	if !h.session.tryLock() {
		h.session.deny()
	}
	if e := h.found; e != nil && e.key == key && e.indexed {
		return e
	}
	if h.found, h.slot = h.table.find(key); h.found == nil && h.table.disk != nil {
		h.found, h.slot = h.table.disk.fetch(h.session, key)
	}
	return h.found
}

// insert makes an entry for a key that lock has not found.
func (h *Handle[K, V]) insert(key K) *entry[K, V] {
	group, err := h.table.groupOf(key)
	if err != nil {
		h.session.refuse(err)
	}
	h.found, h.slot = h.table.insert(key, group)
	h.table.touch(h.found, h.slot) // so that it is freed even if it never comes to life
	return h.found
}

// Peek returns a key's value without copying what it refers to.
func (h *Handle[K, V]) Peek(key K) (v V, ok bool) {
	ok = h.Read(key, &v, false)
	return v, ok
}

// Lookup returns a deep copy of a key's value.
func (h *Handle[K, V]) Lookup(key K) (v V, ok bool) {
	ok = h.Read(key, &v, true)
	return v, ok
}

// Read is Peek, or with deep Lookup. It and [Handle.Write] spare a large value the copy that each call on its way would make.
func (h *Handle[K, V]) Read(key K, into *V, deep bool) (ok bool) {
	if e := h.lock(key); e != nil && h.table.present(e) {
		*into = e.value
		ok = true
	}
	h.session.unlock()
	if deep && ok && h.table.shares {
		*into = h.copy(key, *into)
	}
	return ok
}

// maxBuffer is the largest buffer that is kept for the next copy.
const maxBuffer = 4 << 20

func (h *Handle[K, V]) copy(key K, v V) V {
	var err error
	h.copied = v
	if h.buffer, err = h.table.detach(&h.copied, h.buffer); err != nil {
		panic(fmt.Errorf("copying the value of the key %s, which Peek does not: %w", quote(key), err))
	}
	h.copySize = len(h.buffer)
	if cap(h.buffer) > maxBuffer {
		h.buffer = nil
	}
	v, h.copied = h.copied, *new(V)
	return v
}

// Set gives a key a value, unless either could not be stored. It reports whether the key is new.
func (h *Handle[K, V]) Set(key K, v V) (added bool) { return h.Write(key, &v) }

// Write is Set.
func (h *Handle[K, V]) Write(key K, v *V) (added bool) {
	e, t := h.lock(key), h.table
	if t.vetValue != nil || t.keysMayFail {
		known := e != nil && t.present(e)
		if known {
			h.vetted[1] = e.value
		}
		h.session.unlock()
		h.vet(key, v, known)
		h.session.lock()
	}
	if e == nil {
		e = h.insert(key)
	}
	added = !t.present(e)
	if len(t.journals.bySlot) > 0 {
		t.journals.replace(h.slot, *h.session.call, nil)
	}
	t.beforeWrite(e)
	t.remember(e, h.slot, *h.session.call)
	e.value = *v
	e.expires = t.expiry
	if !e.live {
		t.setLive(e, h.slot, true)
	}
	t.afterWrite(e, *h.session.call)
	h.session.unlock()
	return added
}

// vet panics if a key or its value would stop a checkpoint. h.vetted[1] is zero, or a value that has passed. It runs user code.
func (h *Handle[K, V]) vet(key K, v *V, known bool) {
	t := h.table
	defer clear(h.vetted[:])
	if t.keysMayFail && !known {
		if err := vetKey(key); err != nil {
			panic(fmt.Errorf("the key %s cannot be stored: %w", quote(key), err))
		}
	}
	if t.vetValue != nil {
		h.vetted[0] = *v
		if err := t.vetValue(&h.vetted[0], &h.vetted[1]); err != nil {
			panic(unstorable(key, err))
		}
	}
}

// Update changes a key's value in place, and reports whether the key is new. See [journal].
func (h *Handle[K, V]) Update(key K, change func(*V)) (added bool) {
	v, known := h.Peek(key)
	t, session := h.table, h.session
	var next *journal[V]
	if t.shares {
		session.lock()
		inPlace := known && t.journals.hasRoom(h.slot)
		session.unlock()
		if !inPlace {
			next, h.copySize = &journal[V]{base: v}, 0
			if known {
				v = h.copy(key, v)
			}
			next.room = roomFor(h.copySize)
		}
	}

	e := h.lock(key)
	if e == nil {
		e = h.insert(key)
	}
	s, call, emitted := h.slot, *session.call, session.emitted()
	if t.shares {
		t.journals.add(s, call, next, change)
	}
	t.beforeWrite(e)
	session.unlock()

	v = h.changed(v, change)
	h.vet(key, &v, known)

	if session.lock(); session.emitted() != emitted {
		session.refuse(errEffects)
	}
	t.remember(e, s, call)
	t.assign(e, s, v, t.expiry, true)
	t.afterWrite(e, call)
	session.unlock()
	return !known
}

// changed applies a change, which cannot use the session meanwhile.
func (h *Handle[K, V]) changed(v V, change func(*V)) V {
	h.copied, h.session.updating = v, true
	defer func() { h.copied, h.session.updating = *new(V), false }()
	change(&h.copied)
	return h.copied
}

// Delete removes a key, and reports whether it was present.
func (h *Handle[K, V]) Delete(key K) (removed bool) {
	if e, t := h.lock(key), h.table; e != nil && e.live {
		removed = t.present(e)
		t.journals.replace(h.slot, *h.session.call, nil)
		t.beforeWrite(e)
		t.erase(e, h.slot, *h.session.call)
		t.afterWrite(e, *h.session.call)
	}
	h.session.unlock()
	return removed
}

// Len returns the number of keys.
func (h *Handle[K, V]) Len() int {
	h.session.lock()
	defer h.session.unlock()
	return h.table.live
}

// All yields each key with its value, which is not copied. yield may use the handle.
func (h *Handle[K, V]) All(yield func(K, V) bool) {
	h.session.lock()
	used := h.table.used
	h.session.unlock()
	h.each(nil, func(yield func(slot) bool) {
		for s := range used {
			if !yield(s) {
				return
			}
		}
	}, yield)
}

// each is All for the entries whose keys' bytes have a prefix. Those in memory must be among the slots.
func (h *Handle[K, V]) each(prefix []byte, slots iter.Seq[slot], yield func(K, V) bool) {
	t := h.table
	if t.disk != nil && !t.disk.each(h.session, prefix, yield) {
		return
	}
	for s := range slots {
		h.session.lock()
		e := t.at(s)
		key, value, due := e.key, e.value, t.present(e) && (t.disk == nil || !e.stored)
		if h.session.unlock(); due && !yield(key, value) {
			return
		}
	}
}
