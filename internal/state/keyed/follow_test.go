package keyed_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/disk"
	"github.com/gale-stream/gale/internal/state/disk/disktest"
	"github.com/gale-stream/gale/internal/state/keyed"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

// rationed is a store that lacks every chunk after the first few that are read.
type rationed struct {
	checkpoint.Store
	left, bytes int
}

func (r *rationed) Get(ctx context.Context, ref checkpoint.Ref) ([]byte, error) {
	if r.left--; r.left < 0 {
		return nil, checkpoint.ErrMissing
	}
	chunk, err := r.Store.Get(ctx, ref)
	r.bytes += len(chunk)
	return chunk, err
}

func (k *task[K, V]) source(store checkpoint.Store, piece checkpoint.Piece) *keyed.Source {
	return &keyed.Source{Store: store, Piece: &piece, Epoch: k.epoch - 1, Now: k.now, Expendable: []string{"Gone"}}
}

func (k *task[K, V]) follow(t *rapid.T, store checkpoint.Store, piece checkpoint.Piece, swept bool) {
	if swept {
		store = &rationed{Store: store, left: rapid.IntRange(0, 4).Draw(t, "chunks")}
	}
	if err := k.Follow(context.Background(), k.source(store, piece)); !swept || !errors.Is(err, checkpoint.ErrMissing) {
		require.NoError(t, err)
	}
}

// The value of the next version lacks a field of the one before.
type (
	wide struct {
		N    int32
		Gone int `cbor:",omitempty"`
	}
	narrow struct{ N int64 }
)

type version[V any] struct {
	*task[int, V]
	cells *keyed.Maps[int, int, int]
	lists *keyed.Lists[int, int]
}

func newVersion[V any](t require.TestingT, s settings) version[V] {
	k := open[int, V](t, s)
	k.LengthenRounds()
	return version[V]{k, keyed.NewMaps[int, int](k.all, "cells"), keyed.NewLists[int](k.all, "lists")}
}

// contents returns all that a bolt can see.
func (v version[V]) contents(t require.TestingT) map[int][]any {
	all := map[int][]any{}
	for key := range modelKeys {
		value, ok := v.state.Peek(key)
		cells, list := map[int]int{}, []int{}
		v.cells.All(key, func(entry, e int) bool { cells[entry] = e; return true })
		v.lists.All(key, func(e int) bool { list = append(list, e); return true })
		all[key] = []any{value, ok, cells, v.cells.Len(key), list, v.lists.Len(key)}
		v.confirm(t)
	}
	return all
}

// pass lets some seconds go by, on both clocks.
func (v version[V]) pass(seconds int) {
	v.setTime(v.now.Add(time.Duration(seconds) * time.Second))
	v.watermark, v.horizon = v.now, v.now
}

func drawExpiry(t *rapid.T) settings {
	s := rapid.SampledFrom([]settings{{}, {ttl: 3 * time.Second}, {ttl: 8 * time.Second}, {ttl: 3 * time.Second, eventTime: true}}).Draw(t, "expiry")
	if s.now = start; rapid.Bool().Draw(t, "disk") {
		s.disk = disktest.New(1<<10, nil)
	}
	return s
}

func changeAny(t *rapid.T, v version[wide]) {
	key, n := rapid.IntRange(0, modelKeys-1).Draw(t, "key"), rapid.IntRange(0, 3).Draw(t, "n")
	rapid.SampledFrom([]func(){
		func() { v.state.Set(key, wide{N: int32(n)}) },
		func() { v.state.Set(key, wide{N: int32(n), Gone: n / 3}) },
		func() { v.state.Delete(key) },
		func() { v.cells.Set(key, n, key) },
		func() { v.cells.Delete(key, n) },
		func() { v.lists.Append(key, n) },
		func() { v.lists.Append(key, -n) },
		func() { v.lists.DropFirst(key, n) },
	}).Draw(t, "change")()
	v.confirm(t)
}

type mapCopy map[int]narrow

func (m mapCopy) Set(key int, v narrow) { m[key] = v }
func (m mapCopy) Delete(key int)        { delete(m, key) }
func (m mapCopy) Clear()                { clear(m) }

