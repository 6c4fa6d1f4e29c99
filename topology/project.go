package topology

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// Project sends a bolt only the part of each tuple that it needs, unless something reads whole. That is the side
// output on which the bolt passes its tuples on, such as its stragglers. The bolt's inputs must be grouped with [ByKey],
// and it must not be a batch bolt.
//
// The senders then call project, under the same rules as the key function, and execute is called in place of the bolt's
// Execute method. So execute must do what Execute would, apart from emitting to whole.
func Project[In, Part, Out, B any](whole Stream[In], project func(In) Part, execute func(B, *bolt.Call[Out], Part) error) {
	n := whole.from
	if n == nil {
		return
	}
	part, isBolt := n.part.(*operator.Bolt)
	c, err := codec.For[Part]()
	var problem string
	switch {
	case project == nil || execute == nil:
		whole.b.fault(NilFunction, n.Name, "a function of its projection is nil", "give both functions")
		return
	case err != nil:
		whole.b.fault(InvalidType, n.Name, "its projected tuples cannot be encoded for another worker", err.Error())
		return
	case !isBolt || whole.output == spec.MainOutput:
		problem = "the stream is no side output of a bolt"
	case part.Batched != nil:
		problem = "it is a batch bolt"
	case n.methods.typ != reflect.TypeFor[B]() || !n.methods.typ.Implements(reflect.TypeFor[bolt.Bolt[In, Out]]()):
		problem = fmt.Sprintf("it is no %v that takes %v and emits %v", reflect.TypeFor[B](), reflect.TypeFor[In](), reflect.TypeFor[Out]())
	case !n.takesByKey():
		problem = "its inputs are not all grouped by key, with the bolt's own type"
	}
	if problem != "" {
		whole.b.fault(InvalidWiring, n.Name, "its tuples cannot be projected: "+problem, "correct the arguments of Project, or remove the call")
		return
	}
	n.projection = &projection{
		unless: whole.output,
		wiring: exchange.Projection(c, project),
		types: typed.Projected(part.Types, func(code any) bolt.Func[Part, Out] {
			b, _ := code.(B)
			return func(c *bolt.Call[Out], v Part) error { return execute(b, c, v) }
		}),
	}
}

// projection is what [Project] offers a bolt: other types, and a change to the wiring of its inputs.
type projection struct {
	unless string
	wiring func(exchange.Wiring) exchange.Wiring
	types  typed.Types
}

// takesByKey reports whether each input but the tables can be projected. One that is at fault has been left out.
func (n *node) takesByKey() bool {
	for i, in := range n.Inputs {
		if in.Grouping != spec.Replicate && (in.Grouping != spec.ByKey || n.inputs[i].Widens()) {
			return false
		}
	}
	return true
}

// project takes up a bolt's projection, if it has one and may. All components must have been added.
func (b *Builder) project(n *node) {
	p := n.projection
	readsWhole := func(other *node) bool {
		return slices.ContainsFunc(slices.Concat(other.Inputs, other.Returns), func(in spec.Input) bool { return in.From == n.Name && in.Output == p.unless })
	}
	if p == nil || slices.ContainsFunc(b.nodes, readsWhole) {
		return
	}
	n.part.(*operator.Bolt).Types = p.types
	for i, in := range n.Inputs {
		if in.Grouping == spec.ByKey {
			n.inputs[i] = p.wiring(n.inputs[i])
		}
	}
}
