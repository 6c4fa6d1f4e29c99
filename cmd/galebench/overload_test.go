package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/outcome"
)

const ms = time.Millisecond

func TestOverload(t *testing.T) {
	t.Parallel()
	r := measured[overloadResult](t, "overload --peak 1ms --surge 100ms --calm 500ms --cost 300us --factor 2 --behind 50ms --decode 1us",
		"capacity_per_s", "on_time_per_s", "unshed_on_time_per_s", "recovery_s", "catch_up_s")
	assert.InDelta(t, r.Capacity*(2*0.15+0.5*0.5), r.Shedding.Outcomes.Emitted, 2)
	assert.LessOrEqual(t, r.OnTime*0.1, float64(r.Shedding.Outcomes.Complete)+1e-6)
	emitted := r.Shedding.Outcomes.Emitted
	assert.Equal(t, outcome.Ledger{Emitted: emitted, Complete: emitted}, r.Unshed.Outcomes)
	assert.Contains(t, r.text(), "Capacity is "+whole(r.Capacity))
}

func TestRecovery(t *testing.T) {
	const drop, normal = time.Second, 2 * ms
	for name, c := range map[string]struct {
		// The items that are due in this time after the drop have this latency.
		from, until, latency time.Duration
		want                 *float64
	}{
		"normal at once":               {-drop, 0, never, new(0.0)},
		"shedding goes on":             {-drop, 250 * ms, never, new(0.3)},
		"on time, but slow":            {0, 400 * ms, 20 * ms, new(0.4)},
		"a relapse":                    {400 * ms, 410 * ms, 60 * ms, new(0.5)},
		"a hiccup once it is steady":   {600 * ms, 700 * ms, 60 * ms, new(0.0)},
		"too little left to be steady": {0, 1600 * ms, 60 * ms, nil},
	} {
		s := newSchedule(phase{3000, drop}, phase{1000, 2 * time.Second})
		for i, due := range s.due {
			if s.latency[i] = normal; due >= drop+c.from && due < drop+c.until {
				s.latency[i] = c.latency
			}
		}
		assert.Equal(t, c.want, s.recovery(drop, normal), name)
	}
}

func TestOnTimeCountsWhatArrivedBeforeTheDrop(t *testing.T) {
	p := &playback{ledger: outcome.Ledger{Complete: 4}, schedule: &schedule{
		due:     []time.Duration{-100 * ms, 0, 100 * ms, 200 * ms, 490 * ms, 600 * ms},
		latency: []time.Duration{110 * ms, 20 * ms, never, ms, 20 * ms, ms},
	}}
	assert.Equal(t, 4.0, p.onTime(500*ms))
	assert.Equal(t, new(0.02), p.firstOnTime())
	p.ledger.Complete = 3
	assert.Equal(t, 2.0, p.onTime(500*ms), "what the ledger denies is taken off")
}

func TestTheLedgerIsHeldAgainstTheSink(t *testing.T) {
	verify := func(latency time.Duration, ledger outcome.Ledger, deadline time.Duration) error {
		return (&playback{
			schedule: &schedule{due: []time.Duration{0, 0}, latency: []time.Duration{never, latency}}, ledger: ledger,
		}).verify(deadline)
	}
	one, both := outcome.Ledger{Emitted: 2, Complete: 1}, outcome.Ledger{Emitted: 2, Complete: 2}
	assert.NoError(t, verify(50*ms, one, 50*ms))
	assert.ErrorContains(t, verify(52*ms, one, 50*ms), "only 0 reached the sink in time")
	assert.ErrorContains(t, verify(never, one, 50*ms), "only 0 reached the sink in time")
	assert.ErrorContains(t, verify(ms, both, 50*ms), "only 1 reached the sink in time")
	assert.ErrorContains(t, verify(ms, outcome.Ledger{Emitted: 1, Complete: 1}, 50*ms), "2 items were sent")
	assert.ErrorContains(t, verify(ms, one, 0), "had no deadline")
	assert.ErrorContains(t, verify(ms, both, 0), "had no deadline")
}
