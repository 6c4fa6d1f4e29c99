package topology

import (
	"fmt"
	"reflect"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

// Input is one or more streams, each with a grouping that says which of the consumer's tasks get a
// tuple. Tuples from one task to another keep their order, unless some are more urgent than others.
type Input[T any] struct {
	feeds []feed
}

// feed is one stream of an input.
type feed struct {
	b        *Builder
	from     *node
	output   string
	grouping spec.Grouping
	wiring   exchange.Wiring
	key      reflect.Type // of a grouping by key
	// fault, if set, is reported against the consumer, whose name is not known yet.
	fault Fault
}

// grouped returns a stream with a grouping, as the only feed of an input. Inlined, it would be compiled again for each
// type and grouping.
//
//go:noinline
func grouped(s stream, grouping spec.Grouping) []feed {
	f := feed{b: s.b, from: s.from, output: s.output, grouping: grouping}
	if s.wiring != nil {
		f.wiring = *s.wiring
	}
	return []feed{f}
}

// Shuffle sends each tuple to any one task. It prefers tasks that are nearby and quick, and have short queues.
func (s Stream[T]) Shuffle() Input[T] { return Input[T]{grouped(s.stream, spec.Shuffle)} }

// RoundRobin sends tuples to the tasks in strict turn.
func (s Stream[T]) RoundRobin() Input[T] { return Input[T]{grouped(s.stream, spec.RoundRobin)} }

// All sends each tuple to every task.
func (s Stream[T]) All() Input[T] { return Input[T]{grouped(s.stream, spec.All)} }

// Global sends every tuple to the first task.
func (s Stream[T]) Global() Input[T] { return Input[T]{grouped(s.stream, spec.Global)} }

// Direct sends each tuple to the task that the bolt names with EmitTo.
func (s Stream[T]) Direct() Input[T] { return Input[T]{grouped(s.stream, spec.Direct)} }

// Custom sends each tuple to the task that pick returns, from 0 to tasks-1. pick must be quick,
// and safe for concurrent use.
func (s Stream[T]) Custom(pick func(v T, tasks int) int) Input[T] {
	return Input[T]{custom(s.stream, exchange.PickerOf(pick))}
}

func custom(s stream, pick exchange.Picker) []feed {
	feeds := grouped(s, spec.Custom)
	if feeds[0].wiring.Pick = pick; pick == nil {
		feeds[0].fault = Fault{Kind: NilFunction, Problem: "its custom grouping is nil", Remedy: "give a function"}
	}
	return feeds
}

// ByKey sends all tuples with the same key to the same task. A key is a number, string or bool, or
// an array or struct of them. key must be quick, and safe for concurrent use.
func ByKey[T any, K comparable](s Stream[T], key func(T) K) Input[T] {
	return hashed(s, spec.ByKey, key)
}

// PartialKey sends a tuple to the less loaded of two tasks that its key chooses. That spreads hot keys, but a
// later bolt must combine two partial results for each key.
func PartialKey[T any, K comparable](s Stream[T], key func(T) K) Input[T] {
	return hashed(s, spec.PartialKey, key)
}

func hashed[T any, K comparable](s Stream[T], grouping spec.Grouping, key func(T) K) Input[T] {
	hash, err := keyhash.By(key)
	feeds := keyedBy(s.stream, grouping, reflect.TypeFor[K](), key != nil, err)
	exchange.ByKey(&feeds[0].wiring, hash, func(v T) string { return fmt.Sprint(key(v)) })
	return Input[T]{feeds}
}

// keyedBy is grouped for a key of some type. given says whether there is a key function, and err why the key cannot be hashed.
func keyedBy(s stream, grouping spec.Grouping, key reflect.Type, given bool, err error) []feed {
	feeds := grouped(s, grouping)
	f := &feeds[0]
	switch f.key = key; {
	case !given:
		f.fault = Fault{Kind: NilFunction, Problem: "its key function is nil", Remedy: "give a function"}
	case err != nil:
		f.fault = Fault{Kind: InvalidType, Problem: "its key would not be the same in every worker", Remedy: err.Error()}
	}
	return feeds
}

// Merge combines several inputs into one. The consumer gets the tuples of all of them, as they arrive.
func Merge[T any](inputs ...Input[T]) Input[T] {
	var merged Input[T]
	for _, in := range inputs {
		merged.feeds = append(merged.feeds, in.feeds...)
	}
	return merged
}

// Either is [Merge] for two inputs of different types. [bolt.Both] makes a bolt for it from two functions.
func Either[L, R any](left Input[L], right Input[R]) Input[bolt.Either[L, R]] {
	return Merge(
		widen(left, func(v *L) bolt.Either[L, R] { return bolt.Either[L, R]{Left: v} }),
		widen(right, func(v *R) bolt.Either[L, R] { return bolt.Either[L, R]{Right: v} }))
}

func widen[T, W any](in Input[T], wrap func(*T) W) (wide Input[W]) {
	for _, f := range in.feeds {
		f.wiring = exchange.Widen(f.wiring, wrap)
		wide.feeds = append(wide.feeds, f)
	}
	return wide
}

// connect returns the edges that feed the named consumer.
func (b *Builder) connect(feeds []feed, consumer string) (inputs []spec.Input, wirings []exchange.Wiring) {
	for _, f := range feeds {
		if f.b != b {
			b.fault(InvalidWiring, consumer, "it reads a stream that does not come from this builder", "use what AddSpout or AddBolt returned")
			continue
		}
		if f.from.Kind == spec.Sink {
			b.fault(InvalidWiring, consumer, fmt.Sprintf("it reads %q, which is a sink", f.from.Name), notASinkRemedy)
			continue
		}
		if f.fault != (Fault{}) {
			b.fault(f.fault.Kind, consumer, f.fault.Problem, f.fault.Remedy)
		}
		inputs = append(inputs, spec.Input{From: f.from.Name, Output: f.output, Grouping: f.grouping})
		wirings = append(wirings, f.wiring)
	}
	return inputs, wirings
}
