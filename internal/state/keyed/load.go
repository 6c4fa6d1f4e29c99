package keyed

import (
	"context"
	"errors"
	"fmt"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/stored"
)

// A loader applies layers to a table.
type loader[K comparable, V any] struct {
	table *table[K, V]
	from  *Source
	// then is the present time by the clock that the stored expiries go by. sameClock says that the table's go by it too.
	then      int64
	sameClock bool
	plan      plan
}

// load applies the layers of a chain that the table lacks. If one cannot be read, the table is left as of the one before.
func (t *table[K, V]) load(ctx context.Context, from *Source, layers []checkpoint.Layer) error {
	if t.traits&derived != 0 {
		return nil
	}
	l := loader[K, V]{table: t, from: from, then: from.Now.UnixNano()}
	if byEventTime := from.Piece.Expiry; byEventTime != nil {
		l.then = int64(byEventTime.Through)
	}
	l.sameClock = t.traits&expiring != 0 && t.store.EventTime == (from.Piece.Expiry != nil)
	layers = t.store.ownLayers(layers)
	if err := l.prepare(layers); err != nil {
		return err
	}
	t.store.Begin(from.Now, from.Epoch+1)
	for i, layer := range layers {
		if !l.plan.needs(layer, i) {
			continue
		}
		data, err := checkpoint.Read(ctx, from.Store, layer.Object)
		if err == nil {
			err = l.apply(data, layer, i)
		}
		if err != nil {
			return inPart(t.name, err)
		}
		l.plan.applied(layer, i)
	}
	return l.finish(layers)
}

// ownLayers cuts layers down to the store's key groups.
func (s *Store) ownLayers(layers []checkpoint.Layer) (own []checkpoint.Layer) {
	for _, layer := range layers {
		if layer.First, layer.End = max(layer.First, s.First), min(layer.End, s.End); layer.First < layer.End {
			own = append(own, layer)
		}
	}
	return own
}

// prepare makes the plan, and removes the entries that the layers do not build on.
func (l *loader[K, V]) prepare(layers []checkpoint.Layer) error {
	if l.table.progress != nil {
		if l.plan = l.table.progress.planFor(layers); l.plan.keepsAny() {
			return l.dropStale()
		}
	}
	l.table.progress = newProgress(l.table.store.First, l.table.store.End)
	l.plan = l.table.progress.planFor(nil)
	return l.table.clear()
}

func (l *loader[K, V]) dropStale() (err error) {
	if !l.plan.anyStale() {
		return nil
	}
	drop := func(key K, group uint16) bool {
		if l.plan.stale(int(group)) {
			err = l.put(&entry[K, V]{key: key})
		}
		return err == nil
	}
	if l.table.disk != nil {
		scanErr := l.table.disk.eachKey(drop)
		err = errors.Join(err, scanErr, l.table.disk.endLayer())
	}
	for s := slot(0); l.table.disk == nil && s < l.table.used; s++ {
		if e := l.table.at(s); e.live {
			drop(e.key, e.group)
		}
	}
	l.plan.dropped()
	return err
}

// finish follows the last of the layers.
func (l *loader[K, V]) finish(layers []checkpoint.Layer) error {
	rewrite := l.table.progress.rewrite
	if rewrite {
		layers = nil
	}
	l.table.chain = chain{layers: layers}
	if l.table.disk != nil {
		return l.table.disk.loaded(rewrite, l.table.progress.whole)
	}
	if rewrite && l.table.saved() && l.table.original == nil {
		l.table.original = l.table.copyOriginal()
	}
	return nil
}

func (t *table[K, V]) loaded() {
	if t.progress != nil {
		t.progress.whole = false
	}
}

func (t *table[K, V]) forgetProgress() { t.progress = nil }

func inPart(name string, err error) error {
	if name == "" {
		return err
	}
	what, _ := describePart(name)
	return fmt.Errorf("%s: %w", what, err)
}

func (l *loader[K, V]) apply(data []byte, layer checkpoint.Layer, index int) error {
	var sections []section
	if err := stored.Decode(data, &sections); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	for _, s := range sections {
		if s.Group < layer.First || s.Group >= layer.End || !l.plan.lacks(s.Group, index) {
			continue
		}
		var ch changes[K, V]
		dropped, err := stored.DecodeWithout(s.Changes, &ch, l.from.Expendable)
		if err != nil {
			return fmt.Errorf("it was stored with other types: %w", err)
		}
		l.table.progress.rewrite = l.table.progress.rewrite || dropped
		if err := l.applyGroup(s.Group, &ch); err != nil {
			return err
		}
	}
	if l.table.disk != nil {
		return l.table.disk.endLayer()
	}
	return nil
}

func (l *loader[K, V]) applyGroup(group int, ch *changes[K, V]) error {
	if len(ch.Values) != len(ch.Keys) || len(ch.Expires) > 0 && len(ch.Expires) != len(ch.Keys) {
		return errors.New("it is damaged: its keys and values do not pair up")
	}
	var e entry[K, V]
	for _, e.key = range ch.Removed {
		if err := l.put(&e); err != nil {
			return err
		}
	}
	for i, key := range ch.Keys {
		own, err := l.table.groupOf(key)
		if err != nil || int(own) != group {
			return errors.New("it was stored with another type of key")
		}
		e = entry[K, V]{key: key, value: ch.Values[i], group: own, live: true}
		if len(ch.Expires) > 0 {
			e.expires = ch.Expires[i]
		}
		l.adopt(&e)
		if err := l.put(&e); err != nil {
			return err
		}
	}
	return nil
}

// adopt fits an entry's expiry to the table. An entry whose TTL has been removed, or goes by another clock, is kept
// unless it has expired. It then has no expiry until it is set again, but in a queued table all must have one.
func (l *loader[K, V]) adopt(e *entry[K, V]) {
	if e.expires != 0 && !l.sameClock {
		e.live, e.expires = e.expires > l.then, 0
		l.table.progress.rewrite, l.table.store.altered = true, true
	}
	if l.table.traits&queued != 0 && l.table.traits&expiring != 0 {
		if e.expires == 0 {
			e.expires = l.table.expiry
			l.table.progress.rewrite, l.table.store.altered = true, true
		}
		l.table.expiry = max(l.table.expiry, e.expires)
	}
}

// put sets or removes an entry.
func (l *loader[K, V]) put(from *entry[K, V]) (err error) {
	whole, was := l.table.progress.whole, false
	switch {
	case l.table.disk == nil:
		was = l.putInMemory(from)
	case whole:
		_, err = l.table.disk.add(from, false)
	default:
		was, err = l.table.disk.replace(from)
	}
	if err == nil && !whole && l.table.onLoad != nil {
		l.table.onLoad(from, was)
	}
	return err
}

// putInMemory reports whether the key had a value.
func (l *loader[K, V]) putInMemory(from *entry[K, V]) (was bool) {
	e, s := l.table.find(from.key)
	was = e != nil
	switch {
	case from.live:
		if e == nil {
			e, s = l.table.insert(from.key, from.group)
		}
		e.stored = true
		l.table.assign(e, s, from.value, from.expires, true)
	case e != nil:
		l.table.remove(s)
	default:
		return false
	}
	l.table.original.set(s, e)
	return was
}
