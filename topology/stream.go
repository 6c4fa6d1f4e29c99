package topology

import (
	"fmt"
	"reflect"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire/codec"
	"github.com/gale-stream/gale/spout"
)

// Stream is an output of a component. A grouping makes it the [Input] of another component.
type Stream[T any] struct {
	stream
	codec *codec.Codec[T]
}

// stream is the part of a [Stream] that does not depend on its type.
type stream struct {
	b      *Builder
	from   *node
	output string
	wiring *exchange.Wiring // nil unless it may be read
}

// addStream declares an output of n.
//
//go:noinline
func addStream[T any](b *Builder, n *node, output string) Stream[T] {
	c, err := codec.For[T]()
	b.declare(n, output, reflect.TypeFor[T](), c, err)
	return Stream[T]{stream{b, n, output, exchange.NewWiring(c)}, c}
}

// declare gives n an output of a type, which has the given codec unless err says why not.
func (b *Builder) declare(n *node, output string, typ reflect.Type, encoding interface{ Shape() string }, err error) {
	declared := spec.Output{Name: output}
	if err != nil {
		b.fault(InvalidType, n.Name, "its tuples cannot be encoded for another worker", err.Error())
	} else {
		declared.Type = encoding.Shape()
	}
	if n.outputTypes[output] == nil {
		n.Outputs, n.outputTypes[output] = append(n.Outputs, declared), typ
	}
	b.checkOutputType(n, output, typ)
}

// checkOutputType compares Go types, since two of them can have the same encoding.
func (b *Builder) checkOutputType(n *node, output string, typ reflect.Type) {
	if earlier := n.outputTypes[output]; earlier != typ {
		b.fault(InvalidType, n.Name, fmt.Sprintf("its output %q is declared with different types, %v and %v", output, earlier, typ), "use one type, or rename one output")
	}
}

// Output declares a side output of a bolt, and returns the output's stream. of is the bolt's main stream.
//
// Declare every output that the bolt emits to, because a call that emits to any other fails. To discard
// an output's values, declare it and ignore the stream.
func Output[T, M any](of Stream[M], o bolt.Output[T]) Stream[T] {
	if of.from == nil {
		return Stream[T]{}
	}
	of.b.addSide(of.from, string(o), typed.SideOf[T](string(o)))
	return addStream[T](of.b, of.from, string(o))
}

func (b *Builder) addSide(n *node, name string, side typed.Side) {
	switch part, isBolt := n.part.(*operator.Bolt); {
	case n.Kind == spec.Sink:
		b.fault(InvalidWiring, n.Name, fmt.Sprintf("it is a sink, so it has no output %q", name), notASinkRemedy)
	case !isBolt:
		b.fault(InvalidWiring, n.Name, fmt.Sprintf("it is not a bolt, so it has no output %q", name), "emit to it from a bolt")
	case !spec.ValidName(name):
		b.fault(InvalidName, n.Name, fmt.Sprintf("the output's name %.80q is not allowed", name), spec.NameRule)
	case n.outputTypes[name] == nil:
		part.Sides = append(part.Sides, side)
	}
}

// Missed returns the stream of a spout's roots that were not finished: those that were rejected, expired, shed,
// failed or lost. Use it for dead letters and, with [Margin], for fallback answers. Its tuples have no root and
// no deadline.
//
// A root that expires while its last call is running is missed, although that call may still take effect.
func Missed[T any](of Stream[T]) Stream[spout.Root[T]] {
	if of.from == nil {
		return Stream[spout.Root[T]]{}
	}
	if of.from.Kind != spec.Spout {
		of.b.fault(InvalidWiring, of.from.Name, "it is not a spout, so it has no missed roots", "call Missed with a spout's stream")
	}
	return addStream[spout.Root[T]](of.b, of.from, spec.MissedOutput)
}
