package topology

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/disk"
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
	var stateless func() B // which only Build calls
	if newBolt != nil {
		stateless = func() B { return newBolt(new(bolt.State[K, V])) }
	}
	types, err := keyed.For[K, V]()
	code, state := codeOf[In, Out](constructorOf(stateless)), &operator.Keyed[Out, K, V]{Kind: types, New: func(s *bolt.State[K, V]) any { return newBolt(s) }}
	code.part.State = state
	n := b.addStateful(name, in.feeds, code, stateTypes{reflect.TypeFor[Out](), reflect.TypeFor[K](), reflect.TypeFor[bolt.TimerHandler[K, Out]](), err}, opts)
	state.Disk = diskOf(b, name, opts)
	if n.Kind == spec.Sink {
		return Stream[Out]{stream: stream{b: b, from: n}} // so that any use of it is a fault that names the sink
	}
	return addStream[Out](b, n, spec.MainOutput)
}

// stateTypes holds the types of a stateful bolt. err says why its state cannot be stored.
type stateTypes struct {
	out, key, timerHandler reflect.Type
	err                    error
}

func (b *Builder) addStateful(name string, in []feed, code boltCode, types stateTypes, opts []BoltOption) *node {
	kind := spec.Bolt
	if types.out == reflect.TypeFor[bolt.None]() {
		kind = spec.Sink
	}
	stateful := option(func(c *spec.Component) { c.Calls.Stateful = true })
	n := b.addPair(name, kind, in, code, append(slices.Clip(opts), stateful))
	if types.err != nil {
		b.fault(InvalidType, name, "its state would not survive a checkpoint", types.err.Error())
	}
	for _, f := range in {
		if f.grouping == spec.ByKey && f.key != types.key {
			b.fault(InvalidType, name, fmt.Sprintf("its state's key is %v, and its input is grouped by %v", types.key, f.key), "use one type for both")
		}
	}
	n.methods.check(n.Calls.Timers, types.timerHandler)
	if n.Calls.ExpiryByEventTime && !b.hasEventTime(n) {
		b.fault(InvalidOption, name, "no watermark would expire its keys", "call EventTime for a stream that feeds it, or use ExpireAfter")
	}
	return n
}

// notASinkRemedy is for a use of the stream that [AddStateful] returns for a sink.
const notASinkRemedy = "give the stateful bolt an output type other than bolt.None"

// ExpireAfter removes a key from a bolt's state once it has not been set for d, by the wall clock. The entries of maps
// and the elements of lists expire each on their own. Timers do not expire.
func ExpireAfter(d time.Duration) BoltOption { return expiry(d, false) }

// ExpireAfterEventTime is [ExpireAfter] by the watermark, so neither a downtime nor the speed of a replay changes what
// expires. A key is kept until the watermark is at least d past the latest event time of the epoch that set it.
func ExpireAfterEventTime(d time.Duration) BoltOption { return expiry(d, true) }

func expiry(d time.Duration, byEventTime bool) BoltOption {
	return option(func(c *spec.Component) { c.Calls.Expiry, c.Calls.ExpiryByEventTime = nonZero(d), byEventTime })
}

// Backend keeps keyed state on disk. Package pebblestate makes one.
type Backend opaqueBackend

type opaqueBackend = disk.Sealed

// StateOn keeps a bolt's keyed state in a back end, and in memory only a cache. Checkpoints are the same with and
// without it, so a new version may add or remove the option, and keeps its state.
func StateOn(backend *Backend) BoltOption { return stateOn{(*disk.Sealed)(backend).Backend()} }

type stateOn struct{ backend *disk.Backend }

func (stateOn) applyToBolt(c *spec.Component) { c.Calls.OnDisk = true }

// diskOf returns the back end that a bolt's options give it, or nil.
func diskOf(b *Builder, name string, opts []BoltOption) (backend *disk.Backend) {
	for _, o := range opts {
		switch on, ok := o.(stateOn); {
		case !ok:
		case on.backend == nil:
			b.fault(InvalidValue, name, "the back end of its state is empty", "make one with pebblestate.New")
		case on.backend.Err != nil:
			b.fault(InvalidValue, name, "the back end of its state cannot be used", on.backend.Err.Error())
		default:
			backend = on.backend
		}
	}
	return backend
}
