package keyed

import (
	"context"
	"fmt"
	"reflect"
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

// Copy adds the keys of a [Table] to a map, with copies of their values. It fails if the table has
// other types.
func Copy[K comparable, V any](into map[K]V, table any) error {
	t, ok := table.(*Table[K, V])
	if !ok {
		return fmt.Errorf("it is a %v, not a %T", table.(interface{ mapType() reflect.Type }).mapType(), into)
	}
	h := Handle[K, V]{table: t}
	for key := range h.All {
		into[key], _ = h.Lookup(key)
	}
	return nil
}

func (*Table[K, V]) mapType() reflect.Type { return reflect.TypeFor[map[K]V]() }
