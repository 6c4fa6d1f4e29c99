package table

import (
	"fmt"
	"sync/atomic"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/stored"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// Types is what tables with the same types have in common.
type Types[K comparable, V any] struct {
	state   keyed.Kind[K, V]
	values  *codec.Codec[V]
	changes *codec.Codec[Change[K, V]]
	// shares is set if assigning a V does not copy all of it.
	shares bool
}

// For returns the types of a table, or why they cannot be stored.
func For[K comparable, V any]() (t Types[K, V], err error) {
	if t.state, err = keyed.For[K, V](); err != nil {
		return t, err
	}
	if t.shares, err = stored.Check[V](); err != nil {
		return t, err
	}
	if t.values, err = codec.For[V](); err != nil {
		return t, err
	}
	t.changes, err = codec.For[Change[K, V]]()
	return t, err
}

// Part is the [task.Part] of a table. Row says which row a tuple sets or, if keep is false, deletes.
type Part[In any, K comparable, V any] struct {
	Types Types[K, V]
	Row   func(In) (key K, value V, keep bool)
}

func (part *Part[In, K, V]) newReplica() replica { return &rows[K, V]{types: &part.Types} }

// CheckState makes a table a [task.StatefulPart].
func (part *Part[In, K, V]) CheckState(into any) error { return part.bolt(nil).CheckState(into) }

// bolt returns the stateful bolt that keeps the rows for k.
func (part *Part[In, K, V]) bolt(k *keeper[In, K, V]) *operator.Bolt {
	return &operator.Bolt{Types: typed.Of[In, Change[K, V]](), State: &operator.Keyed[Change[K, V], K, V]{Kind: part.Types.state, New: k.newBolt}}
}

// Assign makes the table's one task its keeper, if that runs in this worker.
func (part *Part[In, K, V]) Assign(tasks []*task.Task) {
	for _, t := range tasks {
		k := &keeper[In, K, V]{task: t, part: part}
		part.bolt(k).Assign([]*task.Task{t})
		k.Role, k.outlet = t.Role, exchange.NewOutlet(&t.Port, spec.MainOutput)
		t.SetRole(k, t.Can)
	}
}

// keeper is the role of a table's task: that of a stateful bolt, which also sends all its rows again when a copy
// may differ from them. That is so when a worker with a copy has been replaced, or its own has.
type keeper[In any, K comparable, V any] struct {
	task.Role
	task   *task.Task
	part   *Part[In, K, V]
	outlet exchange.Outlet
	state  *bolt.State[K, V]
	order  atomic.Uint64 // a call that has hung may still take one
	// postponed holds the resends that wait for the bolt that takes over from a hung one.
	postponed []*resend[In, K, V]
}

func (k *keeper[In, K, V]) newBolt(state *bolt.State[K, V]) any {
	k.state = state
	var encoded []byte
	return bolt.Func[In, Change[K, V]](func(c *bolt.Call[Change[K, V]], in In) error {
		key, value, keep := k.part.Row(in)
		change := Change[K, V]{Key: &key}
		if keep {
			state.Set(key, value)
			change.Value = &value
		} else {
			state.Delete(key)
		}
		change.Order = k.order.Add(1)
		var err error // which would otherwise come too late to undo the change, and leave only some copies with it
		if encoded, err = k.part.Types.changes.Append(encoded[:0], &change); err != nil {
			return fmt.Errorf("the row cannot be sent to other workers: %w", err)
		}
		c.Emit(change)
		return nil
	})
}

func (k *keeper[In, K, V]) Begin(start recovery.Start) {
	k.Role.Begin(start)
	k.order.Store(start.Seq)
	if k.task.Env.Origin.Replacement() {
		k.task.Defer(&resend[In, K, V]{keeper: k, worker: everyone})
	}
}

func (k *keeper[In, K, V]) PeerReplaced(peer int) {
	k.Role.PeerReplaced(peer)
	if hasReplica(k.task.Env.Graph, k.task.Component, peer) {
		k.task.Defer(&resend[In, K, V]{keeper: k, worker: peer})
	}
}

func (k *keeper[In, K, V]) Step() bool {
	more := k.Role.Step()
	for _, r := range k.postponed {
		k.task.Defer(r)
	}
	k.postponed = nil
	return more
}

// resend is the deferred call that sends all rows. As such it comes between two calls of the bolt, and also after
// the table's input has ended. All readers get it, so that they go on having the same changes in the same order.
type resend[In any, K comparable, V any] struct {
	*keeper[In, K, V]
	worker  int
	out     exchange.Output
	misfits []call.Misfit
	unbound error
}

func (r *resend[In, K, V]) Run() {
	c, since := call.New[Change[K, V]](), r.order.Add(1)
	r.unbound = guard.Call(func() error {
		for key, value := range r.state.All() {
			c.Emit(Change[K, V]{Order: r.order.Add(1), Key: &key, Value: &value})
		}
		return nil
	})
	c.Emit(Change[K, V]{Order: r.order.Add(1), Resent: &Resent{Since: since, For: r.worker}})
	r.out = r.outlet.NewOutput(&c.Scope().Main)
	r.misfits = r.out.Sift()
}

func (r *resend[In, K, V]) Conclude() {
	if r.unbound != nil {
		r.postponed = append(r.postponed, r)
		return
	}
	port, h := &r.task.Port, r.task.Rootless(1)
	at, _ := r.Progress()
	for _, m := range r.misfits {
		port.Fail(&h, at.Epoch, m.Err)
	}
	r.task.ReadClock()
	port.Flush() // the bolt's changes are in batches of their own
	port.BeginSplit(&h.Terms, at.Epoch, []wire.Ticket{h.Ticket})
	r.out.AssignTokens(0, 1)
	r.out.Send()
	port.Flush()
}
