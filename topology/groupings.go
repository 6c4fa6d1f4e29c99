package topology

import (
	"fmt"
	"reflect"

	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

// Input is one or more streams, each with a grouping that says which of the consumer's tasks get a
// tuple. Tuples from one task to another keep their order, unless some are more urgent than others.
type Input[T any] struct {
	feeds []feed[T]
}

type feed[T any] struct {
	stream   Stream[T]
	grouping spec.Grouping
	route    exchange.Route[T]
	key      reflect.Type // of a grouping by key
	// fault, if set, is reported against the consumer, whose name is not known yet.
	fault Fault
}

func (s Stream[T]) grouped(f feed[T]) Input[T] {
	f.stream, f.route.Codec = s, s.codec
	return Input[T]{feeds: []feed[T]{f}}
}

// Shuffle sends each tuple to any one task. It prefers tasks that are nearby and quick, and have short queues.
func (s Stream[T]) Shuffle() Input[T] { return s.grouped(feed[T]{grouping: spec.Shuffle}) }

// RoundRobin sends tuples to the tasks in strict turn.
func (s Stream[T]) RoundRobin() Input[T] { return s.grouped(feed[T]{grouping: spec.RoundRobin}) }

// All sends each tuple to every task.
func (s Stream[T]) All() Input[T] { return s.grouped(feed[T]{grouping: spec.All}) }

// Global sends every tuple to the first task.
func (s Stream[T]) Global() Input[T] { return s.grouped(feed[T]{grouping: spec.Global}) }

// Direct sends each tuple to the task that the bolt names with EmitTo.
func (s Stream[T]) Direct() Input[T] { return s.grouped(feed[T]{grouping: spec.Direct}) }

// Custom sends each tuple to the task that pick returns, from 0 to tasks-1. pick must be quick,
// and safe for concurrent use.
func (s Stream[T]) Custom(pick func(v T, tasks int) int) Input[T] {
	f := feed[T]{grouping: spec.Custom, route: exchange.Route[T]{Pick: pick}}
	if pick == nil {
		f.fault = Fault{Kind: NilFunction, Problem: "its custom grouping is nil", Remedy: "give a function"}
	}
	return s.grouped(f)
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
	f := feed[T]{grouping: grouping, key: reflect.TypeFor[K]()}
	hash, err := keyhash.By(key)
	switch {
	case key == nil:
		f.fault = Fault{Kind: NilFunction, Problem: "its key function is nil", Remedy: "give a function"}
	case err != nil:
		f.fault = Fault{Kind: InvalidType, Problem: "its key would not be the same in every worker", Remedy: err.Error()}
	}
	f.route.Hash = hash
	f.route.Key = func(v T) string { return fmt.Sprint(key(v)) }
	return s.grouped(f)
}

// Merge combines several inputs into one. The consumer gets the tuples of all of them, as they arrive.
func Merge[T any](inputs ...Input[T]) Input[T] {
	var merged Input[T]
	for _, in := range inputs {
		merged.feeds = append(merged.feeds, in.feeds...)
	}
	return merged
}

// connect returns the edges that feed the named consumer.
func (in Input[T]) connect(b *Builder, consumer string) (inputs []spec.Input, wirings []exchange.Wiring) {
	for _, f := range in.feeds {
		if f.stream.b != b {
			b.fault(InvalidWiring, consumer, "it reads a stream that does not come from this builder", "use what AddSpout or AddBolt returned")
			continue
		}
		if f.stream.from.Kind == spec.Sink {
			b.fault(InvalidWiring, consumer, fmt.Sprintf("it reads %q, which is a sink", f.stream.from.Name), notASinkRemedy)
			continue
		}
		if f.fault != (Fault{}) {
			b.fault(f.fault.Kind, consumer, f.fault.Problem, f.fault.Remedy)
		}
		inputs = append(inputs, spec.Input{From: f.stream.from.Name, Output: f.stream.output, Grouping: f.grouping})
		wirings = append(wirings, &f.route)
	}
	return inputs, wirings
}
