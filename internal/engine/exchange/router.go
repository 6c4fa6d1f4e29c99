package exchange

import (
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/keyhash"
	"github.com/gale-stream/gale/internal/wire"
)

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
	spec.ByKey: toKeyOwner, spec.PartialKey: toLessLoadedOfTwo, spec.All: toAll, spec.Replicate: toAll,
	spec.Direct: toTarget, spec.Custom: toPicked, spec.Return: toOwner,
}

// byValue reports whether each value's receiver depends on the value.
func (g grouping) byValue() bool { return g >= toKeyOwner }

// router puts one task's tuples into batches for the tasks at the end of one edge.
type router struct {
	port     *Port
	edge     *edge
	grouping grouping
	// marshals is set if values may leave the worker through methods of the user's. They are then
	// encoded as they are placed.
	marshals bool
	// blocks is set if the task takes no input while one of the channels is overdrawn.
	blocks bool
	// scale is set while an open batch may have extra weight.
	scale *weight.Scale
	// terms are those of the tuples being routed: the split's, unless the edge is detached.
	terms    *wire.Terms
	detached *detachment
	flow     *flow
	channels []channel
	open     []*Batch // by channel
	filled   []int    // the channels that may have an open batch
	// picks holds, by channel, the indexes of the values that are being dealt out. dealt lists the channels that have any.
	picks [][]int32
	dealt []int
	// cursor is the channel last chosen by a shuffle or round-robin, and stay how many more tuples a
	// shuffle sends there.
	cursor, stay int
	// firstChild is where its tickets start among those of the split.
	firstChild int
}

func newRouter(p *Port, e *edge) *router {
	channels, c := p.channels[e.ID], e.Sender
	r := &router{
		port: p, edge: e, grouping: groupings[e.Grouping], flow: p.newFlow(e),
		channels: channels, open: make([]*Batch, len(channels)), picks: make([][]int32, len(channels)),
		cursor: FirstTurn(p.task.Index, c.Parallelism, len(channels)),
	}
	if p.x.cfg.EvenShuffles && r.grouping == toLeastLoaded {
		r.grouping = toEachInTurn
	}
	// A live spout that stopped for its missed roots would only shed more.
	r.blocks = e.Output == spec.MainOutput || !c.Source.Live
	r.terms, r.detached = &p.Split.Terms, p.detachment(e)
	if r.detached != nil {
		r.terms, r.blocks = &r.detached.terms, !c.Live
	}
	remote := p.x.cfg.EncodeAll
	for i := range channels {
		remote = remote || channels[i].worker != p.x.graph.Self
	}
	r.marshals = remote && r.edge.wiring.codec.CallsMethods()
	p.routers = append(p.routers, r)
	return r
}

// assignTokens adds a child to the port's split for each tuple that the router will send.
func (r *router) assignTokens(parents []int32, first int32) {
	if r.detached != nil && r.port.Split.Terms.Owner != wire.NoOwner {
		return
	}
	r.firstChild = r.port.Split.Assign(parents, first)
	for i := 1; r.grouping == toAll && i < len(r.channels); i++ {
		r.port.Split.Assign(parents, first)
	}
}

// route batches values that have their tokens and have been placed.
func (r *router) route(o outgoing, placed *placement) {
	if o.tickets = r.tickets(o.n); o.tickets == nil {
		return
	}
	if r.marshals {
		o.encoded = placed.encoded[o.first:]
	}
	switch n := len(r.channels); {
	case r.grouping == toOwner:
		r.routeToOwner(o)
	case r.grouping == toFirst, n == 1:
		r.batchFor(0).addFirst(o.n, &o)
	case r.grouping == toAll:
		tickets := o.tickets
		for target := range n {
			o.tickets, o.yields = tickets[target*o.n:], false
			r.batchFor(target).addFirst(o.n, &o)
		}
	case r.grouping == toLeastLoaded:
		r.routeToLeastLoaded(o)
	case r.grouping == toEachInTurn:
		r.routeInTurn(o)
	default:
		r.routeByValue(o, placed.places[o.first:])
	}
}

