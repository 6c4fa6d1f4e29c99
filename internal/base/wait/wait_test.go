package wait_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/base/wait"
)

func TestForEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.True(t, wait.For(ctx, -time.Second))
		assert.True(t, wait.For(ctx, time.Second))
		assert.Equal(t, time.Second, time.Since(start))
		assert.False(t, wait.For(ctx, time.Hour))
		assert.False(t, wait.For(ctx, 0))
		assert.Equal(t, time.Minute, time.Since(start))
	})
}
