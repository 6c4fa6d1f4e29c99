// Package queueing holds the formulas of queueing theory that Gale reports, and applies them to what
// a topology has measured. It is pure.
//
// The model is that of Munshi, Saha and Goswami: a topology is an M/M/1 queue. Their Eq. 8 has
// garbled indices, so [MM1.Transient] is the standard solution, and their Eq. 9 is a density.
package queueing

import "math"

// MM1 is a queue with Poisson arrivals and one server with exponential service times. Both rates are per second,
// and positive. Times are in seconds.
type MM1 struct {
	Arrival, Service float64
}

// Utilisation returns the work that arrives in each second. From 1 on the queue is unstable, and all
// its means are infinite.
func (q MM1) Utilisation() float64 { return q.Arrival / q.Service }

// Response returns the mean time from an arrival to its departure.
func (q MM1) Response() float64 { return 1 / max(q.Service-q.Arrival, 0) }

// InSystem returns the mean number that wait or are being served.
func (q MM1) InSystem() float64 { return q.Arrival * q.Response() }

// BusyPeriod returns the mean time from an arrival at an empty queue until it is empty again.
func (q MM1) BusyPeriod() float64 { return q.Response() }

// BusyDensity returns the density of the busy period at a positive time.
func (q MM1) BusyDensity(t float64) float64 { return math.Exp(q.logWalk(-1, t)) / t }

// logWalk returns the logarithm of e^-(λ+μ)t r^(n/2) I_n(2t√(λμ)), which is the chance that arrivals
// exceed possible departures by n at time t. At high rates each factor overflows or vanishes alone.
func (q MM1) logWalk(n int, t float64) float64 {
	up, down := math.Sqrt(q.Arrival), math.Sqrt(q.Service)
	return float64(n)*math.Log(up/down) - t*(up-down)*(up-down) + logScaledBessel(math.Abs(float64(n)), 2*t*up*down)
}

// MMc is an [MM1] with several servers, each with the rate Service, and one queue.
type MMc struct {
	Arrival, Service float64
	Servers          int
}

// Waits returns the chance that an arrival finds every server busy, by Erlang's C formula.
func (q MMc) Waits() float64 {
	load, servers := q.Arrival/q.Service, float64(q.Servers)
	if load >= servers {
		return 1
	}
	blocked := 1.0 // Erlang's B, whose recurrence needs no factorial
	for n := 1.0; n <= servers; n++ {
		blocked = load * blocked / (n + load*blocked)
	}
	return blocked / (1 - load/servers*(1-blocked))
}

// Response returns the mean time from an arrival to its departure.
func (q MMc) Response() float64 {
	return 1/q.Service + q.Waits()/max(float64(q.Servers)*q.Service-q.Arrival, 0)
}
