package topology

import (
	"fmt"
	"reflect"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire/codec"
	"github.com/gale-stream/gale/spout"
)

// Stream is an output of a component. A grouping makes it the [Input] of another component.
type Stream[T any] struct {
	b      *Builder
	from   *node
	output string
	codec  *codec.Codec[T]
}

// addStream declares an output of n.
func addStream[T any](b *Builder, n *node, output string) Stream[T] {
	s := Stream[T]{b: b, from: n, output: output}
	declared := spec.Output{Name: output}
	var err error
	if s.codec, err = codec.For[T](); err != nil {
		b.fault(InvalidType, n.Name, "its tuples cannot be encoded for another worker", err.Error())
	} else {
		declared.Type = s.codec.Shape()
	}
	// Compare Go types, since two of them can have the same encoding.
	switch earlier, typ := n.outputTypes[output], reflect.TypeFor[T](); {
	case earlier == nil:
		n.Outputs, n.outputTypes[output] = append(n.Outputs, declared), typ
	case earlier != typ:
		b.fault(InvalidType, n.Name, fmt.Sprintf("its output %q is declared with different types, %v and %v", output, earlier, typ), "use one type, or rename one output")
	}
	return s
}

// Output declares a side output of a bolt, and returns the output's stream. of is the bolt's main stream.
//
// Declare every output that the bolt emits to, because a call that emits to any other fails. To discard
// an output's values, declare it and ignore the stream.
func Output[T, M any](of Stream[M], o bolt.Output[T]) Stream[T] {
	b, n, name := of.b, of.from, string(o)
	switch {
	case n == nil:
		return Stream[T]{}
	case n.Kind == spec.Sink:
		b.fault(InvalidWiring, n.Name, fmt.Sprintf("it is a sink, so it has no output %q", name), notASinkRemedy)
	case n.addSide == nil:
		b.fault(InvalidWiring, n.Name, fmt.Sprintf("it is not a bolt, so it has no output %q", name), "emit to it from a bolt")
	case !spec.ValidName(name):
		b.fault(InvalidName, n.Name, fmt.Sprintf("the output's name %.80q is not allowed", name), spec.NameRule)
	case n.outputTypes[name] == nil:
		n.addSide(operator.SideOutput[T](name))
	}
	return addStream[T](b, n, name)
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
