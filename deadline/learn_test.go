package deadline_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/deadline"
)

// vary returns a source of times within 20% of mean.
func vary(mean time.Duration) func() time.Duration {
	dice := rand.New(rand.NewPCG(1, 2))
	return func() time.Duration { return time.Duration(float64(mean) * (0.8 + 0.4*dice.Float64())) }
}

func TestUnknownLengthsAreEqual(t *testing.T) {
	r := newRig(t, chain(90*ms, 0, 0, 0))
	assert.False(t, r.leases[0].Known)
	for _, l := range r.leases[1:] {
		assert.False(t, l.Known)
		assert.Equal(t, 30*ms, l.Usual)
	}

	r = newRig(t, chain(90*ms, 0, 2*ms, 0))
	r.took(3, 1, 6*ms)
	r.ask()
	assert.Equal(t, 4*ms, r.leases[1].Length, "the mean of the known ones")
	for n, want := range []bool{true, false, true, true} {
		assert.Equal(t, want, r.leases[n].Known, "node %d", n)
	}
}

func TestOneSampleDoesNotOverturnAHint(t *testing.T) {
	r := newRig(t, chain(time.Second, 10*ms))
	r.took(1, 1, 500*ms)
	assert.False(t, r.ask())
	r.took(1, 2, 20*ms)
	r.ask()
	assert.Equal(t, 20*ms, r.leases[1].Length)
}

func TestLengthAndTransitFollowAHighQuantile(t *testing.T) {
	r := newRig(t, chain(time.Second, ms))
	r.run(time.Second, func() {
		for i := range time.Duration(20) {
			r.took(1, 1, (i+1)*ms)
			r.crossed(0, 1, (i+1)*10*ms)
		}
	})
	assert.Equal(t, 19*ms, r.leases[1].Length)
	assert.Equal(t, 190*ms+19*ms, r.leases[0].Delay)
	assert.Equal(t, 10*ms+ms, r.leases[0].Floor)
}

func TestOnlyAnElasticBoltIsScaledByItsLevel(t *testing.T) {
	r := newRig(t, chain(time.Second, 0, 0))
	r.saw(1, deadline.Sample{Elapsed: 5 * ms, Level: 0.5})
	r.saw(2, deadline.Sample{Elapsed: 5 * ms, Level: 0.5, Elastic: true})
	r.ask()
	assert.Equal(t, 5*ms, r.leases[1].Length)
	assert.Equal(t, 10*ms, r.leases[2].Length)
}

func TestElasticBoltsConverge(t *testing.T) {
	for _, limit := range []time.Duration{18 * ms, 42 * ms, 400 * ms} {
		for _, hints := range [][]time.Duration{{0, 0}, {ms / 10, time.Second}, {time.Second, ms}} {
			r := newRig(t, chain(limit, hints...))
			r.run(5*time.Second, func() {
				for range 4 {
					first := elastic(30*ms, r.leases[1].Budget(limit, 0, true))
					r.saw(1, first)
					r.saw(2, elastic(10*ms, r.leases[2].Budget(limit-first.Elapsed, 0, true)))
				}
			})
			assert.InEpsilon(t, 30*ms, r.leases[1].Length, 0.07, "deadline %v, hints %v", limit, hints)
			assert.InEpsilon(t, 10*ms, r.leases[2].Length, 0.07, "deadline %v, hints %v", limit, hints)
		}
	}
}

func TestABoltThatFillsAnyBudgetKeepsItsHint(t *testing.T) {
	r := newRig(t, chain(100*ms, 10*ms, 10*ms))
	r.run(5*time.Second, func() {
		budget := r.leases[1].Budget(100*ms, 0, true)
		for _, over := range []time.Duration{0, ms / 10, ms, 30 * ms} {
			r.saw(1, deadline.Sample{Elapsed: budget + over, Level: 1, Elastic: true, Budget: budget})
		}
	})
	assert.Equal(t, 50*ms, r.leases[1].Usual)
	assert.Empty(t, r.Warnings())
}

func TestALevelNearZero(t *testing.T) {
	r := newRig(t, chain(time.Second, 10*ms))
	r.run(time.Second, func() { r.saw(1, deadline.Sample{Elapsed: time.Microsecond, Elastic: true}) })
	assert.Equal(t, 10*ms, r.leases[1].Length, "calls that got no time do not shorten it")
	r.run(time.Second, func() { r.saw(1, deadline.Sample{Elapsed: 5 * ms, Level: 1e-300, Elastic: true}) })
	assert.Equal(t, 50*ms, r.leases[1].Length, "calls that got nowhere lengthen it by a bounded factor")
}

