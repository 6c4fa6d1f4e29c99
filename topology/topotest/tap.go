package topotest

import (
	"context"
	"slices"
	"sync"

	"github.com/gale-stream/gale/bolt"
)

// Tap is a sink that keeps what reaches it.
type Tap[T any] struct {
	mu      sync.Mutex
	results []Result[T]
}

// Result is a tuple that reached a [Tap].
type Result[T any] struct {
	Value T
	Level float64
	// Task is the index of the tap's task that received the tuple.
	Task int
	// Withheld is set, in a shadowed tap, for a result that missed its guarantee.
	Withheld bool
}

// NewTap returns a tap. Give its Sink method to topology.AddSink.
func NewTap[T any]() *Tap[T] { return new(Tap[T]) }

// Sink is the constructor of the tap's tasks.
func (t *Tap[T]) Sink() bolt.Sink[T] { return &tapTask[T]{tap: t} }

// Results returns all that has reached the tap, in order.
func (t *Tap[T]) Results() []Result[T] {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.results)
}

// Values returns the values of the results that were not withheld.
func (t *Tap[T]) Values() []T {
	var values []T
	for _, r := range t.Results() {
		if !r.Withheld {
			values = append(values, r.Value)
		}
	}
	return values
}

type tapTask[T any] struct {
	tap   *Tap[T]
	index int
}

func (t *tapTask[T]) Open(_ context.Context, task bolt.Task) error {
	t.index = task.Index
	return nil
}

func (t *tapTask[T]) Execute(c *bolt.SinkCall, v T) error  { return t.keep(c, v, false) }
func (t *tapTask[T]) Withheld(c *bolt.SinkCall, v T) error { return t.keep(c, v, true) }

func (t *tapTask[T]) keep(c *bolt.SinkCall, v T, withheld bool) error {
	t.tap.mu.Lock()
	defer t.tap.mu.Unlock()
	t.tap.results = append(t.tap.results, Result[T]{Value: v, Level: c.Level(), Task: t.index, Withheld: withheld})
	return nil
}
