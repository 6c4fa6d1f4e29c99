package forking

import (
	"math"
	"slices"
	"time"
)

// Delays is a solved [Graph]. Its methods take indexes into the graph's nodes, and like a slice
// they panic on one that is out of range.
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

// Delays solves the graph, in time linear in its size. It fails on a cycle, an edge to nowhere, a
// negative time, or a node that contradicts its own kind.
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
		if !node.Passive {
			s.delay = sum(s.delay, node.Length)
			s.bolts++
		}
		nodes[n] = s
	}
	return &Delays{nodes: nodes, order: order, out: out}, nil
}

// Of returns the time from the start of the node's call to the end. A delay too long for a
// Duration is the longest one.
func (d *Delays) Of(node int) time.Duration { return d.nodes[node].delay }

// Path returns the critical path from the node, starting with it: the nodes whose lengths and
// edges add up to its delay. That is the longest path, except that it takes the quickest branch
// of a conditional fork. Of equal branches it takes the first.
func (d *Delays) Path(node int) []int {
	path := []int{node}
	for n := d.Next(node); n >= 0; n = d.Next(n) {
		path = append(path, n)
	}
	return path
}

// Next returns the node that follows this one on its critical path, or -1.
func (d *Delays) Next(node int) int { return d.nodes[node].next }

// Bolts returns the most bolts that any path from the node has, itself included. It does not
// depend on lengths.
func (d *Delays) Bolts(node int) int { return d.nodes[node].bolts }

// Order lists the nodes so that every attached edge leads to a later one. The caller must not
// change the list.
func (d *Delays) Order() []int { return d.order }

// Edges lists the attached edges that leave the node, as indexes into [Graph.Edges]. The caller
// must not change the list.
func (d *Delays) Edges(node int) []int { return d.out[node] }

// sum adds two times that are not negative, without overflow.
func sum(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }
