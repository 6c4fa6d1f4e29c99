// Package graph is a topology as one worker sees it: the spec, with all that follows from the graph and
// the placement worked out once. It is pure, and a Graph never changes.
package graph

import (
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// Graph is a placed topology.
type Graph struct {
	Spec       *spec.Spec
	Components []*Component
	Edges      []*Edge
	// Nodes counts the nodes of [spec.Spec.Forks]: the components, and a merge for each gate.
	Nodes int
	// ByTask holds the component of each task, and Placement its worker.
	ByTask    []*Component
	Placement []int
	// Self is the worker whose view this is.
	Self int
	// Ranked is set if some tuples go ahead of others, and liveFirst if live tuples do.
	Ranked, liveFirst bool
}

// Edge is a spec.Edge with its ends looked up.
type Edge struct {
	spec.Edge
	ID               uint32
	Sender, Receiver *Component

	// firstLane numbers this edge's lanes among those into one task of the receiver.
	firstLane int
}

// Lane numbers a lane from a task among all the lanes into one task of the receiver.
func (e *Edge) Lane(from wire.TaskID, express bool) int {
	lane := e.firstLane
	if e.Grouping != spec.Forward {
		lane += int(from - e.Sender.First)
	}
	if express {
		lane += e.Receiver.Lanes / 2
	}
	return lane
}

// New returns the graph of a valid spec. placement holds the worker of each task.
func New(s *spec.Spec, placement []int, self int) (*Graph, error) {
	g := &Graph{Spec: s, Placement: placement, Self: self, Ranked: s.Express(), liveFirst: s.LiveFirst()}
	g.addComponents()
	outside := func(worker int) bool { return worker < 0 || worker >= s.Workers }
	if len(placement) != len(g.ByTask) || outside(self) || slices.ContainsFunc(placement, outside) {
		return nil, fmt.Errorf("the placement does not fit the %d tasks and %d workers of %s", len(g.ByTask), s.Workers, s.Name)
	}
	for id, worker := range placement {
		if worker == self {
			g.ByTask[id].Local++
		}
	}
	g.findSpouts()
	g.addEdges()
	g.findAside()
	g.findUnguarded()
	g.findUndated()
	g.findWorkers()
	g.findTables()
	return g, nil
}

func (g *Graph) addComponents() {
	g.Nodes = len(g.Spec.Components)
	for i := range g.Spec.Components {
		c := &Component{Component: &g.Spec.Components[i], ID: uint16(i), First: wire.TaskID(len(g.ByTask))}
		c.App = g.Spec.ApplicationIndex(c.Application)
		g.Components = append(g.Components, c)
		for range c.Parallelism {
			g.ByTask = append(g.ByTask, c)
		}
		if c.Kind.IsGate() {
			c.Merge = g.Nodes
			g.Nodes++
		}
		if c.Within.Gate != "" {
			gate := g.Components[g.Spec.Index(c.Within.Gate)]
			gate.Members = append(gate.Members, c)
			c.Gather = gate.Gather
			if gate.Kind == spec.Gather {
				c.Gather = gate
			}
		}
	}
}

func (g *Graph) findSpouts() {
	seen := 0
	for i, spouts := range g.Spec.Spouts() {
		c := g.Components[i]
		if c.Kind == spec.Spout {
			c.Origins = wire.NthSpout(seen)
			seen++
		}
		for _, id := range spouts {
			c.descendFrom(g.Components[id])
		}
	}
}

func (g *Graph) addEdges() {
	for i, plain := range g.Spec.Edges() {
		e := &Edge{Edge: plain, ID: uint32(i), Sender: g.Components[plain.From], Receiver: g.Components[plain.To]}
		e.firstLane = e.Receiver.Lanes
		switch e.Grouping {
		case spec.Return:
		case spec.Forward:
			e.Receiver.Lanes++
		default:
			e.Receiver.Lanes += e.Sender.Parallelism
		}
		e.Receiver.read(e.Sender)
		e.Sender.Outputs = append(e.Sender.Outputs, e)
		g.Edges = append(g.Edges, e)
	}
	if g.Ranked {
		for _, c := range g.Components {
			c.Lanes *= 2
		}
	}
}

func (g *Graph) findAside() {
	for _, c := range g.Components {
		c.Aside = c.Calls.Detached || c.Kind != spec.Spout && !slices.ContainsFunc(c.Streams(), func(in spec.Input) bool {
			return !g.Components[g.Spec.Index(in.From)].Aside
		})
		c.Live = !slices.ContainsFunc(c.Spouts, func(s *Component) bool { return !s.Source.Live })
		if g.liveFirst && c.Live && !c.Aside {
			c.LeastRank = 1
		}
	}
}

func (g *Graph) findUnguarded() {
	for _, c := range slices.Backward(g.Components) {
		for _, e := range c.Outputs {
			switch to := e.Receiver; {
			case to.Shadowed() && !to.Calls.HandlesWithheld:
				c.Unguarded = append(c.Unguarded, to)
			case e.Grouping != spec.Return:
				c.Unguarded = append(c.Unguarded, to.Unguarded...)
			}
		}
		slices.SortFunc(c.Unguarded, byID)
		c.Unguarded = slices.Compact(c.Unguarded)
	}
	for _, c := range g.Components {
		if !slices.ContainsFunc(c.Spouts, func(s *Component) bool { return s.Source.Halts }) {
			c.Unguarded = nil
		}
	}
}

func (g *Graph) findUndated() {
	for _, c := range slices.Backward(g.Components) {
		c.Undated = c.Calls.Dates || slices.ContainsFunc(c.Outputs, func(e *Edge) bool { return e.Receiver.Undated && !e.Replicates() })
	}
}

func (g *Graph) findWorkers() {
	for _, c := range g.Components {
		reached := map[int]bool{}
		for i, worker := range g.workersOf(c) {
			if !reached[worker] {
				reached[worker], c.MarkerTargets = true, append(c.MarkerTargets, c.Task(i))
			}
		}
		for _, member := range c.Members {
			c.BranchWorkers = append(c.BranchWorkers, g.workersOf(member)...)
		}
		slices.Sort(c.BranchWorkers)
		c.BranchWorkers = slices.Compact(c.BranchWorkers)
	}
}

func (g *Graph) workersOf(c *Component) []int { return g.Placement[c.First:][:c.Parallelism] }

// RunsIn reports whether a worker has a task of the component.
func (g *Graph) RunsIn(c *Component, worker int) bool { return slices.Contains(g.workersOf(c), worker) }

// Peers yields the other workers.
func (g *Graph) Peers(yield func(int) bool) {
	for worker := range g.Spec.Workers {
		if worker != g.Self && !yield(worker) {
			return
		}
	}
}

// Pooled reports whether the topology is a pool of applications.
func (g *Graph) Pooled() bool { return len(g.Spec.Applications) > 0 }

// HasTask reports whether there is a task with that id.
func (g *Graph) HasTask(id wire.TaskID) bool { return int(id) < len(g.ByTask) }

// Knows reports whether all that a tuple's terms refer to exists.
func (g *Graph) Knows(t *wire.Terms) bool {
	return (t.Owner == wire.NoOwner || g.HasTask(t.Owner)) && int(max(t.Source, t.Slowest)) < len(g.Components)
}

// Rank returns the place of a tuple in queues, where the higher goes first. It is the tuple's priority, and one
// more for a live tuple where those go ahead of others.
func (g *Graph) Rank(t *wire.Terms) uint32 {
	if g.liveFirst && t.Live() {
		return t.Priority + 1
	}
	return t.Priority
}

// EdgeOf returns the edge of a channel, or nil if there is no such channel.
func (g *Graph) EdgeOf(c wire.Channel) *Edge {
	if int(c.Edge) >= len(g.Edges) {
		return nil
	}
	if e := g.Edges[c.Edge]; e.Sender.has(c.From) && e.Receiver.has(c.To) {
		return e
	}
	return nil
}
