package running

import (
	"fmt"
	"slices"
	"sort"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// maxTop bounds the length of a ranking, since each change holds all of it.
const maxTop = 1 << 16

// Top adds a bolt that keeps the n greatest tuples of each key, and emits them with the greatest first. compare
// orders tuples as for [slices.SortFunc]. Of two equal tuples, the one that came first ranks higher.
//
// Every tuple competes by itself. To rank values that change, use [Leaders].
func Top[K comparable, T any](b *topology.Builder, name string, in Input[K, T], n int, compare func(a, b T) int, opts ...topology.BoltOption,
) topology.Stream[Change[K, []T]] {
	checkRanking(b, name, n, compare)
	f := fold[K, T, []T, []T]{
		add: func(_ K, top []T, v T) []T {
			if len(top) == n && compare(v, top[n-1]) <= 0 {
				return top
			}
			place := sort.Search(len(top), func(i int) bool { return compare(v, top[i]) > 0 })
			return slices.Concat(top[:place], []T{v}, top[place:min(len(top), n-1)])
		},
		value: func(_ K, top []T) []T { return top },
	}
	return addRunning(b, name, in, func(*bolt.State[K, cell[[]T, []T]]) fold[K, T, []T, []T] { return f }, shaped(opts, "top", n))
}

// Leaders is [Top] for a leaderboard: a tuple replaces the earlier tuple with the same id, whether it is greater or
// less. So Leaders can rank the changes of another aggregate, with their Key as the id. Of two equal tuples, the one
// whose id came first ranks higher.
//
// It keeps the latest tuple of every id, since any of them may rise when a leader falls. A tuple costs the logarithm
// of their number. An id follows the rules of a key.
func Leaders[K, ID comparable, T any](b *topology.Builder, name string, in Input[K, T], n int, id func(T) ID, compare func(a, b T) int,
	opts ...topology.BoltOption,
) topology.Stream[Change[K, []T]] {
	checkRanking(b, name, n, compare)
	if id == nil {
		b.Refuse(name, "its id function is nil", "pass a function that says which earlier tuple a tuple replaces")
	}
	leaders := addRunning(b, name, in.AcceptRevisions(), func(state *bolt.State[K, cell[int64, []T]]) fold[K, T, int64, []T] {
		board := &board[K, ID, T]{
			n: n, compare: compare, id: id,
			heap: bolt.NewMaps[int64, contender[ID, T]](state, "heap"), places: bolt.NewMaps[ID, int64](state, "places"),
		}
		return fold[K, T, int64, []T]{add: board.add, value: board.leaders, hasMaps: true}
	}, shaped(opts, "leading", n))
	return topology.KeepsLatest(leaders)
}

// shaped refuses the stored state of a ranking of another length. Checkpoints hold this text, so it must not change.
func shaped(opts []topology.BoltOption, kind string, n int) []topology.BoltOption {
	return append(slices.Clip(opts), topology.Shaped(fmt.Sprintf("the %s %d of each key", kind, n)))
}

func checkRanking[T any](b *topology.Builder, name string, n int, compare func(a, b T) int) {
	if n < 1 || n > maxTop {
		b.Refuse(name, fmt.Sprintf("it would rank %d tuples", n), fmt.Sprintf("choose a number from 1 to %d", maxTop))
	}
	if compare == nil {
		b.Refuse(name, "its compare function is nil", "pass a function that orders two tuples")
	}
}
