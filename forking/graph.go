// Package forking computes how long a tuple needs to get from any node of a stream topology to the end. It needs
// nothing else of Gale.
//
// Describe the topology as a [Graph], and call [Graph.Delays]. A node's length is the time of one call. Its
// delay is its length plus the delay of what follows it:
//
//   - the next node, for a [Serial] node;
//   - the slowest next node, for a [Concurrent] fork, such as a join;
//   - the quickest next node, for a [Conditional] fork, such as a race;
//   - the k-th quickest next node, for a [Quorum] fork that needs k, such as a gather.
//
// An edge's transit time adds to the delay of the node that it leads to. A spout's delay is the shortest
// deadline that can be met, and [Delays.Path] names the nodes that account for it.
//
// The model is from Munshi, Saha and Goswami, "Theories of Real Time Stream Processing Architecture Using Task
// Forking Model". Unlike the text under their Algorithm 3, a node that forks counts its own length.
package forking

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Fork says which of the edges that leave a node a tuple has to wait for.
type Fork string

const (
	// Serial nodes have at most one outgoing edge, not counting detached edges. The empty Fork means Serial.
	Serial Fork = "serial"
	// Concurrent nodes are finished when all their branches are.
	Concurrent Fork = "concurrent"
	// Conditional nodes are finished when their first branch is.
	Conditional Fork = "conditional"
	// Quorum nodes are finished when [Node.Needs] of their branches are.
	Quorum Fork = "quorum"
)

// Node is a bolt, or a place where tuples start, fork, merge or end.
type Node struct {
	// Name identifies the node in errors.
	Name string
	// Length is the time of one call.
	Length time.Duration
	Fork   Fork
	// Needs is how many edges a [Quorum] waits for, at least 1. If it has fewer, it waits for all.
	Needs int
	// Passive is set for a node that is not a bolt, such as a spout. Its Length must be 0.
	Passive bool
}

// Edge joins two nodes, given as indexes into [Graph.Nodes].
type Edge struct {
	From, To int
	// Transit is the time from the end of one call to the start of the next.
	Transit time.Duration
	// Detached is set for an edge whose tuples do not inherit a deadline. No path follows it.
	Detached bool
}

// Graph is a fork graph: a topology reduced to its times and its forks. Its nodes and edges may be in any order.
// Its edges must not form a cycle, unless a detached edge breaks it.
type Graph struct {
	Nodes []Node
	Edges []Edge
}

// Clone returns a copy of g that shares no memory with it.
func (g Graph) Clone() Graph {
	return Graph{Nodes: slices.Clone(g.Nodes), Edges: slices.Clone(g.Edges)}
}

// outgoing checks each node and edge, and lists for each node the attached edges that leave it.
func (g Graph) outgoing() ([][]int, error) {
	out := make([][]int, len(g.Nodes))
	for i, e := range g.Edges {
		switch {
		case min(e.From, e.To) < 0 || max(e.From, e.To) >= len(g.Nodes):
			return nil, fmt.Errorf("edge %d leads from node %d to node %d, but there are %d nodes", i, e.From, e.To, len(g.Nodes))
		case e.Transit < 0:
			return nil, fmt.Errorf("edge %d has the negative transit time %v", i, e.Transit)
		case !e.Detached:
			out[e.From] = append(out[e.From], i)
		}
	}
	for i, n := range g.Nodes {
		if err := n.check(len(out[i])); err != nil {
			return nil, fmt.Errorf("node %d (%q) %w", i, n.Name, err)
		}
	}
	return out, nil
}

func (n Node) check(edges int) error {
	switch {
	case n.Length < 0:
		return fmt.Errorf("has the negative length %v", n.Length)
	case n.Passive && n.Length != 0:
		return fmt.Errorf("is passive but has the length %v", n.Length)
	case n.Fork == Quorum && n.Needs < 1:
		return fmt.Errorf("is a quorum of %d; set Needs to 1 or more", n.Needs)
	case n.Fork == Concurrent || n.Fork == Conditional || n.Fork == Quorum:
		return nil
	case n.Fork != Serial && n.Fork != "":
		return fmt.Errorf("has the unknown fork %q; choose serial, concurrent, conditional or quorum", n.Fork)
	case edges > 1:
		return fmt.Errorf("is serial but %d edges leave it; make it concurrent or conditional", edges)
	}
	return nil
}

// order lists the nodes so that every edge in out leads to a later one.
func (g Graph) order(out [][]int) ([]int, error) {
	waiting := make([]int, len(g.Nodes)) // edges from nodes that are not listed yet
	for _, edges := range out {
		for _, e := range edges {
			waiting[g.Edges[e].To]++
		}
	}
	order := make([]int, 0, len(g.Nodes))
	for n := range g.Nodes {
		if waiting[n] == 0 {
			order = append(order, n)
		}
	}
	for i := 0; i < len(order); i++ {
		for _, e := range out[order[i]] {
			to := g.Edges[e].To
			waiting[to]--
			if waiting[to] == 0 {
				order = append(order, to)
			}
		}
	}
	if len(order) < len(g.Nodes) {
		return nil, fmt.Errorf("the graph has the cycle %s; remove one of its edges", g.cycle(waiting))
	}
	return order, nil
}

// cycle names one cycle, starting from its lowest node. Every node that is still waiting waits for another such
// node, so a walk against the edges must come round.
func (g Graph) cycle(waiting []int) string {
	before := make([]int, len(g.Nodes))
	start := 0
	for _, e := range g.Edges {
		if !e.Detached && waiting[e.From] > 0 {
			before[e.To], start = e.From, e.To
		}
	}
	for range g.Nodes {
		start = before[start]
	}
	nodes := []int{start}
	for n := before[start]; n != start; n = before[n] {
		nodes = append(nodes, n)
	}
	slices.Reverse(nodes)
	first := slices.Index(nodes, slices.Min(nodes))
	var names []string
	for _, n := range slices.Concat(nodes[first:], nodes[:first+1]) {
		names = append(names, strconv.Quote(g.Nodes[n].Name))
	}
	return strings.Join(names, " -> ")
}
