package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/spout"
)

func TestPredict(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := measured[predictResult](t, "predict --capture 400ms --length 200ms", "cases", "worst_throughput_error", "median_p99_error")
		require.Len(t, r.Runs, 9)
		assert.Equal(t, 9, r.Cases)
		assert.Contains(t, r.text(), "Figure 4 at 150%")
	})
}

func TestPerformanceLeavesOutTheWarmUpAndTheDrain(t *testing.T) {
	const ms = time.Millisecond
	f := tokenFeed{due: []time.Duration{0, 490 * ms, 600 * ms, 990 * ms}}
	for i, latency := range []time.Duration{90 * ms, 20 * ms, 5 * ms, 30 * ms} {
		f.finished = append(f.finished, spout.Root[token]{Value: token{Root: i}, Latency: latency, Priority: 1 - i%2})
	}
	assert.Equal(t, performance{Throughput: 4, P99: 30, UrgentP99: 5}, f.performance(500*ms, time.Second))
}
