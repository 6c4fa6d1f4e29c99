package keyed

import (
	"slices"

	"github.com/gale-stream/gale/internal/state/keyhash"
)

// Maps is a session's access to a map for each key. bolt.Maps has the same underlying type.
type Maps[K, M comparable, E any] struct {
	entries Handle[member[K, M], E]
	// sizes counts each key's entries, unless those expire.
	sizes Handle[K, int]
	index *members[K, M, E]
}

// members finds the entries of a key: those in memory by its lanes, and those on disk by the bytes of the key.
type members[K, M comparable, E any] struct {
	table *table[member[K, M], E]
	lanes lanes[K]
	keys  keyhash.Bytes[K]
}

func (x *members[K, M, E]) added(s slot)   { x.lanes.add(x.table.at(s).key.Key, s) }
func (x *members[K, M, E]) removed(s slot) { x.lanes.remove(x.table.at(s).key.Key, s) }

// NewMaps declares the maps of a name.
func NewMaps[M comparable, E any, K comparable, V any](s *State[K, V], name string) *Maps[K, M, E] {
	own, ok := declare(s, name, func(store *Store) (*Maps[K, M, E], error) {
		kind, err := kindFor[member[K, M], E](member[K, M].owner)
		if err != nil {
			return nil, err
		}
		sizeKind, err := For[K, int]()
		entries := kind.newTable(store, mapPart+name, expiring)
		index := &members[K, M, E]{table: entries, keys: sizeKind.keys}
		entries.watcher = index
		m := &Maps[K, M, E]{entries.handle(&store.own), sizeKind.newTable(store, sizePart+name, derived).handle(&store.own), index}
		entries.onLoad = m.countLoaded
		return m, err
	})
	if !ok {
		return new(Maps[K, M, E])
	}
	return &Maps[K, M, E]{own.entries.table.handle(s.values.session), own.sizes.table.handle(s.values.session), own.index}
}

// Peek is [Handle.Peek] for an entry.
func (m *Maps[K, M, E]) Peek(key K, entry M) (E, bool) {
	return m.entries.Peek(member[K, M]{key, entry})
}

// Lookup is [Handle.Lookup] for an entry.
func (m *Maps[K, M, E]) Lookup(key K, entry M) (E, bool) {
	return m.entries.Lookup(member[K, M]{key, entry})
}

// Set is [Handle.Set] for an entry.
func (m *Maps[K, M, E]) Set(key K, entry M, e E) {
	if m.entries.Set(member[K, M]{key, entry}, e) {
		m.count(key, 1)
	}
}

// Update is [Handle.Update] for an entry.
func (m *Maps[K, M, E]) Update(key K, entry M, change func(*E)) {
	if m.entries.Update(member[K, M]{key, entry}, change) {
		m.count(key, 1)
	}
}

// Delete is [Handle.Delete] for an entry.
func (m *Maps[K, M, E]) Delete(key K, entry M) {
	if m.entries.Delete(member[K, M]{key, entry}) {
		m.count(key, -1)
	}
}

func (m *Maps[K, M, E]) counted() bool {
	return m.entries.table == nil || m.entries.table.traits&expiring == 0
}

func (m *Maps[K, M, E]) count(key K, more int) {
	if !m.counted() {
		return
	}
	if n, _ := m.sizes.Peek(key); n+more > 0 {
		m.sizes.Set(key, n+more)
	} else {
		m.sizes.Delete(key)
	}
}

// Len returns the number of a key's entries.
func (m *Maps[K, M, E]) Len(key K) (n int) {
	if m.counted() {
		n, _ = m.sizes.Peek(key)
		return n
	}
	m.All(key, func(M, E) bool { n++; return true })
	return n
}

// All yields a key's entries, whose values are not copied. yield may use the maps.
func (m *Maps[K, M, E]) All(key K, yield func(M, E) bool) {
	m.entries.session.lock()
	slots := m.index.lanes.slots(key)
	m.entries.session.unlock()
	var prefix []byte
	if m.entries.table.disk != nil {
		prefix = m.index.keys.Append(nil, key)
	}
	m.entries.each(prefix, slices.Values(slots), func(at member[K, M], e E) bool { return yield(at.Entry, e) })
}

// Clear deletes a key's entries.
func (m *Maps[K, M, E]) Clear(key K) {
	m.All(key, func(entry M, _ E) bool { m.entries.Delete(member[K, M]{key, entry}); return true })
	m.sizes.Delete(key)
}

func (m *Maps[K, M, E]) countLoaded(e *entry[member[K, M], E], was bool) {
	switch {
	case e.live == was:
		return
	case was:
		m.count(e.key.Key, -1)
	default:
		m.count(e.key.Key, 1)
	}
	m.sizes.table.store.settle()
}

func (m *Maps[K, M, E]) loaded() {
	sizes := m.sizes.table
	if m.counted() && m.entries.table.progress.whole {
		if err := sizes.clear(); err != nil {
			panic(err)
		}
		for at := range m.entries.All {
			m.count(at.Key, 1)
			sizes.store.settle()
		}
	}
	if sizes.disk == nil { // or else the first epoch's end would have to
		sizes.forgetChanges()
	}
}

func (m *Maps[K, M, E]) find(key any, found *Found) (err error) {
	m.All(key.(K), func(entry M, e E) bool {
		err = addRow(found, m.entries.table.name, member[K, M]{key.(K), entry}, e)
		return err == nil && !found.More
	})
	return err
}
