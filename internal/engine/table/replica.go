package table

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/state/keyed"
)

// Change is what a table sends its readers: a row that is set or deleted, or the end of a resend.
type Change[K comparable, V any] struct {
	// Order rises with each change, also from a dead task to its replacement.
	Order uint64
	// Key is nil at the end of a resend. Value is nil then too, and for a row that is deleted.
	Key    *K
	Value  *V
	Resent *Resent
}

// Resent says that the changes from the order Since on have set all of a table's rows.
type Resent struct {
	Since uint64
	// For is the worker that is sure to have had them all, or [everyone].
	For int
}

const everyone = -1

// replica is a [rows] of any types.
type replica interface {
	Types() (key, value reflect.Type)
	// apply takes a column of changes, and reports whether they end a resend for a worker.
	apply(changes column.Column, worker int) (resent bool)
	// load replaces the rows by those of a checkpoint, and lets a later one follow if it is tentative. It runs user code.
	load(ctx context.Context, from *keyed.Source) error
}

// rows is one worker's copy of a table, and its [call.Rows]. All its readers there share it. Each of them is sent
// every change, so the first to have one applies it.
type rows[K comparable, V any] struct {
	types *Types[K, V]
	byKey sync.Map // of row[V]
	size  atomic.Int64
	// mirror is set between two loads.
	mirror *keyed.Mirror[K, V]

	// mu is held to write. applied is the order of the latest change.
	mu      sync.Mutex
	applied uint64
}

type row[V any] struct {
	value V
	order uint64
}

func (*rows[K, V]) Types() (key, value reflect.Type) {
	return reflect.TypeFor[K](), reflect.TypeFor[V]()
}

func (r *rows[K, V]) Peek(key K) (v V, ok bool) {
	if found, ok := r.byKey.Load(key); ok {
		return found.(row[V]).value, true
	}
	return v, false
}

func (r *rows[K, V]) Lookup(key K) (V, bool) {
	v, ok := r.Peek(key)
	if !ok || !r.types.shares {
		return v, ok
	}
	return r.copyOf(v), true
}

func (r *rows[K, V]) copyOf(v V) (copied V) {
	data, err := r.types.values.Append(nil, &v)
	if err == nil {
		err = r.types.values.Decode(data, &copied, nil)
	}
	if err != nil {
		panic(fmt.Errorf("copying a row of a table, which Peek does not: %w", err))
	}
	return copied
}

func (r *rows[K, V]) Len() int { return int(r.size.Load()) }

func (r *rows[K, V]) All(yield func(K, V) bool) {
	r.byKey.Range(func(key, found any) bool { return yield(key.(K), found.(row[V]).value) })
}

func (r *rows[K, V]) apply(changes column.Column, worker int) (resent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range changes.(*column.Of[Change[K, V]]).Values {
		switch {
		case c.Order <= r.applied:
			continue
		case c.Resent != nil:
			r.deleteBefore(c.Resent.Since)
			resent = resent || c.Resent.For == worker || c.Resent.For == everyone
		case c.Value == nil:
			r.delete(*c.Key)
		default:
			r.set(*c.Key, row[V]{*c.Value, c.Order})
		}
		r.applied = c.Order
	}
	return resent
}

func (r *rows[K, V]) set(key K, to row[V]) {
	if _, had := r.byKey.Swap(key, to); !had {
		r.size.Add(1)
	}
}

func (r *rows[K, V]) delete(key K) {
	if _, had := r.byKey.LoadAndDelete(key); had {
		r.size.Add(-1)
	}
}

func (r *rows[K, V]) deleteBefore(order uint64) {
	for key, found := range r.byKey.Range {
		if found.(row[V]).order < order {
			r.delete(key.(K))
		}
	}
}

func (r *rows[K, V]) load(ctx context.Context, from *keyed.Source) error {
	if r.mirror == nil {
		r.mirror = keyed.NewMirror(r.types.state, loading[K, V]{r})
	}
	err := r.mirror.Follow(ctx, from)
	if !from.Tentative {
		r.mirror = nil
	}
	return err
}

// loading is rows as a [keyed.Copy]. No change comes before the worker has started.
type loading[K comparable, V any] struct{ rows *rows[K, V] }

func (l loading[K, V]) Set(key K, value V) { l.rows.set(key, row[V]{value: value}) }
func (l loading[K, V]) Delete(key K)       { l.rows.delete(key) }

func (l loading[K, V]) Clear() {
	l.rows.byKey.Clear()
	l.rows.size.Store(0)
}
