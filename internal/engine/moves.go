package engine

import (
	"context"
	"sync"
)

type movingKey struct{}

// WithMoves returns the context for opening a worker whose store outlives the run, so that a drain may be either a move
// or the run's end. moving tells which.
func WithMoves(ctx context.Context, moving func() bool) context.Context {
	return context.WithValue(ctx, movingKey{}, moving)
}

// heedMoves takes what [WithMoves] has put in ctx. All the worker's tasks get the same answer.
func (w *Worker) heedMoves(ctx context.Context) {
	if moving, ok := ctx.Value(movingKey{}).(func() bool); ok {
		w.env.Succeeded = sync.OnceValue(moving)
	}
}
