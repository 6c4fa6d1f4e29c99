package advisor

import (
	"math"
	"time"
)

// tail returns the 99th percentile of a root's delay at a rate, and whether that breaks a deadline. One root seldom
// meets every queue at its longest, so what the waits have beyond their means adds up as independent errors do.
func (m *model) tail(size Size, rate float64) (delay time.Duration, late bool) {
	if rate >= m.capacity(size) {
		return 0, true
	}
	waits, squares := m.waits(size, rate), 0.0
	for _, w := range waits {
		squares += w.beyond * w.beyond
	}
	delayWith := func(fraction float64) (time.Duration, bool) {
		seconds := make([]float64, len(waits))
		for i, w := range waits {
			seconds[i] = m.parts[i].call + w.mean + fraction*w.beyond
		}
		return m.job.Delay(seconds)
	}
	mean, late := delayWith(0)
	worst, _ := delayWith(1)
	if worst == mean {
		return mean, late
	}
	return delayWith(min(math.Sqrt(squares)/(worst-mean).Seconds(), 1))
}

// wait is the seconds that a tuple spends in a queue: on average, and how much longer at the 99th percentile.
type wait struct{ mean, beyond float64 }

// waits returns that of each component, for one of its tasks or for a slot, whichever is longer.
func (m *model) waits(size Size, rate float64) []wait {
	held := 0.0 // the length of the call that a slot is found in
	for _, p := range m.parts {
		if p.holdsSlot && p.work > 0 {
			held += p.call * p.work / m.slotWork
		}
	}
	forSlot := waitFor(held, float64(size.Slots), rate*m.slotWork/float64(size.Total()))
	waits := make([]wait, len(m.parts))
	for i, p := range m.parts {
		servers := p.calls
		if p.pooled {
			servers *= max(float64(size.Parallelism[i])/m.senders(size, i), 1)
		}
		waits[i] = waitFor(p.call, servers, rate/p.capacity(size.Parallelism[i]))
		if p.holdsSlot && p.work > 0 && forSlot.mean > waits[i].mean {
			waits[i] = forSlot
		}
	}
	return waits
}

// senders returns how many tasks send to a component. Each balances only its own tuples.
func (m *model) senders(size Size, component int) float64 {
	senders := 0
	for _, e := range m.job.Edges {
		if e.To == component {
			senders += size.Parallelism[e.From]
		}
	}
	return float64(max(senders, 1))
}

// waitFor returns the wait in an M/G/c queue, whose servers are busy for a fraction of the time. The chance to wait
// at all is by Sakasegawa's approximation.
func waitFor(call, servers, busy float64) wait {
	const variation = 0.75 // halfway between calls of one length, and exponential ones
	chance, length := math.Pow(busy, math.Sqrt(2*(servers+1))-1), variation*call/(servers*(1-busy))
	return wait{mean: chance * length, beyond: length * max(math.Log(100*chance)-chance, 0)}
}
