package topology

import (
	"fmt"
	"reflect"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/keyed"
)

// AddStateful is [AddBolt] for a bolt with keyed state. Its inputs must all be grouped by a key of the state's
// key type, or all be Global. If the bolt's output type is [bolt.None], it is a sink, and the stream that is
// returned must not be used.
//
// Stored state is found by the component's name, so keep the name when you replace a topology.
func AddStateful[In, Out any, K comparable, V any, B bolt.Bolt[In, Out]](
	b *Builder, name string, in Input[In], newBolt func(*bolt.State[K, V]) B, opts ...BoltOption,
) Stream[Out] {
	kind := spec.Bolt
	if reflect.TypeFor[Out]() == reflect.TypeFor[bolt.None]() {
		kind = spec.Sink
	}
	var stateless func() B // which only Build calls
	if newBolt != nil {
		stateless = func() B { return newBolt(new(bolt.State[K, V])) }
	}
	n := addPair(b, name, kind, in, stateless, opts)
	n.Calls.Stateful = true

	types, err := keyed.For[K, V]()
	if err != nil {
		b.fault(InvalidType, name, "its state would not survive a checkpoint", err.Error())
	}
	for _, f := range in.feeds {
		if want := reflect.TypeFor[K](); f.grouping == spec.ByKey && f.key != want {
			b.fault(InvalidType, name, fmt.Sprintf("its state's key is %v, and its input is grouped by %v", want, f.key), "use one type for both")
		}
	}
	n.part.(*operator.Bolt[In, Out]).State = &operator.InMemory[In, Out, K, V]{
		Kind: types, New: func(s *bolt.State[K, V]) bolt.Bolt[In, Out] { return newBolt(s) },
	}
	if kind == spec.Sink {
		return Stream[Out]{b: b, from: n} // so that any use of it is a fault that names the sink
	}
	return addStream[Out](b, n, spec.MainOutput)
}

// notASinkRemedy is for a use of the stream that [AddStateful] returns for a sink.
const notASinkRemedy = "give the stateful bolt an output type other than bolt.None"
