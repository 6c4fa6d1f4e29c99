package spout_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/spout"
)

func TestAPacersScheduleDoesNotSlip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		start, p := time.Now(), spout.Pacer{MinSleep: 5 * ms}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, step := range []struct{ due, returns time.Duration }{{0, 0}, {ms, 5 * ms}, {2 * ms, 5 * ms}, {20 * ms, 20 * ms}} {
			arrival, ok := p.Wait(ctx, step.due)
			assert.True(t, ok)
			assert.Equal(t, step.due, arrival.Sub(start))
			assert.Equal(t, step.returns, time.Since(start))
		}
		_, ok := p.Wait(ctx, time.Hour)
		assert.False(t, ok)
		assert.Equal(t, time.Second, time.Since(start))
	})
}
