package keyed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/state/keyed"
)

func TestAStoreIsTakenWholeFromACallThatKeepsWriting(t *testing.T) {
	const keys, mostWrites = 100, 1 << 18 // Each write is kept, to be undone.
	for range 5 {
		k, busy, ended := empty[int, int](t, settings{}), make(chan struct{}), make(chan error, 1)
		k.state.Set(0, -1)
		k.confirm(t)
		go func() {
			ended <- guard.Call(func() error {
				for n := 0; ; n++ {
					if n == keys {
						close(busy)
					}
					if n < mostWrites {
						k.state.Set(n%keys, n)
					}
					k.all.SetTimer(n%keys, keyed.EventTime, 1)
				}
			})
		}()
		<-busy
		k.session.Unbind()
		k.Undo(0)
		k.Confirm()
		require.ErrorContains(t, <-ended, "keyed state cannot be used")

		left := map[int]int{}
		require.NoError(t, k.CopyTo(left))
		assert.Equal(t, map[int]int{0: -1}, left)
		_, timed := k.NextTimer(keyed.EventTime)
		assert.False(t, timed)
	}
}
