package engine

import (
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/keyhash"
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
			for i := range channels {
				r.marshals = r.marshals || t.w.encodeAll || channels[i].worker != t.w.self
			}
			r.marshals = r.marshals && r.Codec.CallsMethods()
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

// send deals out values that have been endowed and placed. They lie at an offset in the placings.
func (o outlet[T]) send(values []T, placings []placing, offset int) {
	if len(values) == 0 {
		return
	}
	for k, r := range o {
		c := cargo[T]{tickets: r.t.heirs.heirs[r.heirsFrom:], values: values}
		if r.marshals {
			c.encoded = placings[k].encoded[offset:]
		}
		if r.grouping.chooses() {
			r.dealEach(c, placings[k].places[offset:])
		} else {
			r.deal(c)
		}
	}
}

// grouping is a spec.Grouping that is quick to switch on.
type grouping uint8

const (
	toFirst grouping = iota
	toLeastLoaded
	toEachInTurn
	toAll
	toOwner
	// From here on, the receiver depends on the value.
	toKeyOwner
	toLessLoadedOfTwo
	toTarget
	toPicked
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
	// marshals is set if values may leave the worker through methods of the user's. They are then
	// encoded as they are placed.
	marshals bool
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

// deal puts values into batches in runs, for a grouping that does not look at them.
func (r *router[T]) deal(c cargo[T]) {
	switch n := len(r.channels); r.grouping {
	case toAll:
		tickets := c.tickets
		for target := range n {
			c.tickets = tickets[target*len(c.values):]
			r.batchFor(target).addFirst(len(c.values), &c)
		}
	case toLeastLoaded:
		r.dealToLeastLoaded(c)
	case toEachInTurn:
		for i := range min(n, len(c.values)) {
			r.batchFor((r.cursor+1+i)%n).addEvery(i, n, &c)
		}
		r.cursor = (r.cursor + len(c.values)) % n
	case toOwner:
		r.dealToOwner(c)
	default: // toFirst
		r.batchFor(0).addFirst(len(c.values), &c)
	}
}

func (r *router[T]) dealToOwner(c cargo[T]) {
	target := int(r.t.heirs.terms.Owner - r.edge.to.first)
	if uint(target) < uint(len(r.channels)) {
		r.batchFor(target).addFirst(len(c.values), &c)
		return
	}
	for _, heir := range c.tickets[:len(c.values)] {
		r.t.disinherit(heir, r.noSuchTask(target))
	}
}

// dealEach puts each value into the batch for its place.
func (r *router[T]) dealEach(c cargo[T], places []uint64) {
	open, stamp, grouping := r.open, r.t.heirs.stamp, r.grouping
	values, tickets := c.values, c.tickets[:len(c.values)]
	for i, place := range places[:len(values)] {
		target := int(place)
		switch grouping {
		case toKeyOwner:
			target = keyhash.Task(place, len(open))
		case toLessLoadedOfTwo:
			target = r.lessLoadedOfTwo(place)
		}
		b := open[target]
		if b == nil || b.stamp != stamp {
			b = r.batchFor(target)
		}
		if b.add(tickets[i], values[i]); c.encoded != nil {
			b.encoded = append(b.encoded, c.encoded[i])
		}
	}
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
	r.flow.tuples += uint64(tuples)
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
