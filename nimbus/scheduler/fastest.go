package scheduler

import (
	"math"
	"slices"
)

// fastest returns the best solution that it finds, or nil. Packing gives a good one at any size. A
// search then finds the lowest peak, and a second one the lowest cost at that peak.
func (p *problem) fastest() []int {
	l := p.newLayout()
	at := l.pack()
	if quickest := p.slowest(nil); at != nil && p.late(p.slowest(at)) && !p.late(quickest) {
		l.ceilings = p.loosestCeilings(quickest)
		if onTime := l.pack(); onTime != nil {
			at = onTime
		}
	}
	at = l.lowestPeak(at)
	if at == nil {
		return nil
	}
	l.reset(at, unlimited)
	limit := l.peak() * (1 + p.tolerance() + epsilon)
	return l.lowerCost(l.lowestCost(l.lowerCost(at, limit), limit), limit)
}

// loosestCeilings takes call lengths that keep the deadlines, and raises them as far as it can without
// breaking a deadline.
func (p *problem) loosestCeilings(calls []float64) []float64 {
	const maxTries = 300
	stretch := func(factor float64) []float64 {
		ceilings := slices.Clone(calls)
		for c := range ceilings {
			for _, call := range p.parts[c].call {
				if call <= calls[c]*factor {
					ceilings[c] = max(ceilings[c], call)
				}
			}
		}
		return ceilings
	}
	kept, broken := 1.0, 1e12
	for range 16 {
		if factor := math.Sqrt(kept * broken); p.late(stretch(factor)) {
			broken = factor
		} else {
			kept = factor
		}
	}
	ceilings, tries := stretch(kept), 0
	for c := range ceilings {
		for _, call := range p.parts[c].call {
			if before := ceilings[c]; call > before && call < unlimited && tries < maxTries {
				ceilings[c], tries = call, tries+1
				if p.late(ceilings) {
					ceilings[c] = before
				}
			}
		}
	}
	return ceilings
}

// current returns the solution that the job has now. A task whose supervisor is gone is unplaced.
func (p *problem) current() []int {
	nodes := map[string]int{}
	for n := range p.nodes {
		nodes[p.nodes[n].Name] = n + 1
	}
	at := make([]int, len(p.tasks))
	for t := range at {
		at[t] = nodes[p.tasks[t].current] - 1
	}
	return at
}
