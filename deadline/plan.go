package deadline

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/forking"
)

// nominalLength stands for every length while none is known.
const nominalLength = time.Millisecond

// plan works out each node's lease from what is known now.
func (b *Bolt) plan(now Instant) []Lease {
	leases := b.split(func(s summary) time.Duration { return s.high })
	// Late roots get the usual budgets just when a stall has distorted the figures.
	calm := b.split(func(s summary) time.Duration { return s.calm })
	floors := b.floors(now)
	informed := make([]bool, len(leases)) // a length is known at the node, or downstream of it
	for _, n := range slices.Backward(b.shape.Order()) {
		l := &leases[n]
		l.Usual, l.Left = max(l.Usual, calm[n].Usual), max(l.Left, calm[n].Left)
		l.Floor = floors.Of(n)
		l.Fit = b.pairs[n].lengths.summary().fit
		informed[n] = l.Known || slices.ContainsFunc(b.shape.Edges(n), func(e int) bool { return informed[b.graph.Edges[e].To] })
		if b.graph.Nodes[n].Passive {
			l.Known = informed[n]
		}
	}
	if b.rule == Static {
		b.divide(leases)
	}
	return leases
}

// split returns leases under the [Forking] rule, taking the given figure from each window.
func (b *Bolt) split(figure func(summary) time.Duration) []Lease {
	estimate := func(w *window, hint time.Duration) time.Duration {
		if s := w.summary(); hint == 0 || s.samples >= enough {
			return figure(s)
		}
		return hint
	}
	g := b.graph.Clone()
	for e := range g.Edges {
		g.Edges[e].Transit = estimate(&b.transits[e], g.Edges[e].Transit)
	}
	leases := make([]Lease, len(g.Nodes))
	for n := range g.Nodes {
		g.Nodes[n].Length = estimate(&b.pairs[n].lengths, g.Nodes[n].Length)
		leases[n].Known = g.Nodes[n].Length > 0
	}
	guessLengths(g.Nodes)
	delays := solve(g)
	for n := range g.Nodes {
		leases[n].Length, leases[n].Delay = g.Nodes[n].Length, delays.Of(n)
		// A bolt that has not been measured may turn out to be elastic.
		if p := &b.pairs[n]; p.elastic || p.lengths.trusted() == 0 {
			g.Nodes[n].Length = 0
		}
	}
	rigid := solve(g)
	for n := range g.Nodes {
		leases[n].Reserve = rigid.Of(n) - g.Nodes[n].Length
	}
	b.useUp(leases, g.Edges, delays)
	return leases
}

// guessLengths gives each bolt of unknown length the mean of the known ones.
func guessLengths(nodes []forking.Node) {
	var total, known float64
	for _, n := range nodes {
		if n.Length > 0 {
			total += float64(n.Length)
			known++
		}
	}
	guess := nominalLength
	if known > 0 {
		guess = duration(total / known)
	}
	for i := range nodes {
		if n := &nodes[i]; n.Length == 0 && !n.Passive {
			n.Length = guess
		}
	}
}

// arrival is a root on its way, when every bolt uses up its budget.
type arrival struct {
	left time.Duration
	// lost counts the races that it lost on the way.
	lost int
	some bool
}

// offer keeps the tightest arrival, except that a race's winner comes before its losers.
func (a *arrival) offer(left time.Duration, lost int) {
	if !a.some || lost < a.lost || (lost == a.lost && left < a.left) {
		*a = arrival{left: left, lost: lost, some: true}
	}
}

// useUp sets Usual and Left, by following a root of each source that has a deadline.
func (b *Bolt) useUp(leases []Lease, edges []forking.Edge, delays *forking.Delays) {
	arrivals := make([]arrival, len(leases))
	for _, s := range b.sources {
		if s.Deadline > 0 {
			arrivals[s.Node].offer(s.Deadline, 0)
		}
	}
	for _, n := range delays.Order() {
		a, l, node := arrivals[n], &leases[n], &b.graph.Nodes[n]
		if !a.some {
			continue
		}
		l.Left = a.left
		if !node.Passive {
			l.Usual = l.portion(a.left, l.Length)
		}
		for _, i := range delays.Edges(n) {
			e, lost := edges[i], a.lost
			if node.Fork == forking.Conditional && e.To != delays.Next(n) {
				lost++
			}
			arrivals[e.To].offer(max(0, a.left-l.Usual-e.Transit), lost)
		}
	}
}

// divide applies the [Static] rule: each bolt gets the least budget of any source upstream.
func (b *Bolt) divide(leases []Lease) {
	budgets := make([]arrival, len(leases))
	for _, s := range b.sources {
		if bolts := b.shape.Bolts(s.Node); s.Deadline > 0 && bolts > 0 {
			budgets[s.Node].offer(max(1, s.Deadline/time.Duration(bolts)), 0)
		}
	}
	for _, n := range b.shape.Order() {
		if !budgets[n].some {
			continue
		}
		budget := budgets[n].left
		if !b.graph.Nodes[n].Passive {
			leases[n].Static, leases[n].Usual = budget, budget
		}
		for _, e := range b.shape.Edges(n) {
			budgets[b.graph.Edges[e].To].offer(budget, 0)
		}
	}
}

// floors solves the graph for the luckiest tuple: every step is as quick as it has lately been,
// elastic bolts stop at once, routers pick the quickest edge, and filters end the root.
func (b *Bolt) floors(now Instant) *forking.Delays {
	g := b.graph.Clone()
	for n := range g.Nodes {
		g.Nodes[n].Length = 0
		if p := &b.pairs[n]; !p.elastic {
			g.Nodes[n].Length = p.lengths.floor(now)
		}
	}
	for _, n := range b.routers {
		g.Nodes[n].Fork = forking.Conditional
	}
	for i := range g.Edges {
		e := &g.Edges[i]
		e.Transit = b.transits[i].floor(now)
		e.Detached = e.Detached || b.pairs[e.From].lengths.summary().silent
	}
	return solve(g)
}

// solve takes a copy of the graph that [NewBolt] has checked, with other times.
func solve(g forking.Graph) *forking.Delays {
	delays, err := g.Delays()
	if err != nil {
		panic("deadline: " + err.Error())
	}
	return delays
}
