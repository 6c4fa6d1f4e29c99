package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

func TestTheFarmMakesEachCallOnceWhereItIsPinned(t *testing.T) {
	f := newFarm(pinsFor(scheduler.Fastest))
	assert.Equal(t, []string{"local-3", "local-3"}, f.pins["features"])
	require.NoError(t, f.run(t.Context(), func(ctx context.Context, f *farm) {
		for ctx.Err() == nil && f.throughput(ctx, 100*time.Millisecond) == 0 {
			continue
		}
	}, gale.Placement(scheduler.RoundRobin)))
	assert.Positive(t, f.finished)
	assert.Zero(t, f.moves.Load())
}
