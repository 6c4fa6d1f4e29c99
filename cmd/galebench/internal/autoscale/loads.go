package autoscale

import (
	"math"
	"math/rand/v2"
	"time"
)

// The load moves between low and high records a second. Nothing counts during leadIn, in which a topology finds
// its first size.
const (
	low, high = 60.0, 240.0
	leadIn    = 30 * time.Second
	// The load of a noisy shape is off its rate by up to the fraction noise, which is drawn anew every noiseLasts.
	noise, noiseLasts = 0.2, 2 * time.Second
)

const plateau = "plateau"

// shape is a load over time.
type shape struct {
	name string
	// rate returns the records a second at a time since the start.
	rate  func(time.Duration) float64
	lasts time.Duration
	// steps holds the times at which the rate jumps.
	steps []time.Duration
	noisy bool
}

// shapes returns the loads, in which each phase has the given length.
func shapes(phase time.Duration) []shape {
	up, down, end := leadIn, leadIn+phase, leadIn+2*phase
	return []shape{
		{name: "steps", lasts: end, steps: []time.Duration{up, down}, rate: func(t time.Duration) float64 {
			if t >= up && t < down {
				return high
			}
			return low
		}},
		{name: "ramp", lasts: end, rate: func(t time.Duration) float64 {
			return max(high-(high-low)*math.Abs((t-down).Seconds())/phase.Seconds(), low)
		}},
		{name: plateau, lasts: end, noisy: true, rate: func(time.Duration) float64 { return high }},
	}
}

// arrivals returns when each record arrives, in a Poisson process that the seed decides.
func (s shape) arrivals(seed uint64) (times []time.Duration) {
	random := rand.New(rand.NewPCG(seed, 1))
	factor, drawn := 1.0, -noiseLasts
	for t := time.Duration(0); t < s.lasts; t += time.Duration(random.ExpFloat64() / (factor * s.rate(t)) * float64(time.Second)) {
		if s.noisy && t >= drawn+noiseLasts {
			factor, drawn = 1+noise*(2*random.Float64()-1), t
		}
		times = append(times, t)
	}
	return times
}

// leastSlotSeconds sums, over each second after the lead-in, the fewest whole slots that could make that second's
// calls if they were never idle. It leaves nothing for noise, queues or the engine, and changes size at no cost.
func (s shape) leastSlotSeconds() (sum float64) {
	for t := leadIn; t < s.lasts; t += time.Second {
		sum += math.Ceil(s.rate(t+time.Second/2)*(decodeTakes+scoreTakes).Seconds() - 1e-9)
	}
	return sum
}
