package bubble_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/internal/wire/broker"
)

// timeOut makes a request that nobody answers, which leaves a timer in the pool of nats.go.
func timeOut(t *testing.T, after time.Duration) {
	server, err := broker.Start(broker.Options{})
	require.NoError(t, err)
	defer server.Close()
	conn, err := server.Connect("test")
	require.NoError(t, err)
	_, err = conn.SubscribeSync("silence")
	require.NoError(t, err)
	_, err = conn.Request("silence", nil, after)
	require.ErrorIs(t, err, nats.ErrTimeout)
}

func TestNATSWorksInsideAndOutsideInTurn(t *testing.T) {
	for range 2 {
		timeOut(t, time.Millisecond)
		bubble.Test(t, func(t *testing.T) {
			began := time.Now()
			timeOut(t, time.Minute)
			assert.GreaterOrEqual(t, time.Since(began), time.Minute)
		})
	}
}

func TestWhatACleanupLeavesAsleepEnds(t *testing.T) {
	woke := false
	bubble.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.AfterFunc(time.Minute, func() { woke = true }) })
	})
	assert.True(t, woke)
}
