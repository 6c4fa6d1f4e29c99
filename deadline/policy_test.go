package deadline_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
)

func TestPoliciesAreThoseOfMorisawaSuzukiAndKitahara(t *testing.T) {
	w := deadline.Work{Age: 300 * time.Millisecond, Target: 500 * time.Millisecond, Weight: 2, Processing: 100 * time.Millisecond}
	assert.InDelta(t, 0.3, deadline.FIFO.Urgency(w), 1e-12, "A")
	assert.InDelta(t, -0.2, deadline.EDF.Urgency(w), 1e-12, "A - L")
	assert.InDelta(t, 1.2, deadline.Weighted.Urgency(w), 1e-12, "w A / L")
	assert.InDelta(t, 1.6, deadline.Estimated.Urgency(w), 1e-12, "w (A + F) / L")
}

func TestEachPolicyPicksDifferentWork(t *testing.T) {
	const ms = time.Millisecond
	waiting := []deadline.Work{
		{Age: 900 * ms, Target: 2000 * ms},
		{Age: 10 * ms, Target: 100 * ms},
		{Age: 300 * ms, Target: 500 * ms},
		{Age: 100 * ms, Target: 500 * ms, Processing: 350 * ms},
	}
	for want, p := range []deadline.Policy{deadline.FIFO, deadline.EDF, deadline.Weighted, deadline.Estimated} {
		for other, w := range waiting {
			assert.True(t, other == want || p.Urgency(waiting[want]) > p.Urgency(w), "%s: %d against %d", p, want, other)
		}
	}
}

func TestWorkWithNoTargetYieldsButNotForEver(t *testing.T) {
	timed := deadline.Work{Age: 50 * time.Millisecond, Target: 100 * time.Millisecond}
	for _, p := range []deadline.Policy{deadline.EDF, deadline.Weighted, deadline.Estimated} {
		assert.Less(t, p.Urgency(deadline.Work{Age: time.Second}), p.Urgency(timed), p)
		assert.Greater(t, p.Urgency(deadline.Work{Age: 10 * time.Second}), p.Urgency(timed), p)
	}
}

func TestAnUnknownPolicyIsNamed(t *testing.T) {
	p, err := deadline.ParsePolicy("edf")
	require.NoError(t, err)
	assert.Equal(t, deadline.EDF, p)
	_, err = deadline.ParsePolicy("lifo")
	assert.EqualError(t, err, `unknown policy "lifo": use fifo, edf, weighted or estimated`)
}

func TestAFloodGetsOnlyWhatTheOthersLeave(t *testing.T) {
	shares := deadline.FairShares(8, []deadline.Claim{{Demand: 100, Weight: 1}, {Demand: 1, Weight: 1}, {Demand: 100, Weight: 6}})
	assert.InDeltaSlice(t, []float64{1, 1, 6}, shares, 1e-9)
	shares = deadline.FairShares(9, []deadline.Claim{{Demand: 100, Weight: 1}, {Demand: 1, Weight: 1}, {Demand: 2, Weight: 1}})
	assert.InDeltaSlice(t, []float64{6, 3, 4}, shares, 1e-9)
}

func TestFairSharesFitTheSlotsAndHonourEveryWeight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		slots := rapid.Float64Range(1, 64).Draw(t, "slots")
		claims := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) deadline.Claim {
			return deadline.Claim{Demand: rapid.Float64Range(0, 100).Draw(t, "demand"), Weight: rapid.Float64Range(0.1, 10).Draw(t, "weight")}
		}), 1, 9).Draw(t, "claims")
		var weights, used, wanted float64
		for _, c := range claims {
			weights, wanted = weights+c.Weight, wanted+c.Demand
		}
		for i, share := range deadline.FairShares(slots, claims) {
			assert.GreaterOrEqual(t, share, slots*claims[i].Weight/weights-1e-9)
			used += min(share, claims[i].Demand)
		}
		assert.InDelta(t, min(slots, wanted), used, 1e-6)
	})
}