func TestFollowingAnyCheckpointsIsLoadingTheLast(t *testing.T) {
	kind, err := keyed.For[int, narrow]()
	require.NoError(t, err)
	rapid.Check(t, func(t *rapid.T) {
		store, old, s := new(rig.Store), newVersion[wide](t, drawExpiry(t)), drawExpiry(t)
		next, fresh := newVersion[narrow](t, s), newVersion[narrow](t, s)
		mirrored, copied := mapCopy{}, mapCopy{}
		mirror := keyed.NewMirror(kind, mirrored)
		var piece, values checkpoint.Piece
		for left := rapid.IntRange(1, 25).Draw(t, "epochs"); left > 0; left-- {
			old.pass(rapid.IntRange(0, 1).Draw(t, "seconds"))
			for range rapid.IntRange(0, 6).Draw(t, "changes") {
				changeAny(t, old)
			}
			piece, values.Layers = old.save(t, store), nil
			for _, layer := range piece.Layers {
				if layer.Part == "" {
					values.Layers, values.Expiry = append(values.Layers, layer), piece.Expiry
				}
			}
			next.now, next.epoch = old.now, old.epoch
			if how := rapid.IntRange(0, 5).Draw(t, "how"); left == 1 || how > 0 {
				next.follow(t, store, piece, left > 1 && how == 1)
				require.NoError(t, mirror.Follow(context.Background(), next.source(store, values)))
			}
		}
		fresh.now, fresh.epoch = old.now, old.epoch
		require.NoError(t, fresh.load(store, piece, "Gone"))
		require.NoError(t, keyed.NewMirror(kind, copied).Follow(context.Background(), next.source(store, values)))
		require.Equal(t, copied, mirrored)

		for range 4 { // they also expire alike, and store the same
			want := fresh.contents(t)
			require.Equal(t, want, next.contents(t))
			fresh.save(t, store)
			piece = next.save(t, store)
			s.now, s.epoch = next.now, next.epoch-1
			again := newVersion[narrow](t, s)
			require.NoError(t, again.load(store, piece), "the dropped field is gone for good")
			require.Equal(t, fresh.contents(t), again.contents(t))
			fresh.pass(2)
			next.pass(2)
		}
	})
}

func TestTheLastLoadReadsOnlyTheLastChanges(t *testing.T) {
	onBoth(t, func(t *testing.T, backend *disk.Backend) {
		const keys = 12_000
		store, old, next := new(rig.Store), empty[int, wide](t, settings{disk: backend}), open[int, narrow](t, settings{disk: backend})
		for key := range keys {
			old.state.Set(key, wide{N: 1, Gone: 1})
		}
		for key := range 8 { // more than a round
			require.NoError(t, next.Follow(t.Context(), next.source(store, old.save(t, store))))
			old.state.Delete(key)
		}
		old.brief = true
		metered := &rationed{Store: store, left: math.MaxInt}
		require.NoError(t, next.Follow(t.Context(), next.source(metered, old.save(t, store))))
		assert.Less(t, metered.bytes, 100)
		assert.Equal(t, keys-8, next.Len())

		again, err := load[int, narrow](t, store, next.save(t, store), settings{})
		require.NoError(t, err)
		assert.True(t, maps.Equal(maps.Collect(next.state.All), maps.Collect(again.state.All)))
	})
}

func TestAStoreThatLoadsWholeFollowsNoFurther(t *testing.T) {
	store, old, next := new(rig.Store), empty[int, int](t, settings{ttl: time.Hour}), open[int, int](t, settings{})
	read := func(tentative bool) (bytes int) {
		metered := &rationed{Store: store, left: math.MaxInt}
		from := next.source(metered, old.save(t, store))
		from.Tentative = tentative
		require.NoError(t, next.Follow(t.Context(), from))
		return metered.bytes
	}
	old.state.Set(1, 10)
	assert.Positive(t, read(true))
	old.state.Set(2, 20)
	assert.Zero(t, read(true))
	read(false)
	assert.Equal(t, map[int]int{1: 10, 2: 20}, maps.Collect(next.state.All))
}
