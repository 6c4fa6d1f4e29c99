package scheduler

// improveSteps bounds each local search.
const improveSteps = 3_000_000

// lowerPeak moves and swaps the tasks at the peak for as long as that lowers it, and returns the result.
func (l *layout) lowerPeak() []int {
	const factor = 0.995
	best := l.solution()
	for l.steps = improveSteps; l.steps > 0; best = l.solution() {
		limit := l.peak() * factor
		for t := 0; t < len(l.at) && l.steps > 0; t++ {
			if l.peakAt(t) > limit && !l.move(t, limit, true) {
				l.swap(t, limit, true)
			}
		}
		if l.peak() >= limit*(1+epsilon) {
			break
		}
	}
	return best
}

// lowerCost returns a solution that costs no more than at, keeps the deadlines if at does, and has no load
// above limit.
func (l *layout) lowerCost(at []int, limit float64) []int {
	if calls := l.slowest(at); !l.late(calls) {
		l.ceilings = l.loosestCeilings(calls)
		defer func() { l.ceilings = nil }()
	}
	var best []int
	var least cost
	for _, start := range [][]int{at, l.current()} {
		if _, ok := l.reset(start, limit); !ok {
			continue
		}
		l.steps = improveSteps
		for changed := true; changed; {
			changed = l.sweep(l.move, limit) || l.sweep(l.swap, limit)
		}
		improved := l.solution()
		if total, _ := l.reset(improved, unlimited); best == nil || total.below(least) {
			best, least = improved, total
		}
	}
	if best == nil { // a task that gets no tuples is on a class that is too slow
		return at
	}
	return best
}

// sweep offers each task a change, and reports whether any took it.
func (l *layout) sweep(change func(t int, limit float64, must bool) bool, limit float64) (changed bool) {
	for t := 0; t < len(l.at) && l.steps > 0; t++ {
		changed = change(t, limit, false) || changed
	}
	return changed
}

// move puts t on the cheapest other node that fits it. Unless t must move, that has to be cheaper than its
// present node.
func (l *layout) move(t int, limit float64, must bool) bool {
	from := l.remove(t)
	to, least := from, l.cost(t, from)
	for n := range l.nodes {
		if n != from && l.fits(t, n, limit) {
			if c := l.cost(t, n); must && to == from || c.below(least) {
				to, least = n, c
			}
		}
	}
	l.put(t, to)
	return to != from
}

// swap exchanges t with the first task for which both fit. Unless t must move, that has to lower the cost.
func (l *layout) swap(t int, limit float64, must bool) bool {
	for u := range l.at {
		here, there := l.at[t], l.at[u]
		l.steps -= 4
		if here == there {
			continue
		}
		l.remove(t)
		before := l.cost(t, here)
		l.remove(u)
		before = before.plus(l.cost(u, there))
		if l.fits(t, there, limit) {
			after := l.cost(t, there)
			l.put(t, there)
			if l.fits(u, here, limit) && (must || after.plus(l.cost(u, here)).below(before)) {
				l.put(u, here)
				return true
			}
			l.remove(t)
		}
		l.put(t, here)
		l.put(u, there)
	}
	return false
}
