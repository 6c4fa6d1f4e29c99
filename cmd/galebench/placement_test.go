package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
)

func TestTheFarmMakesEachCallOnceWhereItIsPinned(t *testing.T) {
	best, worst := extremes()
	assert.InDelta(t, 400, 1/best.cost()[0], 1e-6, "two tasks of analyse on their best class")
	assert.InDelta(t, (2.0/50+0.5/70)/farmSlots, worst.cost()[0], 1e-9, "features and half of analyse on slow-cpu")
	f := newFarm(best.pins())
	assert.Equal(t, []string{"local-3", "local-3"}, f.pins["features"])
	require.NoError(t, f.run(t.Context(), func(ctx context.Context, f *farm) {
		for ctx.Err() == nil && f.throughput(ctx, 100*time.Millisecond) == 0 {
			continue
		}
	}, gale.Placement(gale.RoundRobin)))
	assert.Positive(t, f.finished)
	assert.Zero(t, f.moves.Load())
}
