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

// hostIn has the fake clock run within a test that is already running.
func hostIn(t *testing.T) {
	before := hostTest
	t.Cleanup(func() { hostTest = before })
	hostTest = func() *testing.T { return t }
}

func TestBudgets(t *testing.T) {
	hostIn(t)
	r := measured[budgetsResult](t, "budgets --roots 2 --step 40ms", "static_deadline_ms", "forking_deadline_ms", "worst_gain_over_none")
	for rule, found := range map[topology.BudgetRule]float64{noBudgets: r.None, topology.Static: r.Static, topology.Forking: r.Forking} {
		i := slices.IndexFunc(r.Trials, func(t trial) bool { return t.Rule == rule && t.setting == setting{oneRoot, paperGuarantee, found} })
		require.GreaterOrEqual(t, i, 0, rule)
		assert.Equal(t, 1.0, r.Trials[i].met(), rule)
	}
	assert.Len(t, r.Comparisons, 3*4*7)
	for _, c := range r.Comparisons {
		assert.GreaterOrEqual(t, c.gain(), r.Worst)
	}
	assert.Contains(t, r.text(), "a gain of "+percent(r.Gain))
}

func TestBudgetsBeatNoneOnFigure4(t *testing.T) {
	hostIn(t)
	for s, least := range map[setting]float64{{oneRoot, 0.95, 50}: 0, {oneRoot, 0.5, 46}: 0.5, {manyRoots, 0.5, 46}: 0.5, {manyRoots, 0.99, 50}: 0} {
		u := budgets{roots: 60, seed: 1}
		none, err := u.try(t.Context(), noBudgets, s)
		require.NoError(t, err)
		forking, err := u.try(t.Context(), topology.Forking, s)
		require.NoError(t, err)
		assert.Positive(t, none.met(), "%+v", s)
		assert.GreaterOrEqual(t, forking.met()-none.met(), least, "%+v", s)
	}
}

func TestStaticBudgetsDivideBySixBolts(t *testing.T) {
	report, err := run(t.Context(), func(b *topology.Builder) {
		b.Set(topology.Budgets(topology.Static))
		roots := topology.AddSpout(b, "roots", spout.Values(token{Level: 1}), topology.Deadline(time.Minute))
		figure4{arrived: func(token) {}}.add(b, roots)
	})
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
