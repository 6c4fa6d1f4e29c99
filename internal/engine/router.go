package engine

import (
	"errors"
	"fmt"

	"github.com/gale-stream/gale/internal/call"
	"github.com/gale-stream/gale/internal/guard"
	"github.com/gale-stream/gale/internal/keyhash"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// outlet is one output of one task: a router for each edge that reads it.
type outlet[T any] []*router[T]

func newOutlet[T any](t *task, output string) outlet[T] {
	var o outlet[T]
	for _, e := range t.c.outputs {
		if e.Output == output {
			channels := t.channels[e.id]
			r := &router[T]{
				Route: e.wiring.(*Route[T]), t: t, edge: e, grouping: t.w.classes.grouping(e.Grouping), flow: t.newFlow(e),
				channels: channels, open: make([]*batch[T], len(channels)), cursor: t.index % len(channels),
			}
			o, t.routers = append(o, r), append(t.routers, r)
		}
	}
	return o
}

// endow gives a ticket to each heir that some values will make. calls holds the values' parents, which
// are numbered from first.
func (o outlet[T]) endow(calls []int32, first int32) {
	if len(calls) == 0 {
		return
	}
	for _, r := range o {
		brood := &r.t.heirs
		r.heirsFrom = len(brood.heirs)
		brood.endow(calls, first)
		for i := 1; r.grouping == toAll && i < len(r.channels); i++ {
			brood.endow(calls, first)
		}
	}
}

// send deals out values that have been endowed. One that cannot be placed fails its root.
func (o outlet[T]) send(emits *call.Emits[T]) {
	if len(emits.Values) == 0 {
		return
	}
	for _, r := range o {
		r.deal(emits, r.t.heirs.heirs[r.heirsFrom:])
	}
}

// grouping is a spec.Grouping that is quick to switch on.
type grouping uint8

const (
	toFirst grouping = iota
	toLeastLoaded
	toEachInTurn
	toKeyOwner
	toLessLoadedOfTwo
	toAll
	toTarget
	toPicked
	toOwner
)

var groupings = map[spec.Grouping]grouping{
	spec.Global: toFirst, spec.Forward: toFirst, spec.Shuffle: toLeastLoaded, spec.RoundRobin: toEachInTurn,
	spec.ByKey: toKeyOwner, spec.PartialKey: toLessLoadedOfTwo, spec.All: toAll,
	spec.Direct: toTarget, spec.Custom: toPicked, spec.Return: toOwner,
}

// router deals one task's tuples into batches for the tasks at the end of one edge.
type router[T any] struct {
	*Route[T]
	t        *task
	edge     *edge
	grouping grouping
	flow     *flow
	channels []channel
	open     []*batch[T] // by channel
	filled   []int       // the channels that may have an open batch
	// cursor is the channel last chosen by a shuffle or round-robin, and run how many more tuples a
	// shuffle sends there.
	cursor, run int
	// heirsFrom is where its tickets start among those of the brood.
	heirsFrom int
}

// deal puts values into batches, in runs where the grouping allows.
func (r *router[T]) deal(emits *call.Emits[T], tickets []wire.Ticket) {
	values, n := emits.Values, len(r.channels)
	switch r.grouping {
	case toFirst:
		r.batchFor(0).addAll(tickets, values)
	case toAll:
		for target := range n {
			r.batchFor(target).addAll(tickets[target*len(values):], values)
		}
	case toLeastLoaded:
		r.dealToLeastLoaded(tickets, values)
	case toEachInTurn:
		for i := range min(n, len(values)) {
			r.batchFor((r.cursor+1+i)%n).addEvery(n, tickets[i:], values[i:])
		}
		r.cursor = (r.cursor + len(values)) % n
	default:
		for at, err := r.dealEach(emits, tickets, 0); err != nil; at, err = r.dealEach(emits, tickets, at+1) {
			r.t.disinherit(tickets[at], err)
		}
	}
}

// dealEach places values one by one, and stops at the first that cannot be placed. It runs the user's
// key functions.
func (r *router[T]) dealEach(emits *call.Emits[T], tickets []wire.Ticket, from int) (at int, err error) {
	defer guard.Recover(&err)
	values, open, stamp := emits.Values, r.open, r.t.heirs.stamp
	for i := from; i < len(values); i++ {
		at = i
		var target int
		switch n := len(open); r.grouping {
		case toKeyOwner:
			target = keyhash.Task(r.Hash(values[i]), n)
		case toLessLoadedOfTwo:
			target = r.lessLoadedOfTwo(r.Hash(values[i]))
		case toTarget:
			target = emits.Target(i)
		case toPicked:
			target = r.Pick(values[i], n)
		default: // toOwner
			target = int(r.t.heirs.terms.Owner - r.edge.to.first)
		}
		if uint(target) >= uint(len(open)) {
			return i, r.noSuchTask(target)
		}
		b := open[target]
		if b == nil || b.stamp != stamp {
			b = r.batchFor(target)
		}
		b.add(tickets[i], values[i])
	}
	return len(values), nil
}

func (r *router[T]) noSuchTask(target int) error {
	if target == call.AnyTask {
		return errors.New(r.edge.to.Name + " has a direct grouping, so its tuples need EmitTo")
	}
	return fmt.Errorf("a tuple is for task %d of %s, which has tasks 0 to %d", target, r.edge.to.Name, len(r.channels)-1)
}

// batchFor returns a channel's open batch, ready for the current brood.
func (r *router[T]) batchFor(i int) *batch[T] {
	heirs, b := &r.t.heirs, r.open[i]
	if b == nil || b.Epoch != heirs.epoch || b.priority != heirs.terms.Priority {
		r.ship(i)
		b = newBatch[T](r.edge, wire.Envelope{Channel: r.channels[i].id, Epoch: heirs.epoch})
		r.open[i], r.filled = b, append(r.filled, i)
	}
	b.under(&heirs.terms)
	b.stamp = heirs.stamp
	r.t.full = r.t.full || len(b.values) >= maxBatch
	return b
}

func (r *router[T]) flush() {
	for _, i := range r.filled {
		r.ship(i)
	}
	r.filled, r.run = r.filled[:0], 0
}

// ship sends a channel's open batch, if it has one.
func (r *router[T]) ship(i int) {
	t, c, b := r.t, &r.channels[i], r.open[i]
	if b == nil {
		return
	}
	r.open[i], b.Sent = nil, t.now
	tuples := int64(len(b.values))
	t.stats.Emitted += uint64(tuples)
	r.observe(b.values)
	// A gate always reads its branches' results, so those need no credit.
	metered := r.grouping != toOwner
	if metered && b.priority > 0 {
		c.express.Add(tuples)
	}
	if metered && c.unread.Add(tuples) >= t.w.credit && !t.optional(r.edge) {
		t.overdrawn = append(t.overdrawn, c)
	}
	if to := c.local(); to != nil {
		b.near = c
		to.post(b)
		return
	}
	if failed := tuples - int64(r.encode(t, c.worker, b)); failed > 0 && metered {
		c.repay(failed)
	}
	b.recycle()
}

// congested reports whether a tuple might be sent to a receiver that has so many unread.
func (o outlet[T]) congested(unread int64, urgent bool) bool {
	for _, r := range o {
		behind := 0
		for i := range r.channels {
			if r.channels[i].behind(urgent) >= unread {
				behind++
			}
		}
		if behind == len(r.channels) || (behind > 0 && r.grouping != toLeastLoaded) {
			return true
		}
	}
	return false
}

// optional reports whether the task goes on while the edge is overdrawn. A race holds tuples back
// from a branch that is behind. A live spout that stopped for its missed roots would only shed more.
func (t *task) optional(e *edge) bool {
	return (t.c.Kind == spec.Race || t.c.Source.Live) && e.Output != spec.MainOutput
}
