package keyed

import (
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

// StoreMap stores a map as the state of all key groups, as if each key had been set at the given time.
func StoreMap[K comparable, V any](ctx context.Context, s checkpoint.Store, values map[K]V, ttl time.Duration, now time.Time) ([]checkpoint.Layer, error) {
	kind, err := For[K, V]()
	if err != nil || len(values) == 0 {
		return nil, err
	}
	t := kind.New(0, keyhash.Groups, ttl)
	t.SetTime(now)
	for key, v := range values {
		at, err := t.insert(key)
		if err != nil {
			return nil, err
		}
		t.change(t.at(at), at, 0, v, true)
	}
	t.Confirm()
	var chain Chain
	err = t.Cut().Store(ctx, s, 0, &chain)
	return chain.Layers, err
}

// CopyTo adds the table's keys to a map, with copies of their values. It fails unless into is a map[K]V.
func (t *Table[K, V]) CopyTo(into any) error {
	values, ok := into.(map[K]V)
	if !ok {
		return fmt.Errorf("it is a %T, not a %T", values, into)
	}
	h := Handle[K, V]{table: t}
	for key := range h.All {
		values[key], _ = h.Lookup(key)
	}
	return nil
}
