package stream

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// edge is a stream from one stage to another.
type edge struct {
	*Input
	id       int
	to       *stage
	grouping spec.Grouping
	// It gets a tuple for each whole number from offset to offset+tuples, once both are shifted by a
	// random fraction. So the readers of one output agree, and outputs whose tuples sum to 1 exclude
	// each other.
	offset, tuples float64
	routers        []router // by sending task
	transit        time.Duration
	// topSpeed is one that no receiver exceeds, wherever it runs.
	topSpeed float64
}

// router is what one task knows of an edge.
type router struct {
	cursor int
	// unread counts, by receiver, its tuples that have not been taken up. near lists the receivers
	// in its own worker, if it prefers those.
	unread []int32
	near   []int
}

func tracksLoad(g spec.Grouping) bool { return g == spec.Shuffle || g == spec.PartialKey }

func (r *run) connect(id int, ends spec.Edge, in *Input) {
	from := r.stages[ends.From]
	if ends.Grouping == spec.Return {
		from.returns = true
		return
	}
	e := &edge{Input: in, id: id, to: r.stages[ends.To], grouping: ends.Grouping, tuples: in.tuples(), topSpeed: 1}
	for _, speed := range e.to.Speeds {
		e.topSpeed = max(e.topSpeed, speed)
	}
	if i := slices.IndexFunc(from.outputs, func(o *edge) bool { return o.output() == in.output() }); i >= 0 {
		e.offset = from.outputs[i].offset
	} else {
		for _, o := range from.outputs {
			e.offset = max(e.offset, o.offset+o.tuples)
		}
	}
	near, senders := map[*worker][]int{}, map[*worker]int{}
	for _, t := range from.tasks {
		senders[t.worker]++
	}
	for i, t := range e.to.tasks {
		if len(e.to.Speeds) > 0 || exchange.PrefersNear(senders[t.worker], e.to.Cost.Mean) {
			near[t.worker] = append(near[t.worker], i)
		}
	}
	for i, t := range from.tasks {
		rt := router{cursor: exchange.FirstTurn(i, len(from.tasks), len(e.to.tasks)), near: near[t.worker]}
		if tracksLoad(e.grouping) {
			rt.unread = make([]int32, len(e.to.tasks))
		}
		e.routers = append(e.routers, rt)
	}
	from.outputs, r.edges = append(from.outputs, e), append(r.edges, e)
}

// mainOutputs is the branch of the outputs that start none.
const mainOutputs = -1

// emit ends a confirmed tuple, or replaces it with what the task makes of it on the outputs of the
// given branch. It reports whether the tuple had any children.
func (r *run) emit(by *task, parent *tuple, branch int) bool {
	children, shift := 0, r.dice.Float64()
	for _, e := range by.outputs {
		if (e.Branch == nil && branch != mainOutputs) || (e.Branch != nil && *e.Branch != branch) {
			continue
		}
		for n := math.Floor(shift+e.offset+e.tuples) - math.Floor(shift+e.offset); n > 0 && r.tuples <= maxTuples; n-- {
			children += r.deal(by, e, parent)
		}
	}
	if children == 0 {
		r.ack(by, parent, outcome.Complete)
		return by.returns
	}
	parent.scope.pending += children - 1
	r.free(parent)
	return true
}

// deal sends one child of a tuple along an edge, and returns how many copies of it the parent's owner must wait for.
func (r *run) deal(by *task, e *edge, parent *tuple) (awaited int) {
	rt, n := &e.routers[by.index], len(e.to.tasks)
	send := func(target int) {
		t := r.newTuple(tuple{Rank: parent.Rank, scope: parent.scope, level: parent.level, trail: parent.trail, to: e.to.tasks[target], edge: e})
		if e.to.Detached {
			t.detach()
		} else {
			awaited++
		}
		if rt.unread != nil {
			t.unread = &rt.unread[target]
			*t.unread++
		}
		r.gather(by, t)
	}
	switch e.grouping {
	case spec.Shuffle:
		send(rt.shuffle(e, r.dice))
	case spec.RoundRobin:
		rt.cursor = (rt.cursor + 1) % n
		send(rt.cursor)
	case spec.ByKey, spec.PartialKey:
		first, second := 0, 1%n
		if r.dice.Float64() >= e.Hot {
			first = r.dice.IntN(n)
			second = (first + 1 + r.dice.IntN(max(n-1, 1))) % n
		}
		if rt.unread != nil && rt.unread[second] < rt.unread[first] {
			first = second
		}
		send(first)
	case spec.All:
		for target := range n {
			send(target)
		}
	case spec.Forward:
		send(by.index)
	default:
		send(0)
	}
	return awaited
}

// shuffle picks the receiver that would be done soonest, by its load and its speed, counting one that is not
// near double. Equals take turns, or draw lots if speeds differ.
func (rt *router) shuffle(e *edge, dice *rand.Rand) int {
	n, lots := len(rt.unread), len(e.to.Speeds) > 0
	best, soonest, nearest, equals := 0, math.Inf(1), n, 0
	consider := func(i int, cost int) {
		done, distance := float64(cost)/e.to.tasks[i].speed, (i-rt.cursor-1+n)%n
		if done < soonest {
			best, soonest, nearest, equals = i, done, distance, 1
		} else if done == soonest {
			equals++
			if (lots && dice.IntN(equals) == 0) || (!lots && distance < nearest) {
				best, nearest = i, distance
			}
		}
	}
	for _, i := range rt.near {
		consider(i, exchange.ShuffleCost(int(rt.unread[i]), false))
	}
	idleAndFar := float64(exchange.ShuffleCost(0, true)) / e.topSpeed // which none further on can beat
	if lots && soonest >= idleAndFar {
		// The first such that is drawn is as fair a choice as one made after looking at all.
		for range min(n, 16) {
			if i := dice.IntN(n); rt.unread[i] == 0 && e.to.tasks[i].speed == e.topSpeed {
				rt.cursor = i
				return i
			}
		}
	}
	for step := 0; step < n && (soonest > idleAndFar || (soonest == idleAndFar && (lots || step < nearest))); step++ {
		i := (rt.cursor + 1 + step) % n
		consider(i, exchange.ShuffleCost(int(rt.unread[i]), true))
	}
	rt.cursor = best
	return best
}
