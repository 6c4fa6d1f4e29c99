package scheduler

import (
	"cmp"
	"math"
	"slices"
)

// pack returns a solution with a low peak, or nil. It bisects on the peak, and fills the nodes up
// to each guess.
func (l *layout) pack() (best []int) {
	const precision = 1.004
	low, high := 0.0, unlimited
	for t := range l.tasks {
		least := unlimited
		for class := range l.byClass {
			own, _ := l.loads(t, class)
			least = min(least, own)
		}
		low = max(low, least)
	}
	for limit, guesses := unlimited, 0; guesses < 16 && high > low*precision; guesses++ {
		switch {
		case l.fill(limit):
			best, high = l.solution(), l.peak()
		case best == nil:
			return nil
		default:
			low = limit
		}
		limit = math.Sqrt(low * high)
	}
	l.reset(best, unlimited)
	return l.lowerPeak()
}

// bid is one component's preference among the classes.
type bid struct {
	component int
	// classes holds the classes that can run it, the cheapest first.
	classes []int
	// room counts the nodes that can run it. size is the price of a task on the cheapest class, and regret
	// is how many times dearer the next class is.
	room         int
	size, regret float64
}

// The orders in which components choose their nodes. Components with few nodes to choose from always go
// first.
var orders = []func(l *layout, a, b bid) int{
	func(_ *layout, a, b bid) int { return cmp.Compare(b.size, a.size) },
	func(_ *layout, a, b bid) int { return cmp.Compare(b.regret, a.regret) },
	func(l *layout, a, b bid) int {
		return cmp.Compare(l.parts[b.component].Memory, l.parts[a.component].Memory)
	},
}

// fill tries to place all tasks with no load above limit.
func (l *layout) fill(limit float64) bool {
	bids := l.bids(limit)
	return slices.ContainsFunc(orders, func(order func(*layout, bid, bid) int) bool {
		slices.SortStableFunc(bids, func(a, b bid) int { return cmp.Or(cmp.Compare(a.room, b.room), order(l, a, b)) })
		l.clear()
		return !slices.ContainsFunc(bids, func(b bid) bool { return !l.grant(b, limit) })
	})
}

// grant puts each of a component's tasks on the first node that fits, in the cheapest class that has one.
func (l *layout) grant(b bid, limit float64) bool {
	class, next := 0, 0 // what is full for a task is full for its twin
	for i := range l.parts[b.component].Parallelism {
		t := l.first[b.component] + i
		if !l.tasks[t].twin {
			class, next = 0, 0
		}
		for l.at[t] == unplaced {
			if class == len(b.classes) {
				return false
			}
			switch nodes := l.byClass[b.classes[class]]; {
			case next == len(nodes):
				class, next = class+1, 0
			case l.fits(t, nodes[next], limit):
				l.put(t, nodes[next])
			default:
				next++
			}
		}
	}
	return true
}

func (l *layout) bids(limit float64) (bids []bid) {
	for c := range l.parts {
		if l.parts[c].Beside != "" {
			continue
		}
		b, part := bid{component: c}, &l.parts[c]
		for class, nodes := range l.byClass {
			own, _ := part.loads(part.PerRoot*l.minFraction(c), class)
			if own > limit || own == unlimited || l.ceilings != nil && part.call[class] > l.ceilings[c] {
				continue
			}
			b.classes = append(b.classes, class)
			for _, n := range nodes {
				if part.accepts[n] {
					b.room++
				}
			}
		}
		bids = append(bids, b)
	}
	prices := l.prices(bids)
	for i := range bids {
		b, part := &bids[i], &l.parts[bids[i].component]
		price := func(class int) float64 { return part.call[class] * prices[class] }
		slices.SortStableFunc(b.classes, func(x, y int) int { return cmp.Compare(price(x), price(y)) })
		if len(b.classes) > 0 {
			b.size = price(b.classes[0]) * part.PerRoot / float64(part.Parallelism)
		}
		if len(b.classes) > 1 && b.size > 0 {
			b.regret = price(b.classes[1]) / price(b.classes[0])
		}
	}
	return bids
}

func (p *problem) minFraction(component int) float64 {
	if fractions := p.parts[component].Fractions; fractions != nil {
		return slices.Min(fractions)
	}
	return p.parts[component].Fraction(0)
}

// prices returns what a second of each class is worth. Each component buys where its work is cheapest, and a
// class in high demand grows dearer. So a fast class ends up with the components that gain most from it, and
// not with the components that choose first.
func (p *problem) prices(bids []bid) []float64 {
	prices, slots := slices.Repeat([]float64{1}, len(p.byClass)), make([]float64, len(p.byClass))
	for _, n := range p.nodes {
		slots[n.class] += n.slots
	}
	demand := make([]float64, len(prices))
	for round := range min(200, 1+1_000_000/(len(bids)*len(prices))) {
		clear(demand)
		for _, b := range bids {
			if part := &p.parts[b.component]; len(b.classes) > 0 {
				class := slices.MinFunc(b.classes, func(x, y int) int { return cmp.Compare(part.call[x]*prices[x], part.call[y]*prices[y]) })
				_, shared := part.loads(part.PerRoot, class)
				demand[class] += shared / slots[class]
			}
		}
		most := slices.Max(demand)
		for class := 0; class < len(prices) && most > 0; class++ {
			prices[class] *= 1 + demand[class]/most*4/float64(round+8)
		}
	}
	return prices
}