func TestAStallWashesOut(t *testing.T) {
	r := newRig(t, chain(100*ms, 0, 0))
	calls := func(length time.Duration) {
		r.saw(1, elastic(10*ms, time.Second))
		r.crossed(1, 32, length/10)
		r.took(2, 32, length)
	}
	r.run(2*time.Second, func() { calls(10 * ms) })
	before := r.leases

	r.now = r.now.Add(time.Second)
	r.run(2*period, func() { calls(time.Second) })
	require.Greater(t, r.leases[1].Delay, time.Second)
	assert.Equal(t, before[0].Floor, r.leases[0].Floor)
	assert.Equal(t, before[1].Usual, r.leases[1].Budget(-time.Second, 0, false), "late roots stay exact")

	r.run(time.Second, func() { calls(10 * ms) })
	for n := range before { // Rest grows with the number of samples, and is sent only when it has moved by a sixteenth
		assert.InDelta(t, before[n].Rest, r.leases[n].Rest, float64(before[n].Rest)/16)
		before[n].Rest = r.leases[n].Rest
	}
	assert.Equal(t, before, r.leases)
}

// The first bolt is rejected for want of budget, so nothing reaches the bolt that was slow.
func TestAStarvedBoltRecovers(t *testing.T) {
	r := newRig(t, chain(100*ms, 0, 0))
	var first deadline.Sample
	root := func() {
		first = elastic(10*ms, r.leases[1].Budget(100*ms, 0, true))
		r.saw(1, first)
		if first.Level >= 0.95 {
			r.took(2, 1, 10*ms)
		}
	}
	r.run(time.Second, root)
	r.run(2*time.Second, func() {
		r.crossed(1, 32, time.Second)
		r.took(2, 32, time.Second)
	})
	r.run(period, root)
	require.Zero(t, first.Level)
	r.run(time.Second, root)
	assert.Equal(t, 1.0, first.Level)
	assert.Equal(t, 20*ms, r.leases[0].Delay)
}

func TestSizeIsIgnoredWhereItDoesNotMatter(t *testing.T) {
	r, length := newRig(t, chain(time.Second, 0, 0)), vary(10*ms)
	r.run(time.Second, func() {
		for size := range 30 {
			r.saw(1, deadline.Sample{Elapsed: length(), Level: 1, Size: float64(size + 1)})
			r.saw(2, deadline.Sample{Elapsed: length(), Level: 1, Size: 0.1})
		}
	})
	assert.Zero(t, r.leases[1].Fit)
	assert.Zero(t, r.leases[2].Fit)
}

func TestFitCoversMostCallsOfRareSizes(t *testing.T) {
	r, perUnit := newRig(t, chain(time.Second, 0)), vary(10*time.Microsecond)
	r.run(time.Second, func() {
		for i := range 30 {
			size := time.Duration(10)
			if i == 0 {
				size = 5000
			}
			r.saw(1, deadline.Sample{Elapsed: size * perUnit(), Level: 1, Size: float64(size)})
		}
	})
	fit := r.leases[1].Fit
	for _, size := range []float64{10, 5000} {
		assert.InEpsilon(t, 11_600*size, float64(fit.Base)+fit.PerUnit*size, 0.15, "size %v", size)
	}
}

func TestSteadyAndIdleTopologiesSendNoLeases(t *testing.T) {
	r, length := newRig(t, chain(100*ms, 0, 0)), vary(10*ms)
	assert.False(t, r.ask())
	work := func() {
		for range 32 {
			r.took(1, 1, length())
			r.took(2, 1, length())
		}
	}
	r.run(10*time.Second, work)
	settled := r.version
	r.run(30*time.Second, work)
	assert.LessOrEqual(t, r.version-settled, uint64(3), "of 300 answers, only those with a new lowest floor")

	busy := r.version
	r.run(time.Minute, func() {})
	assert.Equal(t, busy+1, r.version, "the floors lapse, and nothing else changes")
	assert.InEpsilon(t, 11600*time.Microsecond, r.leases[1].Length, 0.07)

	r.run(2*period, func() { r.took(1, 32, 15*ms) })
	assert.Equal(t, 15*ms, r.leases[1].Length)
}
