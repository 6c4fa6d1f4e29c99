package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestBudgets(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := measured[budgetsResult](t, "budgets --roots 2 --step 40ms", "static_deadline_ms", "forking_deadline_ms")
		for rule, found := range map[topology.BudgetRule]float64{topology.Static: r.Static, topology.Forking: r.Forking} {
			i := slices.IndexFunc(r.Trials, func(t trial) bool { return t.Rule == rule && t.Deadline == found })
			require.GreaterOrEqual(t, i, 0, rule)
			assert.True(t, r.Trials[i].Held, rule)
			assert.EqualValues(t, 2, r.Trials[i].met(), rule)
		}
		assert.Contains(t, r.text(), "a gain of "+percent(r.Gain))
	})
}

func TestADeadlineThatCannotHoldIsGivenUpEarly(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		got, err := (&budgets{roots: 40}).try(t.Context(), topology.Forking, 20*ms)
		require.NoError(t, err)
		assert.False(t, got.Held)
		assert.EqualValues(t, 3, got.Outcomes.Emitted, "two misses in 40 are allowed")
	})
}

func TestStaticBudgetsDivideBySixBolts(t *testing.T) {
	report, err := run(t.Context(), func(b *topology.Builder) {
		b.Set(topology.Budgets(topology.Static))
		roots := topology.AddSpout(b, "roots", spout.Values(token{Level: 1}), topology.Deadline(time.Minute))
		figure4{arrived: func(token) {}}.add(b, roots)
	}, defaultExecutors)
	require.NoError(t, err)
	assert.Len(t, report.Components, 1+13+3, "the spout, the bolts and their gates")
	assert.Equal(t, 10*time.Second, report.Component("13").Budget)
	assert.EqualValues(t, 1, report.Outcomes.Complete)
}

func TestLengthsVaryByAFifth(t *testing.T) {
	var lengths []time.Duration
	for root := range 1000 {
		lengths = append(lengths, figure4{seed: 1}.length(10, root))
	}
	assert.InDelta(t, 8050*time.Microsecond, slices.Min(lengths), float64(50*time.Microsecond))
	assert.InDelta(t, 11950*time.Microsecond, slices.Max(lengths), float64(50*time.Microsecond))
}

func TestTheSearchEndsWithinAStepOfTheShortestDeadline(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		least := time.Duration(rapid.Int64Range(int64(tooShort)+1, int64(3*time.Second)).Draw(t, "least"))
		step := time.Duration(rapid.Int64Range(1000, int64(time.Second)).Draw(t, "step"))
		got, err := shortest(step, func(d time.Duration) (bool, error) { return d >= least, nil })
		require.NoError(t, err)
		assert.GreaterOrEqual(t, got, least)
		assert.Less(t, got, least+step)
	})
	_, err := shortest(ms, func(time.Duration) (bool, error) { return false, nil })
	assert.ErrorContains(t, err, "no deadline up to 3.2s holds")
}