// tickets returns the tickets of so many values, or nil if it has dropped them.
func (r *router) tickets(values int) []wire.Ticket {
	split := &r.port.Split
	if r.detached == nil {
		return split.Children(r.firstChild)
	}
	if r.grouping == toAll {
		values *= len(r.channels)
	}
	tickets := r.detached.detach(split, r.firstChild, values)
	if r.port.x.graph.Components[r.terms.Source].Live && r.congested(MaxDetached, false) {
		r.detached.drop(split.Epoch, tickets)
		return nil
	}
	return tickets
}

func (r *router) routeToOwner(o outgoing) {
	split := &r.port.Split
	target := int(split.Terms.Owner - r.edge.Receiver.First)
	if uint(target) < uint(len(r.channels)) {
		r.batchFor(target).addFirst(o.n, &o)
		return
	}
	// These tokens never come back, so the root cannot finish before the miss arrives.
	for _, ticket := range o.tickets[:o.n] {
		r.port.Fail(&wire.Header{Ticket: ticket, Terms: split.Terms}, split.Epoch, r.noSuchTask(target))
	}
}

func (r *router) routeInTurn(o outgoing) {
	for i := range o.n {
		if r.cursor++; r.cursor == len(r.channels) {
			r.cursor = 0
		}
		r.deal(i, r.cursor)
	}
	r.batchDealt(&o)
}

// routeByValue puts each value into the batch for its place.
func (r *router) routeByValue(o outgoing, places []uint64) {
	grouping, tasks := r.grouping, len(r.channels)
	for i, place := range places[:o.n] {
		target := int(place)
		switch grouping {
		case toKeyOwner:
			target = keyhash.Task(place, tasks)
		case toLessLoadedOfTwo:
			target = r.lessLoadedOfTwo(place)
		}
		r.deal(i, target)
	}
	r.batchDealt(&o)
}

// deal picks the i-th outgoing value for a channel. batchDealt must follow.
func (r *router) deal(i, target int) {
	picks := &r.picks[target]
	if len(*picks) == 0 {
		r.dealt = append(r.dealt, target)
	}
	*picks = append(*picks, int32(i))
}

// batchDealt puts the values that have been dealt out into their channels' batches.
func (r *router) batchDealt(o *outgoing) {
	for _, target := range r.dealt {
		r.batchFor(target).addPicked(r.picks[target], o)
		r.picks[target] = r.picks[target][:0]
	}
	r.dealt = r.dealt[:0]
}

// batchFor returns a channel's open batch, ready for the children of the current split.
func (r *router) batchFor(i int) *Batch {
	split, b, u := &r.port.Split, r.open[i], r.port.x.urgencyOf(r.terms)
	if r.edge.Replicates() { // no change to a table may overtake another
		u = urgency{}
	}
	if b == nil || b.Epoch != split.Epoch || b.urgency != u {
		r.send(i)
		b = newBatch(r.edge, wire.Envelope{Channel: r.channels[i].id, Epoch: split.Epoch})
		r.open[i], r.filled = b, append(r.filled, i)
	}
	b.Headers.Under(r.terms)
	b.note(r.terms, u)
	r.port.full = r.port.full || b.Len() >= wire.MaxBatch
	return b
}

func (r *router) flush() {
	for _, i := range r.filled {
		r.send(i)
	}
	r.filled, r.stay, r.scale = r.filled[:0], 0, nil
}

// send sends a channel's open batch, if it has one.
func (r *router) send(i int) {
	p, c, b := r.port, &r.channels[i], r.open[i]
	if b == nil {
		return
	}
	r.open[i], b.Sent = nil, p.task.Now
	p.stats.Emitted += uint64(b.Len())
	r.flow.tuples += uint64(b.Len())
	if to := p.x.direct(c.id.To); to != nil {
		if b.near = c; r.scale != nil {
			b.extra = b.Values.Weighed(r.scale, 0, b.Len()).Extra()
			b.shared = sharedIn(c, r.scale, b)
		}
		c.draw(cargo{b.Len(), b.extra - b.shared}, b.rank > 0, r.blocks)
		r.edge.wiring.widen(b)
		to.post(b)
		return
	}
	r.edge.wiring.transmit(c, b, r.blocks)
	b.recycle()
}

// congested reports whether a tuple might be sent to a receiver that has so much weight unread.
func (r *router) congested(unread int64, urgent bool) bool {
	behind := 0
	for i := range r.channels {
		if r.channels[i].ahead(urgent).reaches(unread) {
			behind++
		}
	}
	return behind == len(r.channels) || (behind > 0 && r.grouping != toLeastLoaded)
}
