package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/outcome"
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

func TestStateMayHoldExpiredRootsButLacksNoCompleteOne(t *testing.T) {
	ledger := outcome.Ledger{Emitted: 20, Complete: 10, Expired: 2, Shed: 8}
	for roots, sound := range map[uint64]bool{9: false, 10: true, 12: true, 13: false} {
		assert.Equal(t, sound, checkCounted(roots, ledger) == nil, "%d roots", roots)
	}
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

func TestScalingGrowsOneThingAtATime(t *testing.T) {
	r := measured[scalingResult](t, "scaling --rows 1001")
	assert.Equal(t, []float64{4004, 40040, 49049, 4004}, []float64{r.Base.hops(), r.Longer.hops(), r.Deeper.hops(), r.Wider.hops()})
	assert.Equal(t, 10*r.Base.Tasks, r.Wider.Tasks)
}
