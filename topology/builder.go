// Package topology builds a graph of spouts and bolts.
//
// Call [Build] with a function that adds the components, with [AddSpout], [AddBolt], [AddStateful] and
// [AddSink]. A component's output is a [Stream], and a grouping such as [Stream.Shuffle] or [ByKey] makes it the
// input of the next component.
//
// Streams are typed, so connecting two different types does not compile. Build reports the other mistakes all at
// once, as [Faults]. [Topology.CheckDeadlines] tells a test whether the deadlines can be met.
//
// A tuple is an ordinary Go value of at most 4 MiB when encoded. Its fields must be exported, and none may be a
// channel, function or interface, unless its type has MarshalBinary and UnmarshalBinary methods.
package topology

import (
	"reflect"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
)

// Topology is a valid graph with its code, ready to run.
type Topology opaqueTopology

type opaqueTopology = engine.Program

// Builder collects the components of a topology. [Build] makes it.
type Builder struct {
	spec     spec.Spec
	nodes    []*node
	outboxes map[string]func([]byte) error
	within   spec.Branch // the branch that is being built
	faults   Faults
	// application names the application that is being built, in a pool.
	application string
}

// node is a component with its code.
type node struct {
	spec.Component
	part            task.Part
	inputs, returns []exchange.Wiring
	// outputTypes holds the type of each output's tuples, by the output's name.
	outputTypes map[string]reflect.Type
	// methods is set for a bolt or sink.
	methods methods
	// checker is set if the component itself is to say whether it can be moved.
	checker bolt.MoveChecker
	// changes is the wiring of the edges from a table to its readers.
	changes exchange.Wiring
	// onlyTicks is set for a bolt that has Tick, and no EndEpoch in which to pass on what it gathers.
	onlyTicks bool
	// eventTime is set for a component that keeps watermarks.
	eventTime bool
	// projection is set by [Project].
	projection *projection
	// keepsLatest is set by [KeepsLatest].
	keepsLatest bool
}

// Build calls build to add the components, and returns the topology. The settings override those that build
// gives to [Builder.Set]. If the topology is invalid, the error is a [Faults].
func Build(name string, build func(*Builder), settings ...Setting) (*Topology, error) {
	b := &Builder{
		spec:     spec.Spec{Name: name, Workers: 2, Budgets: deadline.Forking, Timing: deadline.Leased, Epoch: time.Second},
		outboxes: map[string]func([]byte) error{},
	}
	build(b)
	b.Set(settings...)

	var parts []task.Part
	var wirings []exchange.Wiring
	for _, n := range b.nodes {
		n.askChecker()
		b.project(n)
		b.spec.Components = append(b.spec.Components, n.Component)
		parts = append(parts, n.part)
		wirings = append(append(wirings, n.inputs...), n.returns...)
	}
	b.checkRecovery()
	b.checkEventTime()
	if faults := append(validate(&b.spec), b.faults...); len(faults) > 0 {
		return nil, faults
	}
	b.spec.Recovery = b.recovery()
	return (*Topology)(engine.NewProgram(b.spec, parts, wirings, b.outboxes)), nil
}

// Set applies settings to the whole topology.
func (b *Builder) Set(settings ...Setting) {
	for _, s := range settings {
		s.apply(&b.spec)
	}
}

func (b *Builder) add(name string, kind spec.Kind) *node {
	n := &node{Component: spec.Component{
		Name: spec.Qualify(b.application, name), Application: b.application, Kind: kind, Parallelism: 1, Within: b.within,
	}}
	n.outputTypes = map[string]reflect.Type{}
	b.nodes = append(b.nodes, n)
	return n
}
