package window

import (
	"iter"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// Joined holds the tuples of both streams in one window of one key. One side may be empty, which is
// what an outer join looks for.
type Joined[L, R any] struct {
	Left  []L
	Right []R
}

// Pairs returns each left tuple with each right one: the inner join.
func (j Joined[L, R]) Pairs() iter.Seq2[L, R] {
	return func(yield func(L, R) bool) {
		for _, left := range j.Left {
			for _, right := range j.Right {
				if !yield(left, right) {
					return
				}
			}
		}
	}
}

// Either is a tuple from one side of a [Join]. The other side is nil.
type Either[L, R any] struct {
	Left  *L
	Right *R
}

// Join is [Collect] for two streams with the same keys. Either both must have event time, or neither. Besides the
// named bolt it adds the bolts NAME-left and NAME-right, which convert both streams to [Either].
func Join[K comparable, L, R any](b *topology.Builder, name string, left Input[K, L], right Input[K, R], shape Shape, opts ...topology.BoltOption,
) (results topology.Stream[Result[K, Joined[L, R]]], stragglers topology.Stream[Either[L, R]]) {
	left.check(b, name)
	right.check(b, name)
	if (left.at == nil) != (right.at == nil) {
		b.Refuse(name, "only one of its inputs has event time", "call EventTime on both, or on neither")
	}
	both := Input[K, Either[L, R]]{key: whichever(left.key, right.key)}
	if left.at != nil {
		both.at = whichever(left.at, right.at)
	}
	lefts := addSide(b, name+"-left", left, func(v L) (Either[L, R], error) { return Either[L, R]{Left: &v}, nil })
	rights := addSide(b, name+"-right", right, func(v R) (Either[L, R], error) { return Either[L, R]{Right: &v}, nil })
	grouped := topology.Merge(topology.ByKey(lefts, both.key), topology.ByKey(rights, both.key))
	return addWindows(b, name, grouped, both, shape, joining[L, R](), opts)
}

// addSide adds a bolt that is as wide as its input, and keeps the order of each key.
func addSide[K comparable, T, E any](b *topology.Builder, name string, in Input[K, T], wrap func(T) (E, error)) topology.Stream[E] {
	return topology.AddBolt(b, name, in.grouped(), bolt.Map(wrap), topology.Parallelism(max(1, in.stream.Parallelism())))
}

func whichever[L, R, V any](left func(L) V, right func(R) V) func(Either[L, R]) V {
	return func(e Either[L, R]) V {
		if e.Left != nil {
			return left(*e.Left)
		}
		return right(*e.Right)
	}
}

func joining[L, R any]() fold[Either[L, R], Joined[L, R]] {
	return fold[Either[L, R], Joined[L, R]]{
		add: func(j Joined[L, R], e Either[L, R]) Joined[L, R] {
			if e.Left != nil {
				j.Left = append(j.Left, *e.Left)
			} else {
				j.Right = append(j.Right, *e.Right)
			}
			return j
		},
		merge: func(a, b Joined[L, R]) Joined[L, R] {
			return Joined[L, R]{Left: append(a.Left, b.Left...), Right: append(a.Right, b.Right...)}
		},
		keeps: true,
	}
}
