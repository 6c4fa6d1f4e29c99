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
	floors := solve(b.luckiest(now, b.hurried))
	whole := b.luckiest(now, lucky)
	wholeFloors := solve(whole)
	informed := make([]bool, len(leases)) // a length is known at the node, or downstream of it
	for _, n := range slices.Backward(b.shape.Order()) {
		l := &leases[n]
		l.Usual, l.Left = max(l.Usual, calm[n].Usual), max(l.Left, calm[n].Left)
		l.UsualPart, l.LeftPart = max(l.UsualPart, calm[n].UsualPart), max(l.LeftPart, calm[n].LeftPart)
		l.Floor, l.Rest = floors.Of(n), wholeFloors.Of(n)-whole.Nodes[n].Length
		b.pairs[n].record.describe(l)
		l.LaterLoss = b.laterLoss(n, leases)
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

// laterLoss returns a node's [Lease.LaterLoss], from those of the nodes after it.
func (b *Bolt) laterLoss(n int, leases []Lease) float64 {
	kept, edges := 1.0, b.shape.Edges(n)
	for _, e := range edges {
		to := b.graph.Edges[e].To
		kept = min(kept, (1-b.pairs[to].record.loss())*(1-leases[to].LaterLoss))
	}
	if node := &b.graph.Nodes[n]; node.Fork == forking.Quorum && len(edges) > 0 {
		kept *= min(1, float64(node.Needs)/float64(len(edges)))
	}
	return 1 - kept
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
	// Under so long a deadline, only the shares count.
	const ample = 1000 * maxLength
	scaled := slices.Clone(leases)
	b.useUp(scaled, g.Edges, delays, func(Source) time.Duration { return ample })
	b.useUp(leases, g.Edges, delays, func(s Source) time.Duration { return s.Deadline })
	for n := range leases {
		leases[n].UsualPart, leases[n].LeftPart = float64(scaled[n].Usual)/float64(ample), float64(scaled[n].Left)/float64(ample)
	}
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

// useUp sets Usual and Left, by following a root of each source to which limit gives any time.
func (b *Bolt) useUp(leases []Lease, edges []forking.Edge, delays *forking.Delays, limit func(Source) time.Duration) {
	arrivals := make([]arrival, len(leases))
	for _, s := range b.sources {
		if limit(s) > 0 {
			arrivals[s.Node].offer(limit(s), 0)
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
	budgets, bolts := make([]arrival, len(leases)), make([]int, len(leases))
	for _, s := range b.sources {
		bolts[s.Node] = b.shape.Bolts(s.Node)
		if s.Deadline > 0 && bolts[s.Node] > 0 {
			budgets[s.Node].offer(max(1, s.Deadline/time.Duration(bolts[s.Node])), 0)
		}
	}
	for _, n := range b.shape.Order() {
		budget, l := budgets[n], &leases[n]
		if !b.graph.Nodes[n].Passive {
			l.Bolts, l.Static, l.Usual = bolts[n], budget.left, budget.left
		}
		for _, e := range b.shape.Edges(n) {
			to := b.graph.Edges[e].To
			bolts[to] = max(bolts[to], bolts[n])
			if budget.some {
				budgets[to].offer(budget.left, 0)
			}
		}
	}
}

// luckiest returns the graph as the luckiest tuple finds it: every step is as quick as it has lately been,
// routers pick the quickest edge, and filters end the root. Each bolt's time is multiplied by its factor.
func (b *Bolt) luckiest(now Instant, factor func(*pair) float64) forking.Graph {
	g := b.graph.Clone()
	for n := range g.Nodes {
		p := &b.pairs[n]
		g.Nodes[n].Length = duration(factor(p) * float64(p.lengths.floor(now)))
	}
	for _, n := range b.routers {
		g.Nodes[n].Fork = forking.Conditional
	}
	for i := range g.Edges {
		e := &g.Edges[i]
		e.Transit = b.transits[i].floor(now)
		e.Detached = e.Detached || b.pairs[e.From].lengths.summary().silent
	}
	return g
}

// hurried returns the fraction of its time in which a bolt can reach the lowest guarantee.
func (b *Bolt) hurried(p *pair) float64 {
	if !p.elastic {
		return 1
	}
	if p.record.fallsBack() {
		return 0
	}
	return b.lowestGuarantee
}

// lucky returns a discount on a bolt's quickest sample. The fewer the samples, the likelier a still quicker call.
func lucky(p *pair) float64 {
	const doubt = 10
	samples := float64(max(0, p.lengths.summary().samples-enough+1)) // so that it starts low when a floor is first set
	return samples / (samples + doubt)
}

// solve takes a copy of the graph that [NewBolt] has checked, with other times.
func solve(g forking.Graph) *forking.Delays {
	delays, err := g.Delays()
	if err != nil {
		panic("deadline: " + err.Error())
	}
	return delays
}
