package connectors

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/spout"
)

// ReadFrom runs a spout as if a checkpoint held the positions. It drains it after n values, and returns all.
func ReadFrom[T any](t *testing.T, newSpout func() spout.Resumable[T], from spout.Positions, n int) []T {
	t.Helper()
	reading := Read(t, func() resumed[T] { return resumed[T]{newSpout().(source[T]), from} }, Setup{})
	reading.Await(t, n)
	require.NoError(t, reading.Drain())
	return reading.Values()
}

type source[T any] interface {
	spout.Resumable[T]
	Open(context.Context, spout.Task) error
	io.Closer
}

type resumed[T any] struct {
	source[T]
	from spout.Positions
}

func (r resumed[T]) Resume(ctx context.Context, _ spout.Positions) error {
	return r.source.Resume(ctx, r.from)
}
