package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHopsCrossNATSOnlyBetweenWorkers(t *testing.T) {
	one := measured[hopsResult](t, "hops --tuples 50001", "tuples", "tuples_per_s", "share_over_nats")
	assert.Equal(t, 50001, one.Tuples)
	assert.Zero(t, one.OverNATS)
	assert.InDelta(t, 0.5, measured[hopsResult](t, "hops --tuples 50001 --workers 2").OverNATS, 0.05)
}

func TestLatencyGivesItsPercentilesInOrder(t *testing.T) {
	r := measured[latencyResult](t, "latency --rate 2000 --warm 0 --length 100ms", "p50_ms", "p99_ms", "p999_ms")
	assert.IsNonDecreasing(t, []float64{0, r.P50, r.P99, r.P999})
}

func TestStateStoresOnlyInOneMode(t *testing.T) {
	r := measured[stateResult](t, "state --keys 3000 --length 50ms")
	assert.Positive(t, r.Stored.DiskMB)
	assert.Zero(t, r.Plain.DiskMB)
	assert.GreaterOrEqual(t, r.Stored.Roots, uint64(3000))
}

func TestIdleRoundsItsTasks(t *testing.T) {
	assert.Equal(t, 30, measured[idleResult](t, "idle --tasks 35 --length 10ms").Tasks)
}
