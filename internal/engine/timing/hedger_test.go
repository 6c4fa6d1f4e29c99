package timing

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/deadline"
)

// lengthOf draws a call's length: log-normal around 5 ms, and 10 to 100 times that for a share of the calls.
func lengthOf(dice *rand.Rand, spread, slow float64) time.Duration {
	if dice.Float64() < slow {
		return time.Duration((10 + 90*dice.Float64()) * 5e6)
	}
	return time.Duration(math.Exp(dice.NormFloat64()*spread) * 5e6)
}

// hedgeInTurn makes calls one after another. It returns the p99.9 of their times with and without hedges, and how
// many slow calls had no hedge, after the first thousand calls.
func hedgeInTurn(t *testing.T, h *Hedger, calls int, draw func() time.Duration) (hedged, plain time.Duration, stranded int) {
	var with, without []time.Duration
	var now deadline.Instant
	hedges := 0
	for i := range calls {
		number, first, before := h.Begin(now), draw(), hedges
		latest, end := now, now.Add(first)
		for range h.PerCall() {
			if due := h.Due(latest, latest); due < end && h.Due(latest, due) == due {
				h.Spend()
				hedges, latest, end = hedges+1, due, min(end, due.Add(draw()))
			}
		}
		if float64(hedges) > h.share*float64(i+1)+1e-6 {
			t.Fatalf("%d hedges for %d calls", hedges, i+1)
		}
		if i >= 1000 && first > 50*time.Millisecond && hedges == before {
			stranded++
		}
		h.End(number, end, end == now.Add(first))
		with, without, now = append(with, end.Sub(now)), append(without, first), end
	}
	slices.Sort(with)
	slices.Sort(without)
	return with[calls*999/1000], without[calls*999/1000], stranded
}

func TestAHeavyTailIsCutFivefoldWithinTheCap(t *testing.T) {
	for _, slow := range []float64{0.01, 0.02, 0.03} {
		for _, spread := range []float64{0.1, 0.5} {
			dice, h := rand.New(rand.NewPCG(1, 1)), NewHedger(0.05, 0)
			hedged, plain, _ := hedgeInTurn(t, &h, 20_000, func() time.Duration { return lengthOf(dice, spread, slow) })
			t.Logf("slow %v, spread %v: %v, hedged %v", slow, spread, plain, hedged)
			assert.Less(t, 5*hedged, plain)
		}
	}
}

func TestTheGrowingDelaySavesHedgesForSlowCalls(t *testing.T) {
	stranded := func(fixed time.Duration) int {
		dice, h := rand.New(rand.NewPCG(1, 1)), NewHedger(0.05, fixed)
		_, _, n := hedgeInTurn(t, &h, 30_000, func() time.Duration { return lengthOf(dice, 0.5, 0.02) })
		return n
	}
	p95 := time.Duration(math.Exp(1.87*0.5) * 5e6) // the 96.9th percentile of the calls that are not slow
	fixed, learnt := stranded(p95), stranded(0)
	t.Logf("of about 580 slow calls, %d had no hedge with a fixed delay, and %d with a learnt one", fixed, learnt)
	assert.Less(t, 10*learnt, fixed)
}

func TestCallsThatAreCutShortDoNotBiasThePercentile(t *testing.T) {
	p95 := math.Exp(1.645*0.5) * 5e6
	dice := rand.New(rand.NewPCG(1, 1))
	byHedges := NewHedger(0.5, 0)
	hedgeInTurn(t, &byHedges, 5000, func() time.Duration { return lengthOf(dice, 0.5, 0) })
	assert.InEpsilon(t, p95, float64(byHedges.tail), 0.1)

	byRaces := NewHedger(0.05, 0)
	var now deadline.Instant
	for range 5000 {
		number, own, rival := byRaces.Begin(now), lengthOf(dice, 0.5, 0), 2*lengthOf(dice, 1, 0)
		now = now.Add(min(own, rival))
		byRaces.End(number, now, own < rival)
	}
	assert.InEpsilon(t, p95, float64(byRaces.tail), 0.1)
}

func TestNothingIsHedgedBeforeThereIsEnoughToGoBy(t *testing.T) {
	const ms = deadline.Instant(time.Millisecond)
	h := NewHedger(1, 0)
	for range 200 {
		h.Begin(0)
	}
	for number := range uint64(enoughCalls - 1) {
		h.End(number+1, ms, true)
	}
	assert.Equal(t, deadline.Never, h.Due(0, ms))
	h.End(enoughCalls, 9*ms, true)
	assert.Greater(t, h.Due(10*ms, 10*ms), 19*ms, "most calls have run for 9 ms, and have yet to answer")
	assert.Less(t, h.Due(10*ms, 10*ms), 20*ms)
}

func TestSlowCallsOfLongAgoDoNotStopHedging(t *testing.T) {
	const delay = 10 * time.Millisecond
	for gap, hedged := range map[time.Duration]bool{5 * delay: false, time.Second: true} {
		h, now := NewHedger(1, delay), deadline.Instant(0)
		for range recentCalls {
			h.End(h.Begin(now), now.Add(3*delay), true)
			now = now.Add(gap)
		}
		h.Begin(now)
		assert.Equal(t, hedged, h.Due(now, now.Add(delay)) != deadline.Never, gap)
	}
}
