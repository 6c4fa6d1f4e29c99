package forking

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Delays holds the delay and the critical path of every node of a [Graph]. Its methods take indexes into
// [Graph.Nodes], and panic if an index is out of range. It is safe for concurrent use.
type Delays struct {
	nodes []solved
	order []int
	out   [][]int
}

type solved struct {
	delay time.Duration
	next  int // the node after this one on its critical path, or -1
	bolts int
}

// Delays computes the delay of every node, in time linear in the graph's size, but for sorting the edges of a
// quorum. It returns an error for a quorum that needs no edge, a cycle,
// an edge to a node that does not exist, a negative time, an unknown fork, a passive node with a length, or a
// serial node with several edges.
func (g Graph) Delays() (*Delays, error) {
	out, err := g.outgoing()
	if err != nil {
		return nil, err
	}
	order, err := g.order(out)
	if err != nil {
		return nil, err
	}
	nodes := make([]solved, len(g.Nodes))
	for _, n := range slices.Backward(order) {
		node, s := g.Nodes[n], solved{next: -1}
		for _, i := range out[n] {
			e := g.Edges[i]
			delay := sum(e.Transit, nodes[e.To].delay)
			decides := delay > s.delay
			if node.Fork == Conditional {
				decides = delay < s.delay
			}
			if decides || s.next < 0 {
				s.delay, s.next = delay, e.To
			}
			s.bolts = max(s.bolts, nodes[e.To].bolts)
		}
		if node.Fork == Quorum && node.Needs < len(out[n]) {
			through := func(i int) time.Duration { return sum(g.Edges[i].Transit, nodes[g.Edges[i].To].delay) }
			quickest := slices.SortedStableFunc(slices.Values(out[n]), func(a, b int) int { return cmp.Compare(through(a), through(b)) })
			last := quickest[node.Needs-1]
			s.delay, s.next = through(last), g.Edges[last].To
		}
		if !node.Passive {
			s.delay = sum(s.delay, node.Length)
			s.bolts++
		}
		nodes[n] = s
	}
	return &Delays{nodes: nodes, order: order, out: out}, nil
}

// Of returns the node's delay: the time from the start of its call to the end of the topology. A delay that
// would overflow is the longest Duration.
func (d *Delays) Of(node int) time.Duration { return d.nodes[node].delay }

// Path returns the critical path from the node, starting with it: the nodes whose lengths and
// edges add up to its delay. That is the longest path, except that it takes the quickest branch
// of a conditional fork, and the last branch that a quorum needs. Of equal branches it takes the first.
func (d *Delays) Path(node int) []int {
	path := []int{node}
	for n := d.Next(node); n >= 0; n = d.Next(n) {
		path = append(path, n)
	}
	return path
}

// Next returns the node that follows the given node on its critical path, or -1 at the end of the path.
func (d *Delays) Next(node int) int { return d.nodes[node].next }

// Bolts returns the largest number of bolts on any path from the node, including the node itself. Passive nodes
// do not count, and lengths do not matter.
func (d *Delays) Bolts(node int) int { return d.nodes[node].bolts }

// Order lists the nodes in topological order, ignoring detached edges. The caller must not change the list.
func (d *Delays) Order() []int { return d.order }

// Edges lists the edges that leave the node and are not detached, as indexes into [Graph.Edges]. The caller must
// not change the list.
func (d *Delays) Edges(node int) []int { return d.out[node] }

// sum adds two times that are not negative, without overflow.
func sum(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }
