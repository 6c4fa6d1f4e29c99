package main

import (
	"fmt"
	"slices"
)

// layout holds the class of each of the farm's tasks, stage by stage. The benchmark works its layouts
// out from the true rates, and owes nothing to the scheduler that it measures.
type layout []int

// roundRobin deals the tasks out in turn.
func roundRobin() (l layout) {
	for _, s := range stages {
		for range s.tasks {
			l = append(l, len(l)%len(farmClasses))
		}
	}
	return l
}

// extremes tries every layout. It returns the fastest, and the slowest of those that give each class as
// many tasks as round-robin does. Of equally fast ones it takes that with the most room on its busiest
// workers, since a slot that is full on paper falls short in practice.
func extremes() (best, worst layout) {
	l := roundRobin()
	even, least, most := l.counts(), l.cost(), l.cost()
	best, worst = slices.Clone(l), slices.Clone(l)
	for clear(l); ; {
		switch cost := l.cost(); {
		case slices.Compare(cost[:], least[:]) < 0:
			best, least = slices.Clone(l), cost
		case slices.Compare(cost[:], most[:]) > 0 && l.counts() == even:
			worst, most = slices.Clone(l), cost
		}
		if !l.next() {
			return best, worst
		}
	}
}

// next counts on like an odometer, and reports whether there was a further layout.
func (l layout) next() bool {
	for task := range l {
		if l[task] = (l[task] + 1) % len(farmClasses); l[task] > 0 {
			return true
		}
	}
	return false
}

func (l layout) counts() (tasks [len(farmClasses)]int) {
	for _, class := range l {
		tasks[class]++
	}
	return tasks
}

// cost returns the seconds that a root takes of the busiest task or slot, and then of each class's slots, the
// busiest first.
func (l layout) cost() (seconds [1 + len(farmClasses)]float64) {
	slots := seconds[1:]
	for i := range stages {
		s := &stages[i]
		for _, class := range l[:s.tasks] {
			load := float64(s.perTwoRoots) / 2 / float64(s.tasks) / s.rates[class]
			slots[class] += load / farmSlots
			seconds[0] = max(seconds[0], load, slots[class])
		}
		l = l[s.tasks:]
	}
	slices.Sort(slots)
	slices.Reverse(slots)
	return seconds
}

// pins returns the supervisors of each stage's tasks.
func (l layout) pins() map[string][]string {
	pins := map[string][]string{}
	for _, s := range stages {
		for _, class := range l[:s.tasks] {
			pins[s.name] = append(pins[s.name], fmt.Sprint("local-", class))
		}
		l = l[s.tasks:]
	}
	return pins
}
