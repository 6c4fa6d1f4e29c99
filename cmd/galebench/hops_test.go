package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
	"github.com/gale-stream/gale/outcome"
)

func TestHopsCrossNATSOnlyBetweenWorkers(t *testing.T) {
	one := measured[hopsResult](t, "hops --tuples 50001 --bare", "tuples", "tuples_per_s", "share_over_nats", "bare_per_s", "cost_over_bare")
	assert.Equal(t, 50001, one.Tuples)
	assert.Zero(t, *one.OverNATS)
	assert.InDelta(t, 0.5, *measured[hopsResult](t, "hops --tuples 50001 --workers 2 --struct --tcp --bare").OverNATS, 0.05)
}

func TestLiveHopsCountOnlyWhatIsOnTime(t *testing.T) {
	for _, flags := range []string{"", "--rate 100000000 --deadline 1ms"} {
		r := measured[hopsResult](t, "hops --tuples 50001 --live "+flags, "on_time", "shed", "expired")
		assert.Equal(t, uint64(50001), r.OnTime+r.Shed+r.Expired, flags)
		assert.InDelta(t, float64(r.OnTime), r.PerSecond*r.Seconds, 0.01, flags)
	}
}

func TestASustainedRateLosesNextToNothingAndBuildsNoBacklog(t *testing.T) {
	for name, c := range map[string]struct {
		run  hopsResult
		want bool
	}{
		"keeps up":     {hopsResult{OnTime: 9990, Seconds: 10.4}, true},
		"sheds":        {hopsResult{OnTime: 9989, Seconds: 10}, false},
		"falls behind": {hopsResult{OnTime: 10_000, Seconds: 10.6}, false},
	} {
		c.run.Tuples, c.run.Offered = 10_000, 1000
		assert.Equal(t, c.want, c.run.sustained(), name)
	}
}

func TestHopsNoticeATupleUnderTheWrongKey(t *testing.T) {
	var keys digest.Digest
	keys.Add(digest.Of(0))
	require.NoError(t, checkHopCounts(keys, 1))
	keys.Add(digest.Of(2))
	assert.ErrorContains(t, checkHopCounts(keys, 2), "counts are wrong")
}

func TestLatencyGivesItsPercentilesInOrder(t *testing.T) {
	for _, flags := range []string{"", "--live --deadline 1m"} {
		r := measured[latencyResult](t, "latency --rate 2000 --warm 0 --length 100ms "+flags, "p50_ms", "p99_ms", "p999_ms", "p9999_ms")
		require.Zero(t, r.Missed, flags)
		assert.IsNonDecreasing(t, []float64{0, *r.P50, *r.P99, *r.P999, *r.P9999}, flags)
	}
}

func TestMissesCountAgainstThePercentiles(t *testing.T) {
	warm := []time.Duration{never, 0}
	times := slices.Repeat([]time.Duration{time.Millisecond}, 1000)
	times[7] = never
	assert.Equal(t, &latencyResult{P50: new(1.0), P99: new(1.0), P999: new(1.0), Missed: 1}, newLatencyResult(warm, times, 2))

	r := newLatencyResult(warm, times, 3) // one was counted, and has expired all the same
	assert.Equal(t, &latencyResult{P50: new(1.0), P99: new(1.0), Missed: 2}, r)
	assert.Regexp(t, `p99.9 +missed`, r.text())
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
