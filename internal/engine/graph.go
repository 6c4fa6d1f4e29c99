package engine

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// component is a spec.Component with its place in the graph looked up.
type component struct {
	*spec.Component
	id      uint16
	first   wire.TaskID // its tasks' ids are consecutive
	outputs []*edge
	// local holds its tasks in this worker, and envoys one of its tasks in each worker that has any.
	local  []*task
	envoys []wire.TaskID
	// pace is about how long a call of those here takes, in nanoseconds, or 0.
	pace    atomic.Int64
	sampler sharedSampler
	// senders counts the channels into each of its tasks, leaving out a gate's returns.
	senders int
	// spouts are those upstream. guarantee is the strictest of theirs.
	spouts    []*component
	guarantee float64
	// origins is the set of its spouts, and recalled that of the spouts of the bolts upstream that recall their state.
	origins, recalled wire.Spouts
	// downstream, for a spout, holds all that its roots reach, and shadows the shadowed sinks among those.
	downstream, shadows []*component
	// unguarded holds the shadowed sinks downstream for whose sake a miss here halts the topology.
	unguarded []*component
	// members, for a gate, are the components directly inside its branches.
	members []*component
	// app is its application in a pool, and target the tightest deadline upstream, or 0.
	app    *application
	target time.Duration
	// mapped holds the mappings that a spout ranks by. It belongs to [Worker.Remap].
	mapped []spec.Mapping
	// gathered is set if it gets aggregates. volatile is set if it, or a bolt upstream, gathers
	// outside keyed state, and stacked if one of those is given aggregates. A sink does not count.
	gathered, volatile, stacked bool
}

// lostFrom returns the first epoch that may have lost work with a task of the component, if the task
// is restored to the given one.
func (c *component) lostFrom(restored uint64) uint64 {
	if c.volatile || c.stacked {
		return 1
	}
	return restored + 1
}

// recalls reports whether what the component's Execute emits lacks what its keyed state lacks.
func (c *component) recalls() bool { return c.Calls.Stateful && !c.Calls.PassesLevel }

// rereadable reports whether the component is a spout that waits and can resume.
func (c *component) rereadable() bool { return c.Source.Resumes && !c.Source.Live }

// aggregated reports whether the component may be given results that rest on more than one root.
func (c *component) aggregated() bool { return c.gathered || c.recalled != 0 }

// follow takes on what follows from reading another component.
func (c *component) follow(from *component) {
	c.gathered = c.gathered || from.gathered || from.Calls.Gathers
	if c.recalled |= from.recalled; from.recalls() {
		c.recalled |= from.origins
	}
	own := c.Kind != spec.Sink
	c.volatile = c.volatile || from.volatile || own && c.Calls.Gathers && !c.Calls.Stateful
	c.stacked = c.stacked || from.stacked || own && c.gathered
}

func (c *component) task(index int) wire.TaskID { return c.first + wire.TaskID(index) }

func (c *component) has(id wire.TaskID) bool {
	return id >= c.first && int(id-c.first) < c.Parallelism
}

// edge is a spec.Edge with its code, and what one worker keeps for it.
type edge struct {
	spec.Edge
	id       uint32
	from, to *component
	wiring   Wiring
	// firstSender numbers this edge's channels among the receiver's senders.
	firstSender int
	// batches is shared by all edges of one type, so that the batch that is taken is likely still in the cache.
	batches *sync.Pool
	// transit is the latest time that a batch took from another worker, or 0.
	transit atomic.Int64
	// quickest is the least time that one has taken lately, or 0. That much is distance, and only
	// the rest is queueing.
	quickest atomic.Int64
}

// sender numbers the channel from a task among those into one receiver.
func (e *edge) sender(from wire.TaskID) int {
	if e.Grouping == spec.Forward {
		return e.firstSender
	}
	return e.firstSender + int(from-e.from.first)
}

type graph struct {
	components []*component
	edges      []*edge
	owners     []*component // by task
	// ranked is set if tuples may have a priority.
	ranked bool
}

func newGraph(p *Program) graph {
	var g graph
	s := &p.spec
	for i := range s.Components {
		c := &component{Component: &s.Components[i], id: uint16(i), first: wire.TaskID(len(g.owners))}
		g.components = append(g.components, c)
		for range c.Parallelism {
			g.owners = append(g.owners, c)
		}
		if c.Within.Gate != "" {
			gate := g.components[s.Index(c.Within.Gate)]
			gate.members = append(gate.members, c)
		}
	}
	seen := 0
	for i, spouts := range s.Spouts() {
		c := g.components[i]
		if c.Kind == spec.Spout {
			c.origins = wire.NthSpout(seen)
			seen++
		}
		for _, id := range spouts {
			source := g.components[id]
			c.spouts, c.origins = append(c.spouts, source), c.origins|source.origins
			source.downstream = append(source.downstream, c)
			c.guarantee = max(c.guarantee, source.Source.Guarantee)
			if c.Calls.Shadow > 0 {
				source.shadows = append(source.shadows, c)
			}
		}
	}
	pools := map[reflect.Type]*sync.Pool{}
	for i, plain := range s.Edges() {
		e := &edge{Edge: plain, id: uint32(i), from: g.components[plain.From], to: g.components[plain.To], wiring: p.wirings[i]}
		kind := reflect.TypeOf(e.wiring)
		if pools[kind] == nil {
			pools[kind] = new(sync.Pool)
		}
		e.firstSender, e.batches = e.to.senders, pools[kind]
		switch e.Grouping {
		case spec.Return:
		case spec.Forward:
			e.to.senders++
		default:
			e.to.senders += e.from.Parallelism
		}
		e.to.follow(e.from)
		e.from.outputs = append(e.from.outputs, e)
		g.edges = append(g.edges, e)
	}
	g.findUnguarded()
	if g.ranked = s.Ranked(); g.ranked {
		for _, c := range g.components {
			c.senders *= 2 // one for each lane
		}
	}
	return g
}

// findUnguarded finds the shadowed sinks that have no handler, for each component that has a spout which halts.
func (g *graph) findUnguarded() {
	for _, c := range slices.Backward(g.components) {
		for _, e := range c.outputs {
			switch {
			case e.to.Calls.Shadow > 0 && !e.to.Calls.HandlesWithheld:
				c.unguarded = append(c.unguarded, e.to)
			case e.Grouping != spec.Return:
				c.unguarded = append(c.unguarded, e.to.unguarded...)
			}
		}
		slices.SortFunc(c.unguarded, func(a, b *component) int { return cmp.Compare(a.id, b.id) })
		c.unguarded = slices.Compact(c.unguarded)
	}
	for _, c := range g.components {
		if !slices.ContainsFunc(c.spouts, func(source *component) bool { return source.Source.Halts }) {
			c.unguarded = nil
		}
	}
}

// knows reports whether all that a tuple's terms refer to exists.
func (g *graph) knows(h *wire.Terms) bool {
	return (h.Owner == wire.NoOwner || int(h.Owner) < len(g.owners)) &&
		int(h.Source) < len(g.components) && int(h.Slowest) < len(g.components)
}

// channel returns the edge of a channel, or nil if there is no such channel.
func (g *graph) channel(c wire.Channel) *edge {
	if int(c.Edge) >= len(g.edges) {
		return nil
	}
	if e := g.edges[c.Edge]; e.from.has(c.From) && e.to.has(c.To) {
		return e
	}
	return nil
}
