package scheduler

import "slices"

// epsilon is the difference between two figures that rounding may explain.
const epsilon = 1e-9

// cost ranks the solutions that have the same peak. Its fields are in order of priority, and each is a sum
// over tasks. stacking grows with the tasks of one component that share a node, and crowding with any that do.
type cost struct{ loss, traffic, moves, stacking, crowding float64 }

func (c cost) plus(d cost) cost {
	return cost{c.loss + d.loss, c.traffic + d.traffic, c.moves + d.moves, c.stacking + d.stacking, c.crowding + d.crowding}
}

func (c cost) below(d cost) bool {
	for _, gain := range [...]float64{d.loss - c.loss, d.traffic - c.traffic, d.moves - c.moves, d.stacking - c.stacking, d.crowding - c.crowding} {
		if gain > epsilon || gain < -epsilon {
			return gain > 0
		}
	}
	return false
}

const unplaced = -1

// layout is a solution in the making.
type layout struct {
	*problem
	// ceilings holds the most seconds that a call of each component may take, or is nil.
	ceilings []float64

	at []int // by task
	// By node.
	load   []float64
	memory []int64
	count  []int
	used   int
	// fractions holds, by component and node, the fraction of the component's tuples that go to the node.
	// placed holds their sum for each component.
	fractions [][]float64
	placed    []float64
	// steps is how much more work the current search may do. It stands in for a clock.
	steps int
}

func (p *problem) newLayout() *layout {
	l := &layout{
		problem: p, at: slices.Repeat([]int{unplaced}, len(p.tasks)), placed: make([]float64, len(p.parts)),
		load: make([]float64, len(p.nodes)), memory: make([]int64, len(p.nodes)), count: make([]int, len(p.nodes)),
	}
	for range p.parts {
		l.fractions = append(l.fractions, make([]float64, len(p.nodes)))
	}
	return l
}

// fits reports whether node n can take the unplaced task t with no load above limit.
func (l *layout) fits(t, n int, limit float64) bool {
	l.steps--
	task, node := &l.tasks[t], &l.nodes[n]
	part := &l.parts[task.component]
	own, shared := part.loads(task.tuples, node.class)
	return own <= limit && l.load[n]+shared <= limit*node.slots && part.accepts[n] &&
		(l.count[n] > 0 || l.used < l.workers) && l.memory[n]+part.Memory <= node.Memory &&
		(task.pin == "" || task.pin == node.Name) && (l.ceilings == nil || part.call[node.class] <= l.ceilings[task.component])
}

// cost returns what putting t on n would add.
func (l *layout) cost(t, n int) cost {
	task, node := &l.tasks[t], &l.nodes[n]
	part := &l.parts[task.component]
	c := cost{loss: part.loss[node.class], stacking: task.fraction * l.fractions[task.component][n] / node.slots, crowding: float64(l.count[n]) / node.slots}
	for _, link := range part.links {
		c.traffic += link.weight * task.fraction * (l.placed[link.to] - l.fractions[link.to][n])
	}
	if task.current != "" && task.current != node.Name {
		c.moves = 1
	}
	l.steps -= len(part.links)
	return c
}

func (l *layout) put(t, n int) {
	l.at[t] = n
	if l.count[n] == 0 {
		l.used++
	}
	l.account(t, n, 1)
}

// remove takes t off its node, and returns the node.
func (l *layout) remove(t int) int {
	n := l.at[t]
	l.account(t, n, -1)
	l.at[t] = unplaced
	if l.count[n] == 0 {
		l.used, l.load[n] = l.used-1, 0
	}
	return n
}

func (l *layout) account(t, n, sign int) {
	task := &l.tasks[t]
	_, shared := l.loads(t, l.nodes[n].class)
	l.count[n] += sign
	l.load[n] += float64(sign) * shared
	l.memory[n] += int64(sign) * l.parts[task.component].Memory
	l.fractions[task.component][n] += float64(sign) * task.fraction
	l.placed[task.component] += float64(sign) * task.fraction
}

func (l *layout) clear() {
	for t, n := range l.at {
		if n != unplaced {
			l.remove(t)
		}
	}
}

// reset replaces the layout by a solution, and returns its cost. It fails if a task does not fit within
// limit.
func (l *layout) reset(at []int, limit float64) (total cost, ok bool) {
	l.clear()
	for t, n := range at {
		if n == unplaced || !l.fits(t, n, limit) {
			return total, false
		}
		total = total.plus(l.cost(t, n))
		l.put(t, n)
	}
	return total, true
}

// peakAt returns the higher of a task's own load and the load of its node.
func (l *layout) peakAt(t int) float64 {
	n := l.at[t]
	own, _ := l.loads(t, l.nodes[n].class)
	return max(own, l.load[n]/l.nodes[n].slots)
}

func (l *layout) peak() (peak float64) {
	for t := range l.at {
		peak = max(peak, l.peakAt(t))
	}
	l.steps -= len(l.at)
	return peak
}

func (l *layout) solution() []int { return slices.Clone(l.at) }
