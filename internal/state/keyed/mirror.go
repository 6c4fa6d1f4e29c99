package keyed

import (
	"context"

	"github.com/gale-stream/gale/internal/state/keyhash"
)

// Copy is a map that is kept elsewhere.
type Copy[K comparable, V any] interface {
	Set(key K, value V)
	Delete(key K)
	Clear()
}

// Mirror makes a [Copy] hold the values of one checkpoint after another, of all key groups. The values share memory with it.
type Mirror[K comparable, V any] struct {
	values *table[K, V]
	to     Copy[K, V]
}

// NewMirror returns a mirror whose first load replaces all that the copy holds.
func NewMirror[K comparable, V any](kind Kind[K, V], to Copy[K, V]) *Mirror[K, V] {
	t := NewStore(kind, Config{End: keyhash.Groups}).values.(*table[K, V])
	t.onLoad = func(e *entry[K, V], _ bool) {
		if e.live {
			to.Set(e.key, e.value)
		} else {
			to.Delete(e.key)
		}
	}
	return &Mirror[K, V]{values: t, to: to}
}

// Follow is as [Store.Follow].
func (m *Mirror[K, V]) Follow(ctx context.Context, from *Source) error {
	t := m.values
	if t.store.ignores(from) {
		return nil
	}
	if err := t.store.loadParts(ctx, from); err != nil {
		return err
	}
	if t.progress.whole {
		m.to.Clear()
		h := t.handle(&t.store.own)
		for key, value := range h.All {
			m.to.Set(key, value)
		}
	}
	t.loaded()
	return nil
}
