package main

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func TestEachOfNineApplicationsKeepsItsOwnLedger(t *testing.T) {
	j := &job{policy: topology.Estimated, rate: 1000, length: 300 * time.Millisecond}
	built, err := topology.Build("fleet", func(b *topology.Builder) { require.NoError(t, j.build(b, nil)) })
	require.NoError(t, err)
	r, err := gale.Run(t.Context(), built)
	require.NoError(t, err)

	require.Len(t, r.Applications, 9)
	var emitted uint64
	for _, a := range r.Applications {
		assert.GreaterOrEqual(t, a.Outcomes.Emitted, uint64(300), a.Name)
		assert.Zero(t, a.Outcomes.InFlight()+a.Outcomes.Failed, a.Name)
		emitted += a.Outcomes.Emitted
	}
	assert.Equal(t, r.Outcomes.Emitted, emitted)

	var out strings.Builder
	require.NoError(t, printResults(&out, r, false))
	assert.Regexp(t, `window-2s +\d+ .* [1-9]\d* jams\n`, out.String())
}

func TestABurstFillsAFifthOfTheTimeAtFiveTimesTheRate(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		h.Start((&job{policy: topology.EDF, rate: 20, length: 2 * burstCycle}).wire)
		h.Wait()
		assert.InEpsilon(t, 9*20*(16+4*5), h.Ledger().Complete, 0.02)
		assert.Equal(t, h.Ledger().Emitted, h.Ledger().Complete)
	})
}

func TestMessagesParseBackOrFail(t *testing.T) {
	want := drawReading(rand.New(rand.NewPCG(1, 2)))
	got, err := parse(want.message())
	require.NoError(t, err)
	assert.Equal(t, want, got)
	_, err = parse([]byte(`{"car": 7, "speed_kmh": -3}`))
	assert.EqualError(t, err, "car 7 reports a speed of -3")
}

func TestOnlyACarNearAHazardIsWarned(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.Bolt(h, func() *searcher { return &searcher{hazards: []point{{0, 0}, {1000, 1000}}} }, nil)
		feed.Send(reading{Car: 1, East: 1030, North: 1040}, reading{Car: 2, East: 1030, North: 1041})
		assert.Equal(t, []warning{{Car: 1, Hazard: 1}}, tap.Values())
	})
}

func TestWrongFlagsAreRefused(t *testing.T) {
	assert.ErrorContains(t, (&job{policy: "lifo"}).build(nil, nil), `--policy is "lifo"`)
	assert.ErrorContains(t, (&job{policy: topology.EDF}).build(nil, nil), "--rate must be from 1")
	assert.ErrorContains(t, (&job{policy: topology.EDF, rate: 1}).build(nil, nil), "--for must be positive")
}
