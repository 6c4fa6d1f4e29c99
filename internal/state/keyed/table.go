// Package keyed holds one task's keyed state: a map whose latest writes can be undone, and whose changes can be
// snapshotted and stored while it stays in use.
//
// A value is never changed in place. So undoing a write needs only the previous value, and a [Cut] copies no more
// than the changed entries themselves.
package keyed

import (
	"fmt"
	"hash/maphash"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/state/keyhash"
	"github.com/gale-stream/gale/internal/state/stored"
	"github.com/gale-stream/gale/internal/wire/codec"

	"golang.org/x/sys/cpu"
)

// Kind is what tables with the same types have in common.
type Kind[K comparable, V any] struct {
	hash func(K) uint64
	// copier is nil if assigning a V copies all of it.
	copier *codec.Codec[V]
	// vetValue is nil if every V can be stored, and keysMayFail is false if every K can.
	vetValue    stored.Vet[V]
	keysMayFail bool
}

// For returns the kind of the types, or why they cannot be state.
func For[K comparable, V any]() (kind Kind[K, V], err error) {
	if kind.hash, err = keyhash.For[K](); err != nil {
		return kind, err
	}
	if _, err = stored.Check[K](); err != nil {
		return kind, err
	}
	shares, err := stored.Check[V]()
	if err != nil {
		return kind, err
	}
	kind.vetValue, kind.keysMayFail = stored.VetFor[V](), stored.VetFor[K]() != nil
	if shares {
		kind.copier, err = codec.For[V]()
	}
	return kind, err
}

// vetKey returns why a key would not come back from storage. It runs user code.
func vetKey[K comparable](key K) error {
	data, err := stored.Encode(&key)
	if err != nil {
		return err
	}
	var back K
	if err := stored.Decode(data, &back); err != nil {
		return err
	}
	if back != key {
		return fmt.Errorf("its marshalling methods turn it into %s", quote(back))
	}
	return nil
}

// quote returns a key as an error shows it.
func quote(key any) string { return fmt.Sprintf("%.80q", fmt.Sprint(key)) }

// Table is the state of one task, which owns the key groups in [first, end).
type Table[K comparable, V any] struct {
	_ cpu.CacheLinePad // The tables of several tasks lie side by side, and each is written for every tuple.
	Kind[K, V]
	first, end int
	ttl        time.Duration
	// now is in Unix nanoseconds.
	now int64

	index index
	pages []*[pageSize]entry[K, V]
	used  slot // all slots below it have been handed out
	free  []slot
	live  int

	undo  []write[V]
	dirty []slot
	// swept and expired are how far the two walks over all slots have come.
	swept, expired slot
	spare          atomic.Pointer[[]entry[K, V]]
	_              cpu.CacheLinePad
}

type slot = int32

// Entries lie in pages, so that a table grows without copying them.
const pageSize = 256

// entry is a key with its value. A deleted entry stays until a cut has recorded its removal.
type entry[K comparable, V any] struct {
	key     K
	value   V
	expires int64
	group   uint16
	live    bool
	dirty   bool
}

// write holds what an entry was before a call changed it.
type write[V any] struct {
	value      V
	expires    int64
	slot, call int32
	live       bool
}

// New returns an empty table. With a ttl, a key is gone that long after it was last set.
func (kind Kind[K, V]) New(first, end int, ttl time.Duration) *Table[K, V] {
	return &Table[K, V]{Kind: kind, first: first, end: end, ttl: ttl, index: index{seed: maphash.MakeSeed()}}
}

func (t *Table[K, V]) at(s slot) *entry[K, V] {
	return &t.pages[uint32(s)/pageSize][uint32(s)%pageSize]
}

// present reports whether an entry can be seen.
func (t *Table[K, V]) present(e *entry[K, V]) bool {
	return e.live && (e.expires == 0 || e.expires > t.now)
}

// Len returns the number of keys, including expired keys that have not yet been removed.
func (t *Table[K, V]) Len() int { return t.live }

// SetTime sets the time by which keys expire.
func (t *Table[K, V]) SetTime(now time.Time) { t.now = now.UnixNano() }

// insert gives a new key a slot, in which it is not yet live.
func (t *Table[K, V]) insert(key K) (slot, error) {
	group := keyhash.Group(t.hash(key))
	switch again := key; {
	case key != again:
		return 0, fmt.Errorf("the key %v is not equal to itself", key)
	case group < t.first || group >= t.end:
		return 0, fmt.Errorf("the key %s belongs to another task; keep state only under the key that the input is grouped by", quote(key))
	}
	var s slot
	if n := len(t.free); n > 0 {
		s, t.free = t.free[n-1], t.free[:n-1]
	} else {
		if s, t.used = t.used, t.used+1; s%pageSize == 0 {
			t.pages = append(t.pages, new([pageSize]entry[K, V]))
		}
	}
	e := t.at(s)
	e.key, e.group = key, uint16(group)
	if text, ok := any(&e.key).(*string); ok { // which may be part of a much larger one
		*text = strings.Clone(*text)
	}
	t.index.add(maphash.Comparable(t.index.seed, key), s)
	return s, nil
}

// change gives an entry a value, or none, in a way that can be undone.
func (t *Table[K, V]) change(e *entry[K, V], s slot, call int32, value V, live bool) {
	t.undo = append(t.undo, write[V]{value: e.value, expires: e.expires, slot: s, call: call, live: e.live})
	t.touch(e, s)
	var expires int64
	if t.ttl > 0 {
		expires = t.now + min(int64(t.ttl), math.MaxInt64-t.now)
	}
	t.assign(e, value, expires, live)
}

// touch marks an entry as changed, for the next cut.
func (t *Table[K, V]) touch(e *entry[K, V], s slot) {
	if !e.dirty {
		e.dirty, t.dirty = true, append(t.dirty, s)
	}
}

func (t *Table[K, V]) assign(e *entry[K, V], value V, expires int64, live bool) {
	switch {
	case live && !e.live:
		t.live++
	case e.live && !live:
		t.live--
	}
	e.value, e.expires, e.live = value, expires, live
}

// remove frees a slot that is not dirty.
func (t *Table[K, V]) remove(s slot) {
	e := t.at(s)
	if e.live {
		t.live--
	}
	t.index.remove(maphash.Comparable(t.index.seed, e.key), s)
	*e, t.free = entry[K, V]{}, append(t.free, s)
}

// Undo takes back the writes of a stride's calls, from the given call on.
func (t *Table[K, V]) Undo(call int32) {
	for n := len(t.undo) - 1; n >= 0 && t.undo[n].call >= call; n-- {
		w := &t.undo[n]
		t.assign(t.at(w.slot), w.value, w.expires, w.live)
		*w, t.undo = write[V]{}, t.undo[:n]
	}
}

// Written reports whether there are writes that have been neither confirmed nor undone.
func (t *Table[K, V]) Written() bool { return len(t.undo) > 0 }

// Confirm makes the writes so far final.
func (t *Table[K, V]) Confirm() {
	clear(t.undo)
	t.undo = t.undo[:0]
}

// leastWalk is the fewest slots that a walk covers in one go.
const leastWalk = 4096

// Expire removes the expired keys from a part of the table. At most 32 calls cover the whole table. The removals
// need not be stored, since the expiry times are.
func (t *Table[K, V]) Expire() {
	if t.ttl == 0 {
		return
	}
	for range min(t.used, max(leastWalk, t.used/32+1)) {
		if e := t.at(t.expired); e.live && !e.dirty && !t.present(e) {
			t.remove(t.expired)
		}
		t.expired = (t.expired + 1) % t.used
	}
}
