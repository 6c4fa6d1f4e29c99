package deadline_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/perfguard"
)

func TestTheRequiredLevelRaisesABudget(t *testing.T) {
	r := newRig(t, chain(100*ms, 10*ms, 30*ms))
	budget := func(required float64) time.Duration {
		return r.leases[1].BudgetFor(deadline.Call{Remaining: 102 * ms, HandOver: 2 * ms, Hard: true, Required: required})
	}
	assert.Equal(t, 25*ms, budget(0.2))
	assert.Equal(t, 51*ms, budget(0.5))
	assert.Equal(t, 102*ms, budget(1), "a hint does not say how quick the next bolt can be")
	r.run(time.Second, func() { r.saw(2, elastic(22*ms, time.Second), elastic(30*ms, 15*ms), elastic(30*ms, time.Second)) })
	rest := 22 * ms * 28 / 38 // the quickest of 30 samples, discounted
	assert.InDelta(t, (102*ms-rest)/2, budget(0.5), float64(ms))
	assert.InDelta(t, 102*ms-rest, budget(1), float64(ms))
}

func TestARootThatIsOnTimeWithNoBudgetsIsOnTimeWithThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bolts := rapid.IntRange(1, 6).Draw(t, "bolts")
		hints, least, needs := make([]time.Duration, bolts), make([]time.Duration, bolts), make([]time.Duration, bolts)
		remaining := 1 + drawTime(t, "slack")
		for i := range bolts {
			hints[i], least[i] = drawTime(t, "hint"), 1+drawTime(t, "least")
			needs[i] = least[i] + drawTime(t, "excess")<<rapid.IntRange(0, 6).Draw(t, "tail")
			remaining += needs[i]
		}
		r := newRig(t, chain(remaining, hints...))
		r.run(time.Duration(rapid.IntRange(0, 5).Draw(t, "periods"))*period, func() {
			for i := range bolts {
				r.saw(1+i, elastic(least[i], time.Hour), elastic(least[i]+drawTime(t, "excess"), time.Hour))
			}
		})
		p := perfguard.PTuple{Guarantee: rapid.SampledFrom([]float64{0, 0.5, 0.8, 0.95, 0.99, 1}).Draw(t, "guarantee"), Level: 1}
		hard := rapid.Bool().Draw(t, "hard")
		for i, need := range needs {
			call := deadline.Call{Remaining: remaining, HandOver: min(2*ms, remaining/2), Hard: hard, Required: p.Required()}
			s := elastic(need, r.leases[1+i].BudgetFor(call))
			confirm, confirmed := perfguard.Judge(p, perfguard.InnerPTuple{Achieved: s.Level})
			require.True(t, confirmed, "bolt %d", i)
			p, remaining = confirm.Next, remaining-s.Elapsed
		}
		require.Positive(t, remaining)
	})
}

func TestALateRootHasTimeToReachItsLevel(t *testing.T) {
	r := newRig(t, chain(10*ms, 20*ms, 20*ms))
	budget := func(required float64) time.Duration {
		return r.leases[1].BudgetFor(deadline.Call{Remaining: -ms, Required: required})
	}
	assert.Equal(t, 5*ms, budget(0))
	assert.Equal(t, 800*ms, budget(0.8), "nothing is known yet")
	r.saw(1, elastic(200*ms, 100*ms))
	r.run(20*time.Second, func() { r.saw(1, elastic(20*ms, time.Second)) })
	assert.Equal(t, 200*ms, budget(0.8), "one long call is remembered")
	assert.Equal(t, 2*time.Second, budget(1))
	r.run(200*time.Second, func() { r.saw(1, elastic(20*ms, time.Second)) })
	assert.Equal(t, 20*ms, budget(0.8), "but not for ever")
}

func TestACallThatWaitsInVainDoesNotGetEverLonger(t *testing.T) {
	r := newRig(t, chain(10*ms, 0))
	var budget time.Duration
	r.run(30*time.Second, func() {
		budget = r.leases[1].BudgetFor(deadline.Call{Remaining: 10 * ms, Required: 0.5})
		r.saw(1, deadline.Sample{Elapsed: budget, Budget: budget, Level: 0.5, Elastic: true})
	})
	assert.Less(t, budget, 10*time.Second)
}

func TestABoltThatLosesNoLevelByStoppingKeepsItsShare(t *testing.T) {
	r := newRig(t, chain(100*ms, 10*ms, 30*ms))
	after := func(s deadline.Sample) time.Duration {
		r.saw(1, s)
		r.ask()
		return r.leases[1].BudgetFor(deadline.Call{Remaining: 100 * ms, Hard: true, Required: 1})
	}
	assert.Equal(t, 25*ms, after(deadline.Sample{Elapsed: 100 * ms, Budget: 100 * ms, Level: 1, Elastic: true}))
	assert.Equal(t, 100*ms, after(elastic(30*ms, 25*ms)))
}

func TestABoltLeavesTheSlackThatLaterBoltsUse(t *testing.T) {
	c := chain(100*ms, ms, 30*ms, 30*ms)
	c.Sources[0].Guarantee = 0.4
	r := newRig(t, c)
	r.saw(2, deadline.Sample{Elapsed: ms, Level: 0.8}, deadline.Sample{Elapsed: ms, Level: 0.1})
	r.saw(3, elastic(30*ms, 15*ms), deadline.Sample{Elapsed: ms, Budget: 9 * ms, Level: 0.625, Elastic: true})
	r.ask()
	assert.InDelta(t, 0.8, r.leases[1].Needed(0.4), 1e-9, "neither a rejected call counts, nor one that its budget stopped")
	assert.InDelta(t, 80*ms, r.leases[1].BudgetFor(deadline.Call{Remaining: 100 * ms, Hard: true, Required: 0.4}), 10)
	assert.Equal(t, 0.4, r.leases[3].Needed(0.4))
}

func TestBudgetsGoByARootsOwnLimit(t *testing.T) {
	for rule, want := range map[deadline.Rule]time.Duration{deadline.Forking: 20 * ms, deadline.Static: 40 * ms} {
		for _, byDefault := range []time.Duration{0, ms, time.Minute} {
			c := chain(byDefault, 10*ms, 30*ms)
			c.Rule = rule
			first := newRig(t, c).leases[1]
			assert.Equal(t, want, first.BudgetFor(deadline.Call{Remaining: 80 * ms, Limit: 80 * ms, Hard: true}), "%s, %v", rule, byDefault)
			assert.Equal(t, want, first.BudgetFor(deadline.Call{Remaining: -time.Second, Limit: 80 * ms}), "%s, %v", rule, byDefault)
			own := first.Under(80 * ms)
			assert.Equal(t, want, own.Usual)
			assert.Equal(t, own, own.Under(time.Hour))
		}
	}
}
