package scheduler

import (
	"cmp"
	"slices"
)

// searchSteps bounds each search. A search that ends sooner has found the optimum.
const searchSteps = 3_000_000

// search is a branch and bound over all solutions.
type search struct {
	*layout
	order []int // of tasks, the heaviest component first
	best  []int
	// limit is the highest load that is of interest. If byCost is not set, each solution lowers it.
	limit  float64
	byCost bool
	least  cost
	// onTime admits only solutions that keep the deadlines. calls holds each component's slowest call so
	// far.
	onTime bool
	calls  []float64

	// prices holds the price of each class. At those prices, capacity is the worth of all slots, and ahead
	// holds, for each index into order, the least worth of the tasks from there on.
	prices, ahead []float64
	capacity      float64
}

// lowestPeak returns the solution with the lowest peak that it finds, or else at, which may be nil.
// Any that keeps the deadlines beats all that do not.
func (l *layout) lowestPeak(at []int) []int {
	l.ceilings = nil
	late := at == nil || l.late(l.slowest(at))
	if late && !l.late(l.slowest(nil)) {
		if onTime := l.newSearch(nil, unlimited, true).run(); onTime != nil {
			return onTime
		}
	}
	limit := unlimited
	if at != nil {
		l.reset(at, unlimited)
		limit = l.peak() * (1 - 1000*epsilon)
	}
	return l.newSearch(at, limit, !late).run()
}

// lowestCost returns the cheapest solution that it finds with no load above limit, and no later than at.
func (l *layout) lowestCost(at []int, limit float64) []int {
	least, _ := l.reset(at, unlimited)
	s := l.newSearch(at, limit, !l.late(l.slowest(at)))
	s.byCost, s.least = true, cost{loss: least.loss, traffic: least.traffic, moves: least.moves}
	return s.run()
}

func (l *layout) newSearch(best []int, limit float64, onTime bool) *search {
	s := &search{layout: l, best: best, limit: limit, calls: l.slowest(nil), ahead: make([]float64, len(l.tasks)+1)}
	s.onTime = onTime && slices.ContainsFunc(l.parts, func(p part) bool { return p.Deadline > 0 })
	bids := l.bids(limit)
	s.prices = l.prices(bids)
	slices.SortStableFunc(bids, func(a, b bid) int { return cmp.Or(cmp.Compare(a.room, b.room), cmp.Compare(b.size, a.size)) })
	for _, b := range bids {
		for i := range l.parts[b.component].Parallelism {
			s.order = append(s.order, l.first[b.component]+i)
		}
	}
	for i, t := range slices.Backward(s.order) {
		least := unlimited
		for class, price := range s.prices {
			if own, shared := l.loads(t, class); own <= limit {
				least = min(least, shared*price)
			}
		}
		s.ahead[i] = s.ahead[i+1] + least
	}
	for _, n := range l.nodes {
		s.capacity += n.slots * s.prices[n.class]
	}
	return s
}

func (s *search) run() []int {
	s.clear()
	s.steps = searchSteps
	s.descend(0, 0, 0, cost{})
	return s.best
}

// descend places the tasks from the i-th on. The tasks before have the given peak, worth and cost.
func (s *search) descend(i int, peak, worth float64, spent cost) {
	if worth+s.ahead[i] > s.limit*s.capacity*(1+epsilon) || s.byCost && !spent.below(s.least) {
		return
	}
	if i == len(s.order) {
		s.best, s.least, s.steps = s.solution(), spent, s.steps-i
		if !s.byCost {
			s.limit = peak*(1-1000*epsilon) - epsilon*epsilon
		}
		return
	}
	// Of the solutions that differ only by exchanging twins, one is enough.
	t, n := s.order[i], 0
	if s.tasks[t].twin {
		n = s.at[t-1]
	}
	c := s.tasks[t].component
	for before := s.calls[c]; n < len(s.nodes) && s.steps > 0 && peak <= s.limit; n++ {
		node := &s.nodes[n]
		if !s.fits(t, n, s.limit) || node.twin >= 0 && s.count[node.twin] == 0 {
			continue
		}
		if s.inTime(t, node.class) {
			added := s.cost(t, n)
			added.stacking, added.crowding = 0, 0 // which are not worth a search
			_, shared := s.loads(t, node.class)
			s.put(t, n)
			s.steps -= 4
			s.descend(i+1, max(peak, s.peakAt(t)), worth+shared*s.prices[node.class], spent.plus(added))
			s.remove(t)
		}
		s.calls[c] = before
	}
}

// inTime notes that t is on a class, and reports whether the deadlines can still be kept.
func (s *search) inTime(t, class int) bool {
	c := s.tasks[t].component
	call := s.parts[c].call[class]
	if !s.onTime || call <= s.calls[c] || s.tasks[t].fraction == 0 {
		return true
	}
	s.calls[c], s.steps = call, s.steps-10*len(s.calls)
	return !s.late(s.calls)
}
