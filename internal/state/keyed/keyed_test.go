package keyed_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

// task is a table with all that an engine keeps beside it.
type task[K comparable, V any] struct {
	*keyed.Table[K, V]
	state keyed.Handle[K, V]
	call  int32
	chain keyed.Chain
}

func load[K comparable, V any](t require.TestingT, store checkpoint.Store, layers []checkpoint.Layer, index, tasks int, ttl time.Duration,
	expendable ...string,
) (*task[K, V], error) {
	kind, err := keyed.For[K, V]()
	require.NoError(t, err)
	first, end := keyhash.Range(index, tasks)
	k := &task[K, V]{Table: kind.New(first, end, ttl)}
	k.state.Bind(k.Table, &k.call)
	k.SetTime(time.Now())
	k.chain, err = k.Load(context.Background(), store, layers, expendable)
	return k, err
}

func empty[K comparable, V any](t require.TestingT, ttl time.Duration) *task[K, V] {
	k, err := load[K, V](t, nil, nil, 0, 1, ttl)
	require.NoError(t, err)
	return k
}

func (k *task[K, V]) save(t require.TestingT, store checkpoint.Store) []checkpoint.Layer {
	k.Confirm()
	if cut := k.Cut(); cut != nil {
		require.NoError(t, cut.Store(context.Background(), store, 1, &k.chain))
	}
	return k.chain.Layers
}

func TestTablesFollowAMapThroughUndoingSavingAndRescaling(t *testing.T) {
	hash, err := keyhash.For[int]()
	require.NoError(t, err)
	rapid.Check(t, func(t *rapid.T) {
		store, model, tasks := new(rig.Store), map[int]int{}, []*task[int, int]{empty[int, int](t, 0)}
		owner := func(key int) *task[int, int] { return tasks[keyhash.Task(hash(key), len(tasks))] }
		for key := range rapid.SampledFrom([]int{0, 0, 0, 0, 9000}).Draw(t, "keys") { // enough for a round of several cuts
			owner(key).state.Set(key, key)
			model[key] = key
		}
		tasks[0].Confirm()
		save := func() (layers []checkpoint.Layer) {
			for _, k := range tasks {
				layers = append(layers, k.save(t, store)...)
			}
			return layers
		}
		for range rapid.IntRange(1, 25).Draw(t, "steps") {
			switch rapid.IntRange(0, 6).Draw(t, "step") {
			case 0:
				layers := save()
				tasks = make([]*task[int, int], rapid.IntRange(1, 5).Draw(t, "tasks"))
				for i := range tasks {
					tasks[i], err = load[int, int](t, store, layers, i, len(tasks), 0)
					require.NoError(t, err)
				}
			case 1, 2:
				save()
			default:
				key, value := rapid.IntRange(0, 9).Draw(t, "key"), rapid.IntRange(-2, 5).Draw(t, "value")
				k := owner(key)
				if k.call = 0; value < 0 {
					k.state.Delete(key)
					delete(model, key)
				} else {
					k.state.Set(key, value)
					model[key] = value
				}
				k.call = 1 // which fails
				k.state.Delete(key)
				k.state.Set(key, 99)
				k.Undo(1)
				k.Confirm()
			}
		}
		got, keys := map[int]int{}, 0
		for _, k := range tasks {
			maps.Insert(got, k.state.All)
			keys += k.Len()
		}
		require.True(t, maps.Equal(model, got))
		require.Len(t, model, keys)
	})
}

func TestAChainStaysShortAndACutSmall(t *testing.T) {
	const keys = 20_000
	store, k := new(rig.Store), empty[int, int](t, 0)
	for key := range keys {
		k.state.Set(key, key)
	}
	size := func(l checkpoint.Layer) int {
		data, err := checkpoint.Read(t.Context(), store, l.Object)
		require.NoError(t, err)
		return len(data)
	}
	whole := size(k.save(t, store)[0])
	for i := range 30 {
		k.state.Set(i, -1)
		layers := k.save(t, store)
		require.LessOrEqual(t, len(layers), 10)
		require.Less(t, size(layers[len(layers)-1]), whole/2)
	}
	assert.Nil(t, k.Cut(), "nothing has changed")
	again, err := load[int, int](t, store, k.chain.Layers, 0, 1, 0)
	require.NoError(t, err)
	assert.Equal(t, maps.Collect(k.state.All), maps.Collect(again.state.All))
}

