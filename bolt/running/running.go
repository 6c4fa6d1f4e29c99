// Package running keeps an aggregate of all of each key's tuples so far, and emits the keys whose aggregate has changed.
//
// The aggregates are keyed state, so they are checkpointed and move with a rebalance. A [Change] covers all epochs so
// far, and a shadowed sink gets it with the level of those epochs.
package running

import (
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// Input is a stream whose tuples have a key. Each key has its own aggregate.
type Input[K comparable, T any] struct {
	stream    topology.Stream[T]
	key       func(T) K
	eachTuple bool
	revised   bool
}

// ByKey keys a stream, under the rules of [topology.ByKey].
func ByKey[T any, K comparable](s topology.Stream[T], key func(T) K) Input[K, T] {
	return Input[K, T]{stream: s, key: key}
}

// Global gives all tuples one key, and so one task.
func Global[T any](s topology.Stream[T]) Input[struct{}, T] {
	return ByKey(s, func(T) struct{} { return struct{}{} })
}

// EachTuple emits a change in the call of each tuple that makes one. By default, a key's changes are combined, and
// emitted when the epoch ends.
func (in Input[K, T]) EachTuple() Input[K, T] {
	in.eachTuple = true
	return in
}

// AcceptRevisions allows input that stems from a window's early results or corrections. The aggregate must then let a
// result replace the earlier ones of its window. Otherwise such input is refused: use [topology.Stream.Finals].
func (in Input[K, T]) AcceptRevisions() Input[K, T] {
	in.revised = true
	return in
}

// Change says that the value of a key has changed. To aggregate changes again, take Previous out and put Value in.
// A topology that does so rewinds after a worker's death, as [topology.Retracts] explains.
type Change[K comparable, V any] struct {
	Key   K
	Value V
	// Previous is the Value of the key's previous change, or the zero value if this is its first. After a return to a
	// checkpoint, the previous change is the last before that checkpoint.
	Previous V
	// First is set for a key's first change, and for its first after it has expired.
	First bool
}

// Aggregate adds a bolt that folds each key's tuples into one value. The zero A is the aggregate of no tuples.
//
// add may change and return its first argument. It must depend on its arguments alone, since it may be called again
// with an earlier tuple to undo a failed call. A change has a copy of the aggregate, so use [Summarize] for a large one.
func Aggregate[K comparable, T, A any](b *topology.Builder, name string, in Input[K, T], add func(A, T) A, opts ...topology.BoltOption,
) topology.Stream[Change[K, A]] {
	return Summarize(b, name, in, add, func(a A) A { return a }, opts...)
}

// Summarize is [Aggregate], but emits the changes of what summary makes of the aggregate, such as the mean of a sum
// and a count. summary must not change its argument, and is never given the aggregate of no tuples.
//
// Only the summary is copied, so it may refer to parts of the aggregate, which may be of any size.
func Summarize[K comparable, T, A, S any](b *topology.Builder, name string, in Input[K, T], add func(A, T) A, summary func(A) S,
	opts ...topology.BoltOption,
) topology.Stream[Change[K, S]] {
	if add == nil {
		b.Refuse(name, "its add function is nil", "pass an add function")
	}
	if summary == nil {
		b.Refuse(name, "its summary function is nil", "pass a summary function, or use Aggregate")
	}
	f := fold[K, T, A, S]{
		add:     func(_ K, a A, v T) A { return add(a, v) },
		value:   func(_ K, a A) S { return summary(a) },
		inPlace: bolt.Copier[A]() != nil,
	}
	if own := bolt.Copier[T](); f.inPlace && own != nil { // add may keep a part of the tuple, and change it later
		f.add = func(_ K, a A, v T) A { return add(a, own(v)) }
	}
	if copyOf := bolt.Copier[S](); f.inPlace && copyOf != nil {
		f.value = func(_ K, a A) S { return copyOf(summary(a)) }
	}
	return addRunning(b, name, in, func(*bolt.State[K, cell[A, S]]) fold[K, T, A, S] { return f }, opts)
}

// Count is an [Aggregate] that counts each key's tuples.
func Count[K comparable, T any](b *topology.Builder, name string, in Input[K, T], opts ...topology.BoltOption,
) topology.Stream[Change[K, int64]] {
	return Aggregate(b, name, in, func(n int64, _ T) int64 { return n + 1 }, opts...)
}

// Distinct adds a bolt that counts exactly how many different values each key's tuples have had. It keeps every
// value, each as an entry of its own. A value follows the rules of a key.
func Distinct[K, V comparable, T any](b *topology.Builder, name string, in Input[K, T], value func(T) V, opts ...topology.BoltOption,
) topology.Stream[Change[K, int64]] {
	if value == nil {
		b.Refuse(name, "its value function is nil", "pass a function that returns what to count")
	}
	return addRunning(b, name, in, func(state *bolt.State[K, cell[int64, int64]]) fold[K, T, int64, int64] {
		seen := bolt.NewMaps[V, struct{}](state, "seen")
		return fold[K, T, int64, int64]{
			add: func(key K, count int64, tuple T) int64 {
				v := value(tuple)
				if _, known := seen.Peek(key, v); known {
					return count
				}
				seen.Set(key, v, struct{}{})
				return count + 1
			},
			value:   func(_ K, count int64) int64 { return count },
			hasMaps: true,
		}
	}, opts)
}
