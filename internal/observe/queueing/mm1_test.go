package queueing

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestReferenceValues(t *testing.T) {
	const digits = 1e-10
	q := MM1{Arrival: 0.8, Service: 1}
	for _, c := range []struct {
		start, k int
		t, want  float64
	}{{0, 0, 1, 0.5973987503}, {0, 2, 5, 0.1737279715}, {3, 1, 2, 0.1525291677}} {
		o, err := q.Transient(c.start, c.t)
		require.NoError(t, err)
		assert.InDelta(t, c.want, o.Between(c.k, c.k), digits, "%+v", c)
	}
	assert.InDelta(t, 0.2408462618, q.BusyDensity(1), digits)
	assert.InDelta(t, 0.0269821237, q.BusyDensity(5), digits)
	assert.InDelta(t, 4, q.InSystem(), digits)
	assert.InDelta(t, 5, q.Response(), digits)
	assert.InDelta(t, 5, q.BusyPeriod(), digits)
	assert.InDelta(t, 1.5906368546, math.Exp(logScaledBessel(1, 2)+2), digits)
}

func TestAnUnstableQueueHasNoFiniteMeans(t *testing.T) {
	assert.True(t, math.IsInf(MM1{Arrival: 2, Service: 1}.InSystem(), 1))
	assert.True(t, math.IsInf(MMc{Arrival: 2, Service: 1, Servers: 2}.Response(), 1))
}

func TestErlangC(t *testing.T) {
	assert.InDelta(t, 5, MMc{Arrival: 0.8, Service: 1, Servers: 1}.Response(), 1e-12)
	assert.InDelta(t, 4.0/9, MMc{Arrival: 2, Service: 1, Servers: 3}.Waits(), 1e-12)
}

// The recurrence I_(n-1) - I_(n+1) = 2n/x I_n ties the series to the expansion where they meet.
func TestBesselKeepsItsRecurrence(t *testing.T) {
	for _, x := range []float64{0.01, 1, 50, 141, 199.9, 200.1, 5000} {
		for n := 1.0; n < 400; n++ {
			ratio := func(m float64) float64 { return math.Exp(logScaledBessel(m, x) - logScaledBessel(n, x)) }
			require.InEpsilon(t, ratio(n-1), ratio(n+1)+2*n/x, 1e-10, "n=%v x=%v", n, x)
		}
	}
}

func TestAMillionASecond(t *testing.T) {
	stable := MM1{Arrival: 1e6, Service: 1.25e6}
	o, err := stable.Transient(1000, 10)
	require.NoError(t, err)
	assert.InDelta(t, 0.2, o.Between(0, 0), 1e-6)
	assert.InDelta(t, 4, o.Mean(), 1e-5)
	assert.Equal(t, 3, o.Quantile(0.5))
	assert.InEpsilon(t, 1.25e6*0.2408462618, stable.BusyDensity(1/1.25e6), 1e-9)
	assert.Zero(t, stable.BusyDensity(10))

	o, err = MM1{Arrival: 1.5e6, Service: 1e6}.Transient(0, 10)
	require.NoError(t, err)
	assert.InDelta(t, 1, o.Between(0, 1e7), 1e-6)
	assert.InEpsilon(t, 5e6, o.Mean(), 1e-5)

	_, err = stable.Transient(0, 1e6)
	assert.ErrorContains(t, err, "at most 8.89e+03 s ahead")
}

func TestTransientAgreesWithUniformisation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := MM1{Arrival: rapid.Float64Range(0.01, 10).Draw(t, "arrival"), Service: rapid.Float64Range(0.01, 10).Draw(t, "service")}
		start, at := rapid.IntRange(0, 60).Draw(t, "start"), rapid.Float64Range(0.001, 15).Draw(t, "time")
		o, err := q.Transient(start, at)
		require.NoError(t, err)
		for k, want := range uniformised(q, start, at) {
			if got := o.Between(k, k); !(math.Abs(got-want) < 1e-9) {
				t.Fatalf("p_%d is %v, and should be %v", k, got, want)
			}
		}
	})
}

// uniformised steps the chain of the queue, and weighs each step by its Poisson chance.
func uniformised(q MM1, start int, t float64) []float64 {
	const steps = 500
	rate, size := q.Arrival+q.Service, start+steps+2
	sum, now, next := make([]float64, size), make([]float64, size), make([]float64, size)
	now[start] = 1
	for n, weight := 0, math.Exp(-rate*t); n < steps; n++ {
		clear(next)
		for k, chance := range now[:size-1] {
			sum[k] += weight * chance
			next[k+1] += chance * q.Arrival / rate
			next[max(k-1, 0)] += chance * q.Service / rate
		}
		now, next, weight = next, now, weight*rate*t/float64(n+1)
	}
	return sum
}
