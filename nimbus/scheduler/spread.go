package scheduler

import (
	"cmp"
	"slices"
)

// roundRobin deals the tasks out over the roomiest nodes. Each component's tasks spread evenly, and
// so do the components that have a single task, which are dealt first.
func (p *problem) roundRobin() []int {
	at, dealt := make([]int, len(p.tasks)), 0
	for _, single := range []bool{true, false} {
		for t, task := range p.tasks {
			if (p.parts[task.component].Parallelism == 1) == single {
				at[t], dealt = dealt%min(p.workers, len(p.nodes)), dealt+1
			}
		}
	}
	if _, ok := p.newLayout().reset(at, unlimited); ok {
		return at
	}
	return p.spread(nil)
}

// spread places the tasks as evenly as their needs allow, and on as many of the wanted combinations as it can. It
// returns nil if it finds no way to meet the needs.
func (p *problem) spread(wanted []Combination) []int {
	l := p.newLayout()
	for _, compact := range []bool{false, true} {
		l.clear()
		if l.newSpreader(wanted, compact).spread() {
			return l.solution()
		}
	}
	if at := l.pack(); at != nil {
		return at
	}
	return l.lowestPeak(nil)
}

type spreader struct {
	*layout
	// wanted is by component and class, and demand sums it by class.
	wanted [][]bool
	demand []int
	// compact keeps components with needs together, so that workers are left for the others' needs.
	compact bool
}

func (l *layout) newSpreader(wanted []Combination, compact bool) *spreader {
	d := &spreader{layout: l, demand: make([]int, len(l.byClass)), compact: compact}
	set := map[Combination]bool{}
	for _, combination := range wanted {
		set[combination] = true
	}
	for c, part := range l.parts {
		d.wanted = append(d.wanted, make([]bool, len(l.byClass)))
		for class, nodes := range l.byClass {
			d.wanted[c][class] = set[Combination{part.Name, l.nodes[nodes[0]].Class}]
			if d.wanted[c][class] {
				d.demand[class]++
			}
		}
	}
	return d
}

// spread lets the components with needs choose first, and then the components with the most rounds to go.
func (d *spreader) spread() bool {
	var order []int
	room, rounds := make([]int, len(d.parts)), make([]float64, len(d.parts))
	for c, part := range d.parts {
		if part.Beside == "" {
			order, room[c], rounds[c] = append(order, c), count(part.accepts), float64(count(d.wanted[c]))/float64(part.Parallelism)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(room[a], room[b]), cmp.Compare(d.parts[b].Memory, d.parts[a].Memory), cmp.Compare(rounds[b], rounds[a]))
	})
	for _, c := range order {
		for i := range d.parts[c].Parallelism {
			if !d.placeTask(d.first[c] + i) {
				return false
			}
		}
	}
	return true
}

func (d *spreader) placeTask(t int) bool {
	c := d.tasks[t].component
	best, least := unplaced, [5]float64{}
	for n, node := range d.nodes {
		if !d.fits(t, n, unlimited) {
			continue
		}
		rank := [5]float64{1, 1, d.fractions[c][n], float64(d.count[n]), -float64(d.demand[node.class])}
		if d.wanted[c][node.class] && d.tasks[t].fraction > 0 {
			rank[0] = 0
		}
		if d.compact && d.parts[c].hasNeeds() && d.count[n] > 0 {
			rank[1] = 0
		}
		if best == unplaced || slices.Compare(rank[:], least[:]) < 0 {
			best, least = n, rank
		}
	}
	if best == unplaced {
		return false
	}
	if class := d.nodes[best].class; d.wanted[c][class] && d.tasks[t].fraction > 0 {
		d.wanted[c][class] = false
		d.demand[class]--
	}
	d.put(t, best)
	return true
}

func count(set []bool) (n int) {
	for _, member := range set {
		if member {
			n++
		}
	}
	return n
}

// worst starts from round-robin, and swaps tasks for as long as that raises the peak, or else the loss.
func (p *problem) worst() []int {
	at := p.roundRobin()
	if at == nil {
		return nil
	}
	l := p.newLayout()
	l.steps = improveSteps
	spent, _ := l.reset(at, unlimited)
	peak := l.peak()
	for changed := true; changed; {
		changed = false
		for t := range at {
			for u := 0; u < t && l.steps > 0; u++ {
				at[t], at[u] = at[u], at[t]
				c, ok := l.reset(at, unlimited)
				if ok && (l.peak() > peak*(1+epsilon) || l.peak() >= peak && c.loss > spent.loss+epsilon) {
					peak, spent, changed = l.peak(), c, true
				} else {
					at[t], at[u] = at[u], at[t]
				}
			}
		}
	}
	return at
}
