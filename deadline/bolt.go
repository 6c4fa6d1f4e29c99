package deadline

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/forking"
)

// Config describes a topology to its deadline bolt.
type Config struct {
	// Rule says how deadlines are split. It must be set.
	Rule Rule
	// Graph is the topology. Its lengths and transit times are hints, which are used until they have been
	// measured. A length of zero means unknown.
	Graph forking.Graph
	// Sources lists the spouts.
	Sources []Source
	// Routers lists the nodes that may send a tuple down only some of their edges. A tuple is given up only if
	// it has too little time for the quickest of those edges. Budgets and warnings allow for the slowest.
	Routers []int
}

// Source describes a spout.
type Source struct {
	// Node is the spout's index in the graph's nodes.
	Node int
	// Deadline is the time that a root has unless it brings its own, or 0 for no limit.
	Deadline time.Duration
	// Guarantee is the least level, from 0 to 1, that a root may end with.
	Guarantee float64
}

// Bolt is the deadline bolt. It learns the length of each bolt and the transit time of each edge,
// and turns them into leases.
//
// A length starts as its hint, or else as the mean of the known ones. It then follows the 90th
// percentile of the last second in which there were samples.
type Bolt struct {
	rule    Rule
	graph   forking.Graph
	shape   *forking.Delays // of graph, for what does not depend on times
	sources []Source
	routers []int
	// guarantee is the highest of any source.
	guarantee, lowestGuarantee float64

	pairs    []pair   // by node
	transits []window // by edge
	limits   []limits // by source

	version uint64
	leases  []Lease
	owners  map[uint16]*owner
}

// NewBolt returns a deadline bolt that has measured nothing yet, or an error if c is invalid. It copies what it
// needs from c.
func NewBolt(c Config) (*Bolt, error) {
	shape, err := c.Graph.Delays()
	if err != nil {
		return nil, fmt.Errorf("the fork graph is invalid: %w", err)
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	b := &Bolt{
		rule: c.Rule, graph: c.Graph.Clone(), shape: shape,
		sources: slices.Clone(c.Sources), routers: slices.Clone(c.Routers),
		pairs: make([]pair, len(c.Graph.Nodes)), transits: make([]window, len(c.Graph.Edges)),
		limits: make([]limits, len(c.Sources)), lowestGuarantee: 1, version: 1, owners: map[uint16]*owner{},
	}
	for _, s := range c.Sources {
		b.guarantee, b.lowestGuarantee = max(b.guarantee, s.Guarantee), min(b.lowestGuarantee, s.Guarantee)
	}
	for _, n := range shape.Order() {
		fork := c.Graph.Nodes[n].Fork
		for _, e := range shape.Edges(n) {
			next := &b.pairs[c.Graph.Edges[e].To]
			next.cancellable = next.cancellable || b.pairs[n].cancellable || fork == forking.Conditional || fork == forking.Quorum
		}
	}
	b.leases = b.plan(0)
	return b, nil
}

func (c *Config) check() error {
	if c.Rule != Forking && c.Rule != Static {
		return fmt.Errorf("the rule %q is unknown; choose forking or static", c.Rule)
	}
	nodes := len(c.Graph.Nodes)
	for _, s := range c.Sources {
		switch guaranteeValid := s.Guarantee >= 0 && s.Guarantee <= 1; {
		case s.Node < 0 || s.Node >= nodes:
			return fmt.Errorf("a source is node %d, but there are %d nodes", s.Node, nodes)
		case s.Deadline < 0:
			return fmt.Errorf("the source at node %d has the negative deadline %v", s.Node, s.Deadline)
		case !guaranteeValid:
			return fmt.Errorf("the source at node %d has the guarantee %v; give a fraction from 0 to 1", s.Node, s.Guarantee)
		}
	}
	for _, n := range c.Routers {
		if n < 0 || n >= nodes {
			return fmt.Errorf("a router is node %d, but there are %d nodes", n, nodes)
		}
	}
	return nil
}

// Answer learns from the request's measurements, and returns the leases, unless the worker already has their
// current version. The version changes only when some figure has moved by a sixteenth, or a floor has fallen.
// Answer ignores impossible numbers, and measurements of unknown nodes and edges.
//
// Each worker should ask about ten times a second, under either [Timing].
func (b *Bolt) Answer(now Instant, r TTupleRequest) ReverseTTuple {
	b.learn(now, &r)
	b.learnLimits(r.Limits)
	fresh := b.plan(now)
	stale := b.classesMoved()
	for n := range fresh {
		stale = stale || !b.leases[n].serves(&fresh[n])
	}
	if stale {
		b.leases = fresh
		b.leaseClasses()
		b.version++
	}
	answer := ReverseTTuple{Asked: r.Asked, Now: now, Version: b.version}
	if r.Version != b.version {
		b.grant(&answer, r.Class)
	}
	return answer
}

// Leases returns a copy of the current leases, indexed by node. They are based on the measurements from all
// classes of hardware together.
func (b *Bolt) Leases() []Lease { return slices.Clone(b.leases) }
