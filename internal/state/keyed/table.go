package keyed

import (
	"fmt"
	"math"
	"reflect"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/internal/state/keyhash"

	"golang.org/x/sys/cpu"
)

// table is a map whose latest writes can be undone.
//
// A value is not changed in place, unless it has a [journal]. So undoing a write needs only the previous value, and a
// cut copies no more than the changed entries themselves.
type table[K comparable, V any] struct {
	_ cpu.CacheLinePad // The tables of several tasks lie side by side, and each is written for every tuple.
	Kind[K, V]
	store *Store
	name  string
	traits
	// An entry that is set now expires at expiry, unless that is 0. [eventAges] explains the unit.
	now, expiry int64

	local keyhash.Local[K]
	index index
	pages [][]entry[K, V]
	used  slot // all slots below it have been handed out
	free  []slot
	// live counts the entries, also those on disk.
	live int

	writes []write[V]
	// dirty holds the entries that have changed since the last cut, or with a disk since they were written to that.
	dirty []slot
	// gone holds the entries that have lost their values since the last confirm, and need no record of that.
	gone     []slot
	journals journals[V]
	// watcher, if set, hears of each entry in memory that comes or goes.
	watcher watcher
	disk    *spill[K, V] // nil without a disk
	meter   *meter       // nil unless its entries can be spent

	// progress is nil once the table is in use. onLoad, if set, hears of each entry that a load sets or removes, and
	// whether the key had a value, unless the load is whole.
	progress *progress
	onLoad   func(e *entry[K, V], was bool)
	original *original[K, V]

	// swept and expired are how far the two walks over all slots have come.
	swept, expired slot
	spare          atomic.Pointer[[]entry[K, V]]
	// chain belongs to whoever stores the cuts.
	chain chain
	_     cpu.CacheLinePad
}

// traits say how a table differs from a plain one.
type traits uint8

const (
	// expiring entries heed the store's TTL.
	expiring traits = 1 << iota
	// queued entries expire in the order in which they were set, even if the TTL or the clock changes.
	queued
	// derived entries are not stored, but worked out again after a load.
	derived
	// timed entries are timers, which hold no data.
	timed
)

type watcher interface {
	added(s slot)
	removed(s slot)
}

type slot = int32

// Entries lie in pages, so that a table grows without copying them. A page is a slice, because the nil check of a
// pointer to an array would read its first entry, which is seldom in the processor's cache.
const pageSize = 256

// never is the time after all others.
const never = math.MaxInt64

// entry is a key with its value. A deleted entry stays until it is confirmed, or if it is stored while it is dirty.
type entry[K comparable, V any] struct {
	key     K
	value   V
	expires int64
	group   uint16
	live    bool
	// indexed is set unless the slot is free. A slot stays dirty while it is on that list, even if it is free.
	indexed, dirty bool
	// stored is set if the key is in a layer, or on the disk. Only then does its removal need a record.
	stored bool
}

// write holds what an entry was before a call changed it.
type write[V any] struct {
	value      V
	expires    int64
	slot, call int32
	live       bool
}

// newTable adds an empty table to a store.
func (kind Kind[K, V]) newTable(s *Store, name string, traits traits) *table[K, V] {
	if s.TTL == 0 {
		traits &^= expiring
	}
	t := &table[K, V]{Kind: kind, store: s, name: name, traits: traits, local: keyhash.NewLocal[K]()}
	t.index.probe = adjacent
	if t.local.HasRuns() {
		t.index.probe = pastRuns
	}
	if s.cache != nil {
		t.disk = newSpill(t, len(s.parts))
	}
	if s.Spends && traits&(derived|timed) == 0 {
		t.meter = newMeter(name, reflect.TypeFor[V]())
	}
	s.parts = append(s.parts, t)
	return t
}

func (t *table[K, V]) partName() string { return t.name }
func (t *table[K, V]) len() int         { return t.live }
func (t *table[K, V]) written() bool    { return len(t.writes) > 0 }

// saved reports whether the table is in checkpoints.
func (t *table[K, V]) saved() bool { return t.store.Saved && t.traits&derived == 0 }

func (t *table[K, V]) at(s slot) *entry[K, V] {
	return &t.pages[uint32(s)/pageSize][uint32(s)%pageSize]
}

// present reports whether an entry can be seen.
func (t *table[K, V]) present(e *entry[K, V]) bool {
	return e.live && (e.expires == 0 || e.expires > t.now)
}

func (t *table[K, V]) setTime(now, expiry int64) {
	if t.traits&queued != 0 {
		expiry = max(expiry, t.expiry)
	}
	if t.traits&expiring != 0 {
		t.now, t.expiry = now, expiry
	}
}

// groupOf returns a key's group, or why the table cannot have the key.
func (t *table[K, V]) groupOf(key K) (uint16, error) {
	group := keyhash.Group(t.hash(key))
	switch again := key; {
	case key != again:
		return 0, fmt.Errorf("the key %s is not equal to itself", private.Mark(fmt.Sprint(key)))
	case group < t.store.First || group >= t.store.End:
		return 0, fmt.Errorf("the key %s belongs to another task; keep state only under the key that the input is grouped by", quote(key))
	}
	return uint16(group), nil
}

