package queueing

import (
	"fmt"
	"math"
)

// maxSteps bounds the arrivals and departures that a transient distribution looks ahead by. The work
// grows with its square root.
const maxSteps = 2e10

// Occupancy is a distribution of the number in a system.
type Occupancy struct {
	// First is the number whose chance is Chances[0]. Those outside the list are negligible.
	First   int
	Chances []float64
}

// Transient returns the distribution of the number in the system at a positive time t, given the
// number at time 0. The queue need not be stable.
func (q MM1) Transient(start int, t float64) (Occupancy, error) {
	steps := (q.Arrival + q.Service) * t
	if steps > maxSteps {
		return Occupancy{}, fmt.Errorf("at these rates the distribution can be computed for at most %.3g s ahead", t*maxSteps/steps)
	}
	drift, reach := int((q.Arrival-q.Service)*t), int(9*math.Sqrt(steps))+30
	first, last := max(0, start+drift-reach), max(0, start+drift)+reach

	// tail is the logarithm of the sum of the walk's chances at -j, for all j ≥ k+start+2.
	tail := math.Inf(-1)
	for j := max(last+start+2, -drift-reach); j < max(last+start+2, -drift)+reach; j++ {
		tail = logSum(tail, q.logWalk(-j, t))
	}
	r := q.Utilisation()
	o := Occupancy{First: first, Chances: make([]float64, last-first+1)}
	for k := last; k >= first; k-- {
		power, reflected := float64(k)*math.Log(r), q.logWalk(-k-start-1, t)
		o.Chances[k-first] = max(0, math.Exp(q.logWalk(k-start, t))+math.Exp(power+reflected)+(1-r)*math.Exp(power+tail))
		tail = logSum(tail, reflected)
	}
	return o, nil
}

// logSum returns log(e^a + e^b). At most one of them is minus infinity.
func logSum(a, b float64) float64 { return max(a, b) + math.Log1p(math.Exp(-math.Abs(a-b))) }

// Between returns the chance that the number is from least to most.
func (o Occupancy) Between(least, most int) (chance float64) {
	for i := max(least-o.First, 0); i <= min(most-o.First, len(o.Chances)-1); i++ {
		chance += o.Chances[i]
	}
	return chance
}

// Mean returns the mean number.
func (o Occupancy) Mean() (mean float64) {
	for i, chance := range o.Chances {
		mean += float64(i) * chance
	}
	return float64(o.First) + mean
}

// Quantile returns the least number that is not exceeded with the given chance.
func (o Occupancy) Quantile(chance float64) int {
	for i := range o.Chances {
		if chance -= o.Chances[i]; chance <= 0 {
			return o.First + i
		}
	}
	return o.First + len(o.Chances) - 1
}
