package bolt

import (
	"context"
	"fmt"

	"github.com/gale-stream/gale/internal/base/closure"
)

// Batcher is a bolt that takes several tuples in one call. Add it with topology.AddBatchBolt or
// topology.AddBatchSink. It may also implement [Opener], [io.Closer] and [OptionChecker].
type Batcher[In, Out any] interface {
	// ExecuteBatch processes one or more tuples, each of which keeps its own outcome. If it returns an error or
	// panics, they have all failed. ctx ends once none of them is wanted any more, when the call has hung, and when
	// it returns. The items are valid until then.
	ExecuteBatch(ctx context.Context, items []Item[In, Out]) error
}

// Item is one tuple of a batch, with a [Call] of its own. So Emit, Achieved and the other methods concern this
// tuple alone, and different items may be used by different goroutines.
type Item[In, Out any] struct {
	Value In
	*Call[Out]
}

// Fail fails this item alone, and discards what it emits. A nil error does nothing.
func (it Item[In, Out]) Fail(err error) {
	if s := it.scope(); s.Failure == nil {
		s.Failure = err
	}
}

// BatchFunc is a function that is a [Batcher].
type BatchFunc[In, Out any] func(ctx context.Context, items []Item[In, Out]) error

// ExecuteBatch calls f.
func (f BatchFunc[In, Out]) ExecuteBatch(ctx context.Context, items []Item[In, Out]) error {
	return f(ctx, items)
}

// OfBatch is [Of] for a batch bolt or sink.
func OfBatch[In, Out any](f func(ctx context.Context, items []Item[In, Out]) error) func() BatchFunc[In, Out] {
	return closure.Like(f, func() BatchFunc[In, Out] { return f })
}

// MapBatch returns the constructor of a batch bolt that calls f with the values of each batch. f returns one result
// for each value, in the same order.
func MapBatch[In, Out any](f func(context.Context, []In) ([]Out, error)) func() BatchFunc[In, Out] {
	return OfBatch(closure.Like(f, func(ctx context.Context, items []Item[In, Out]) error {
		results, err := f(ctx, valuesOf(items))
		switch {
		case err != nil:
			return err
		case len(results) != len(items):
			return fmt.Errorf("the function gave %d results for a batch of %d; return one for each value, or use bolt.OfBatch", len(results), len(items))
		}
		for i, item := range items {
			item.Emit(results[i])
		}
		return nil
	}))
}

// EachBatch returns the constructor of a batch sink that calls f with the values of each batch.
func EachBatch[In any](f func(context.Context, []In) error) func() BatchFunc[In, None] {
	return OfBatch(closure.Like(f, func(ctx context.Context, items []Item[In, None]) error { return f(ctx, valuesOf(items)) }))
}

func valuesOf[In, Out any](items []Item[In, Out]) []In {
	values := make([]In, len(items))
	for i, item := range items {
		values[i] = item.Value
	}
	return values
}
