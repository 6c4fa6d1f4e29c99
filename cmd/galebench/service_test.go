package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestService(t *testing.T) {
	r := measured[serviceResult](t, "service --rate 100 --length 300ms --warm-up 0s --surge 100ms --asks 3",
		"answered", "plain_answered", "level", "plain_level", "extra_calls", "hedged_p999_ms", "unhedged_p999_ms")
	assert.Equal(t, r.Steady.Plain.Requests, r.Steady.Hedged.Requests)
	assert.Zero(t, r.Steady.Gale.ExtraCalls)
	assert.Contains(t, r.text(), "Capacity is "+whole(r.Capacity))
}

func TestARequestThatIsNotAnsweredTakesItsLimit(t *testing.T) {
	all := []request{{took: 10 * ms, level: 1}, {took: 70 * ms, level: 0.5}, {took: 20 * ms, level: 0.75}, {took: 90 * ms}}
	assert.Equal(t, served{Requests: 4, Answered: 0.75, PerSecond: 1.5, Level: 0.75, P50: 20, P99: 90, P999: 90}, sumUp(all, 2*time.Second))

	refused := request{limit: time.Hour}
	refused.make(t.Context(), func(context.Context, int) (sale, float64, error) { return sale{}, 0, errBusy }, 1, time.Now())
	assert.Equal(t, request{limit: time.Hour, took: time.Hour}, refused)
}

func TestASaleMustHaveTheBidsThatItsLevelClaims(t *testing.T) {
	var s sale
	for i := range 6 {
		s[i] = bidOf(7, i)
	}
	assert.NoError(t, s.check(7, 0.75))
	assert.ErrorContains(t, s.check(7, 0.875), "on 6 bids")
	assert.ErrorContains(t, s.check(8, 0.75), "who bid")
}

func TestOneBidInAHundredIsSlow(t *testing.T) {
	var took []time.Duration
	for lot := range 100_000 {
		took = append(took, bidTime(lot, lot%bidderCount, lot%3 == 0))
	}
	assert.InEpsilon(t, usualBid, quantile(took, 0.5), 0.02)
	assert.Less(t, quantile(took, 0.988), slowBid/2)
	assert.InEpsilon(t, 2*slowBid, quantile(took, 0.995), 0.1)
}
