package running

import (
	"fmt"
	"reflect"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// fold is an aggregation of tuples T into an aggregate A, whose value V is emitted.
type fold[K comparable, T, A, V any] struct {
	add func(K, A, T) A
	// value must return nothing that add will change.
	value func(K, A) V
	// inPlace is set if add may change what its argument refers to. It must then not use the state.
	inPlace bool
	// hasMaps is set if part of the aggregate is kept in maps of the state.
	hasMaps bool
}

// cell is the stored state of one key.
type cell[A, V any] struct {
	Aggregate A
	// Pending is set while the key has had tuples whose change has not been emitted.
	Pending *baseline[V]
}

// baseline is what a key's next change starts from.
type baseline[V any] struct {
	Previous V
	First    bool
}

func addRunning[K comparable, T, A, V any](b *topology.Builder, name string, in Input[K, T],
	newFold func(*bolt.State[K, cell[A, V]]) fold[K, T, A, V], opts []topology.BoltOption,
) topology.Stream[Change[K, V]] {
	if by := in.stream.RevisedBy(); by != "" && !in.revised {
		b.Refuse(name, fmt.Sprintf("it would count tuples twice, since %q emits early results or corrections", by),
			"call Finals on the stream of those results, or AcceptRevisions on this input")
	}
	changes := topology.AddStateful(b, name, topology.ByKey(in.stream, in.key), func(state *bolt.State[K, cell[A, V]]) *operator[K, T, A, V] {
		return &operator[K, T, A, V]{fold: newFold(state), in: in, state: state}
	}, append([]topology.BoltOption{topology.Movable()}, opts...)...)
	return topology.Retracts(changes)
}

// operator is the bolt of every running aggregate. A key with a pending change has a timer for the end of the epoch.
//
// It never calls Cumulative, which would promise that the next epoch repeats whatever a dead task failed to send.
type operator[K comparable, T, A, V any] struct {
	fold[K, T, A, V]
	in    Input[K, T]
	state *bolt.State[K, cell[A, V]]
}

func (o *operator[K, T, A, V]) CheckOptions(options bolt.Options) []bolt.Refusal {
	if options.ExpireAfter == 0 || !o.hasMaps {
		return nil
	}
	return []bolt.Refusal{{
		Option: "ExpireAfter", Reason: "a key's entries would expire one by one, and its results would be wrong",
		Remedy: "remove the option, or aggregate in windows",
	}}
}

// Execute writes to the state even if the tuple changes nothing. A spout whose roots had only read the state would be
// taken for one of lookups, whose losses lower no level.
func (o *operator[K, T, A, V]) Execute(c *bolt.Call[Change[K, V]], v T) error {
	key := o.in.key(v)
	kept, known := o.state.Peek(key)
	if o.in.eachTuple {
		from := o.baseline(key, kept, known)
		o.emit(c, key, o.put(key, kept.Aggregate, v, nil), from)
		return nil
	}
	if kept.Pending == nil {
		kept.Pending = new(o.baseline(key, kept, known))
	}
	o.put(key, kept.Aggregate, v, kept.Pending)
	o.state.SetTimer(key, bolt.EventTime, time.Time{}) // even if one was set, since a timer that has failed is gone
	return nil
}

func (o *operator[K, T, A, V]) OnTimer(c *bolt.Call[Change[K, V]], t bolt.Timer[K]) error {
	switch kept, known := o.state.Peek(t.Key); {
	case !known:
		c.Omit(bolt.Private(fmt.Errorf("the key %.80q expired before its change was emitted; let keys last well over an epoch", fmt.Sprint(t.Key))))
	case kept.Pending != nil:
		o.emit(c, t.Key, kept.Aggregate, *kept.Pending)
		if o.inPlace {
			o.state.Update(t.Key, func(kept *cell[A, V]) { kept.Pending = nil })
		} else {
			o.state.Set(t.Key, cell[A, V]{Aggregate: kept.Aggregate})
		}
	}
	return nil
}

// put adds a tuple to a key's aggregate, and returns the new aggregate as Peek would.
func (o *operator[K, T, A, V]) put(key K, a A, v T, pending *baseline[V]) A {
	if o.inPlace {
		return o.putInPlace(key, v, pending)
	}
	a = o.add(key, a, v)
	o.state.Set(key, cell[A, V]{Aggregate: a, Pending: pending})
	return a
}

func (o *operator[K, T, A, V]) putInPlace(key K, v T, pending *baseline[V]) A {
	add := o.add
	o.state.Update(key, func(kept *cell[A, V]) { kept.Aggregate, kept.Pending = add(key, kept.Aggregate, v), pending })
	kept, _ := o.state.Peek(key)
	return kept.Aggregate
}

func (o *operator[K, T, A, V]) baseline(key K, kept cell[A, V], known bool) baseline[V] {
	switch {
	case !known:
		return baseline[V]{First: true}
	case kept.Pending != nil:
		return *kept.Pending
	}
	return baseline[V]{Previous: o.value(key, kept.Aggregate)}
}

// emit emits a key's change, unless its value is as it was.
func (o *operator[K, T, A, V]) emit(c *bolt.Call[Change[K, V]], key K, a A, from baseline[V]) {
	if value := o.value(key, a); from.First || !reflect.DeepEqual(value, from.Previous) {
		c.Emit(Change[K, V]{Key: key, Value: value, Previous: from.Previous, First: from.First})
	}
}
