package topology

import (
	"fmt"
	"slices"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire/codec"
	"github.com/gale-stream/gale/spout"
)

// Stream is an output of a component. A grouping makes it the [Input] of another.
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
		b.fault(InvalidType, n.Name, "its tuples would not survive the trip to another worker", err.Error())
	} else {
		declared.Type = s.codec.Shape()
	}
	switch i := slices.IndexFunc(n.Outputs, func(o spec.Output) bool { return o.Name == output }); {
	case i < 0:
		n.Outputs = append(n.Outputs, declared)
	case n.Outputs[i] != declared:
		b.fault(InvalidType, n.Name, fmt.Sprintf("two outputs of different types are named %q", output), "rename one")
	}
	return s
}

// Output returns the stream of a further output of the bolt whose main stream is of.
func Output[T, M any](of Stream[M], o bolt.Output[T]) Stream[T] {
	b, n, name := of.b, of.from, string(o)
	switch {
	case n == nil:
		return Stream[T]{}
	case n.addSide == nil:
		b.fault(InvalidWiring, n.Name, fmt.Sprintf("it is not a bolt, so it has no output %q", name), "emit to it from a bolt")
	case !spec.ValidName(name):
		b.fault(InvalidName, n.Name, fmt.Sprintf("the output's name %.80q is not allowed", name), spec.NameRule)
	case !slices.ContainsFunc(n.Outputs, func(o spec.Output) bool { return o.Name == name }):
		n.addSide(engine.SideOutput[T](name))
	}
	return addStream[T](b, n, name)
}

// Missed returns the roots of a spout that were not finished: those that were rejected, expired,
// shed, failed or lost. It serves for dead letters and, with [Margin], for fallback answers. Its
// tuples have no root and no deadline.
//
// A root that expires while its last call is running is missed, although that call may yet act.
func Missed[T any](of Stream[T]) Stream[spout.Root[T]] {
	if of.from == nil {
		return Stream[spout.Root[T]]{}
	}
	if of.from.Kind != spec.Spout {
		of.b.fault(InvalidWiring, of.from.Name, "it is not a spout, so it has no missed roots", "call Missed with a spout's stream")
	}
	return addStream[spout.Root[T]](of.b, of.from, spec.MissedOutput)
}