// insert gives a new key a slot, in which it is not yet live.
func (t *table[K, V]) insert(key K, group uint16) (*entry[K, V], slot) {
	var s slot
	if n := len(t.free); n > 0 {
		s, t.free = t.free[n-1], t.free[:n-1]
	} else {
		if s, t.used = t.used, t.used+1; s%pageSize == 0 {
			t.pages = append(t.pages, make([]entry[K, V], pageSize))
		}
	}
	e := t.at(s)
	e.key, e.group, e.indexed = key, group, true
	t.keys.Own(&e.key)
	t.index.add(t.local.Of(key), s)
	return e, s
}

// remember comes before a call changes an entry, so that the change can be undone.
func (t *table[K, V]) remember(e *entry[K, V], s slot, call int32) {
	n := len(t.writes)
	if n == cap(t.writes) {
		t.writes = append(t.writes, write[V]{})
	}
	t.writes = t.writes[:n+1]
	w := &t.writes[n] // filled in place, since a value may be large
	w.value = e.value
	w.expires, w.slot, w.call, w.live = e.expires, s, call, e.live
	t.touch(e, s)
}

// erase takes an entry's value away, in a way that can be undone.
func (t *table[K, V]) erase(e *entry[K, V], s slot, call int32) {
	t.remember(e, s, call)
	t.assign(e, s, *new(V), t.expiry, false)
}

// touch marks an entry as changed.
func (t *table[K, V]) touch(e *entry[K, V], s slot) {
	if !e.dirty {
		e.dirty, t.dirty = true, append(t.dirty, s)
	}
}

func (t *table[K, V]) assign(e *entry[K, V], s slot, value V, expires int64, live bool) {
	e.value, e.expires = value, expires
	if live != e.live {
		t.setLive(e, s, live)
	}
	if !live && !e.stored {
		t.gone = append(t.gone, s)
	}
}

func (t *table[K, V]) setLive(e *entry[K, V], s slot, live bool) {
	if e.live = live; live {
		t.live++
	} else {
		t.live--
	}
	switch {
	case t.watcher == nil:
	case live:
		t.watcher.added(s)
	default:
		t.watcher.removed(s)
	}
}

// remove frees a slot. If that is dirty, it must need no record.
func (t *table[K, V]) remove(s slot) {
	e := t.at(s)
	if e.live {
		t.setLive(e, s, false)
	}
	t.journals.end(s)
	if t.disk != nil {
		t.disk.weigh(s, 0)
	}
	t.index.remove(t.local.Of(e.key), s)
	dirty := e.dirty
	*e = entry[K, V]{}
	e.dirty, t.free = dirty, append(t.free, s)
}

// clean notes that a dirty entry has been recorded. The caller takes it off the list.
func (t *table[K, V]) clean(s slot, stored bool) {
	e := t.at(s)
	e.dirty, e.stored = false, stored && e.live
	if e.indexed && !e.live {
		t.remove(s)
	}
}

// clear removes all entries.
func (t *table[K, V]) clear() error {
	for s := range t.used {
		e := t.at(s)
		if e.dirty = false; e.indexed {
			t.remove(s)
		}
	}
	t.live, t.dirty, t.swept, t.chain, t.expiry, t.original = 0, nil, 0, chain{}, 0, nil
	if t.disk != nil {
		return t.disk.clear()
	}
	return nil
}

// forgetChanges is for a table in memory that is not saved.
func (t *table[K, V]) forgetChanges() {
	for _, s := range t.dirty {
		t.clean(s, false)
	}
	t.dirty = t.dirty[:0]
}

func (t *table[K, V]) undo(call int32) {
	for n := len(t.writes) - 1; n >= 0 && t.writes[n].call >= call; n-- {
		w := &t.writes[n]
		t.assign(t.at(w.slot), w.slot, w.value, w.expires, w.live)
		*w, t.writes = write[V]{}, t.writes[:n]
	}
	t.journals.undo(call)
}

// leastWalk is the fewest slots that a walk covers in one go.
const leastWalk = 4096

// confirm also frees the entries that came and went, such as timers that were put off. So memory follows the live
// entries, and not the rate of change, and the next entries get slots that are still in the processor's cache.
func (t *table[K, V]) confirm() {
	clear(t.writes)
	t.writes = t.writes[:0]
	t.journals.confirm()
	for _, s := range t.gone {
		if e := t.at(s); e.indexed && !e.live && !e.stored {
			t.remove(s)
		}
	}
	t.gone = t.gone[:0]
}

func (t *table[K, V]) untidy() bool {
	return len(t.journals.spoiled) > 0 || t.disk != nil && t.disk.due()
}

func (t *table[K, V]) tidy(all bool) error {
	if err := t.rebuild(); err != nil || t.disk == nil || !all && !t.disk.due() {
		return err
	}
	return t.disk.writeBack()
}

// endEpoch removes the expired entries from a part of the table, so that 32 calls cover all of it. Those removals need
// no record, since the expiry times have one.
func (t *table[K, V]) endEpoch() {
	t.forgetProgress()
	t.journals.endIdle()
	if t.disk != nil {
		t.disk.unwalked += leastWalk
		return
	}
	if !t.saved() {
		t.forgetChanges()
	}
	if t.traits&expiring == 0 {
		return
	}
	for range min(t.used, max(leastWalk, t.used/32+1)) {
		if e := t.at(t.expired); e.live && !e.dirty && !t.present(e) {
			t.remove(t.expired)
		}
		t.expired = (t.expired + 1) % t.used
	}
}
