package spec

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/forking"
)

// Forks returns the fork graph, with the declared lengths. Node i is component i, and edge i is element i of
// [Spec.Edges]. After the components comes one node for each gate, where its branches merge and its results
// leave. The spec must be valid.
func (s *Spec) Forks() forking.Graph {
	g := forking.Graph{Nodes: make([]forking.Node, len(s.Components))}
	merges := map[int]int{} // by gate
	for i := range s.Components {
		c := &s.Components[i]
		g.Nodes[i] = c.node()
		if c.Kind.IsGate() {
			merges[i] = len(g.Nodes)
			g.Nodes = append(g.Nodes, forking.Node{Name: c.Name + " (merge)", Fork: forking.Serial, Passive: true})
		}
	}
	leaving := make([]int, len(g.Nodes))
	for _, e := range s.Edges() {
		edge := forking.Edge{From: e.From, To: e.To, Detached: e.Output == MissedOutput}
		if merge, isGate := merges[e.From]; isGate && e.Output == MainOutput {
			edge.From = merge
		}
		if e.Grouping == Return {
			edge.To = merges[e.To]
		}
		g.Edges = append(g.Edges, edge)
		if !edge.Detached {
			leaving[edge.From]++
		}
	}
	for i := range g.Nodes {
		if n := &g.Nodes[i]; n.Fork == forking.Serial && leaving[i] > 1 {
			n.Fork = forking.Concurrent
		}
	}
	return g
}

func (c *Component) node() forking.Node {
	n := forking.Node{Name: c.Name, Fork: forking.Serial, Passive: true}
	switch {
	case c.Kind == Race:
		n.Fork = forking.Conditional
	case c.Kind == Join:
		n.Fork = forking.Concurrent
	case c.Kind != Spout && c.Calls.Shadow == 0: // a root is finished on entering a shadow store
		n.Length, n.Passive = c.Calls.Length, false
	}
	return n
}

// DeadlineConfig describes the topology to its deadline bolt, with the nodes and edges of [Spec.Forks].
// The spec must be valid.
func (s *Spec) DeadlineConfig() deadline.Config {
	config := deadline.Config{Rule: s.Budgets, Graph: s.Forks()}
	for i := range s.Components {
		switch c := &s.Components[i]; {
		case c.Kind == Spout:
			config.Sources = append(config.Sources, deadline.Source{
				Node: i, Deadline: c.Source.Deadline - c.Source.Margin, Guarantee: c.Source.Guarantee,
			})
		case c.Kind == Bolt && len(c.Outputs) > 1:
			config.Routers = append(config.Routers, i)
		}
	}
	return config
}

// NewDeadlineBolt returns the topology's deadline bolt. The spec must be valid.
func (s *Spec) NewDeadlineBolt() *deadline.Bolt {
	b, err := deadline.NewBolt(s.DeadlineConfig())
	if err != nil {
		panic("spec: NewDeadlineBolt of an invalid spec: " + err.Error())
	}
	return b
}