func TestALookupSharesNothing(t *testing.T) {
	k := empty[string, map[string][]int](t, 0)
	k.state.Set("k", map[string][]int{"a": {1}})
	v, _ := k.state.Lookup("k")
	v["a"][0], v["b"] = 2, nil
	v, _ = k.state.Peek("k")
	assert.Equal(t, map[string][]int{"a": {1}}, v)
}

func TestKeysExpireAlsoAcrossACheckpoint(t *testing.T) {
	store, k, start := new(rig.Store), empty[string, int](t, time.Minute), time.Unix(1e9, 0)
	for i, key := range []string{"old", "new"} {
		k.SetTime(start.Add(time.Duration(i) * time.Second))
		k.state.Set(key, i)
	}
	again, err := load[string, int](t, store, k.save(t, store), 0, 1, time.Minute)
	require.NoError(t, err)
	for _, k := range []*task[string, int]{k, again} {
		k.SetTime(start.Add(time.Minute - 1))
		assert.Len(t, maps.Collect(k.state.All), 2)
		k.SetTime(start.Add(time.Minute))
		_, ok := k.state.Lookup("old")
		assert.False(t, ok)
		k.Expire()
		assert.Equal(t, 1, k.Len())
		assert.Equal(t, []string{"new"}, slices.Collect(maps.Keys(maps.Collect(k.state.All))))
	}
}

func TestWithoutATTLOnlyTheKeysThatHaveNotExpiredStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, k := new(rig.Store), empty[string, int](t, time.Minute)
		k.state.Set("old", 1)
		k.SetTime(time.Now().Add(time.Minute))
		k.state.Set("new", 2)
		time.Sleep(90 * time.Second)
		for range 2 { // the second time, long after both would have expired
			var err error
			k, err = load[string, int](t, store, k.save(t, store), 0, 1, 0)
			require.NoError(t, err)
			assert.Equal(t, map[string]int{"new": 2}, maps.Collect(k.state.All))
			assert.Equal(t, 1, k.Len())
			time.Sleep(time.Hour)
		}
	})
}

func TestTypesMayChangeOnlyWhereNothingIsMisread(t *testing.T) {
	type (
		before struct{ Count int32 }
		after  struct {
			Name  string
			Count int64
		}
	)
	store, k := new(rig.Store), empty[int32, before](t, 0)
	k.state.Set(5, before{Count: 2})
	layers := k.save(t, store)

	wider, err := load[int64, after](t, store, layers, 0, 1, 0)
	require.NoError(t, err)
	assert.Equal(t, map[int64]after{5: {Count: 2}}, maps.Collect(wider.state.All))
	_, err = load[int32, struct{ Count string }](t, store, layers, 0, 1, 0)
	require.ErrorContains(t, err, "stored with other types")
	_, err = load[float64, before](t, store, layers, 0, 1, 0)
	assert.ErrorContains(t, err, "another type of key")
}

func FuzzLoad(f *testing.F) {
	store, k := new(rig.Store), empty[string, []int](f, time.Hour)
	k.state.Set("a", []int{1})
	k.state.Set("b", nil)
	k.state.Delete("b")
	seed, err := checkpoint.Read(f.Context(), store, k.save(f, store)[0].Object)
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		store := new(rig.Store)
		o, err := checkpoint.Write(t.Context(), store, 1, data)
		require.NoError(t, err)
		if k, err := load[string, []int](t, store, []checkpoint.Layer{{Object: o, End: keyhash.Groups}}, 0, 1, 0); err == nil {
			require.Len(t, maps.Collect(k.state.All), k.Len())
		}
	})
}
