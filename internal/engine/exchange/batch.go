package exchange

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/wire"
)

// Message is what a channel carries: a *[Batch] of the receiver's type, or a marker.
type Message interface {
	Head() *Envelope
}

// Envelope is the part of a message that does not depend on the tuples' type.
type Envelope struct {
	wire.Envelope
	Headers wire.Headers
	// Next is the index of the first tuple that the receiver has not taken.
	Next int
	// Stray is set if its true epoch is an earlier one, which went with the task that the receiver replaces.
	Stray bool
	// Questions is what the receiver has asked the deadline bolt about its tuples.
	Questions timing.Questions

	edge *edge
	// due is the earliest hard deadline of its tuples.
	due deadline.Instant
	urgency
	// keeper is the component that held up the epoch for which the batch has waited, until keptUntil.
	keeper    uint16
	keptUntil deadline.Instant
	// near is the channel that it came on, if that starts in this worker.
	near *channel
	// transit is how long it took to come from another worker.
	transit time.Duration
	// decoding is set until the receiver has filled in its values.
	decoding sched.Deferred
	// stamp is that of the split that last added to it.
	stamp    uint64
	credited int
	// extra is the extra weight of its tuples. Its sender has drawn on its credit for all but the shared part.
	extra, shared int
	holds         bool // it holds its epoch open
	voids         bool // some of its tuples have been given up
}

// urgency is what all tuples of a batch have in common, since it decides what they may overtake.
type urgency struct {
	rank           uint32
	hard, fallback bool
}

func (x *Exchange) urgencyOf(t *wire.Terms) urgency {
	return urgency{rank: x.graph.Rank(t), hard: t.Hard, fallback: t.Fallback}
}

// Head returns e.
func (e *Envelope) Head() *Envelope { return e }

// Edge returns the edge that the message came along.
func (e *Envelope) Edge() *graph.Edge { return e.edge.Edge }

// Extra returns the extra weight of its tuples. If they come from another worker, that is a lower bound.
func (e *Envelope) Extra() int { return e.extra }

// NextTickets returns the tickets from Next on, as far as they have the same terms and have not been given up.
func (e *Envelope) NextTickets(most int) []wire.Ticket {
	_, end := e.Headers.Run(e.Next)
	tickets := e.Headers.Tickets[e.Next:min(end, e.Next+most)]
	if e.voids {
		if void := slices.IndexFunc(tickets, func(t wire.Ticket) bool { return t.Token == 0 }); void >= 0 {
			return tickets[:void]
		}
	}
	return tickets
}

// note takes account of the terms of some of its tuples.
func (e *Envelope) note(terms *wire.Terms, u urgency) {
	e.urgency = u
	if terms.Hard {
		e.due = min(e.due, terms.Deadline)
	}
}

// keptBy records that the batch has waited until now for an epoch that a component held up.
func (e *Envelope) keptBy(keeper uint16, now deadline.Instant) { e.keeper, e.keptUntil = keeper, now }

// void marks a tuple as given up.
func (e *Envelope) void(i int) { e.Headers.Tickets[i].Token, e.voids = 0, true }

// demand sums up the tuples that a task of the receiver has yet to take. In a pool, a tuple is as old as its root.
func (e *Envelope) demand(receiver *graph.Component) queue.Demand {
	if e.Next >= e.Headers.Len() {
		return queue.Demand{Since: deadline.Never}
	}
	terms, _ := e.Headers.Run(e.Next)
	d := queue.Demand{Priority: e.rank, Since: e.Sent, Hard: terms.Hard}
	switch {
	case receiver.App < 0:
	case terms.Deadline != deadline.Never:
		d.Since, d.Limit = terms.Deadline.Add(-terms.Limit), terms.Limit
	default:
		d.Since = e.Sent.Add(-time.Duration(terms.Queued))
	}
	return d
}

// Batch is some tuples of one epoch on one channel.
type Batch[T any] struct {
	Envelope
	Values []T
	// encoded is parallel to Values if the sender marshals, and empty otherwise.
	encoded [][]byte
}

func newBatch[T any](e *edge, head wire.Envelope) *Batch[T] {
	b, _ := e.batches.Get().(*Batch[T])
	if b == nil {
		b = new(Batch[T])
	}
	b.Headers.Reset()
	b.Envelope = Envelope{Envelope: head, Headers: b.Headers, edge: e, due: deadline.Never}
	return b
}

func (b *Batch[T]) recycle() {
	clear(b.Values)
	clear(b.encoded)
	b.Values, b.encoded = b.Values[:0], b.encoded[:0]
	b.edge.batches.Put(b)
}

// outgoing is values on their way into batches. Its other slices are parallel to them, and may be longer.
type outgoing[T any] struct {
	values  []T
	tickets []wire.Ticket
	encoded [][]byte // nil unless the router marshals
}

// drop removes the first n values.
func (o *outgoing[T]) drop(n int) {
	o.values, o.tickets = o.values[n:], o.tickets[n:]
	if o.encoded != nil {
		o.encoded = o.encoded[n:]
	}
}

// addFirst adds the first n values.
func (b *Batch[T]) addFirst(n int, o *outgoing[T]) {
	b.Headers.Tickets = append(b.Headers.Tickets, o.tickets[:n]...)
	b.Values = append(b.Values, o.values[:n]...)
	if o.encoded != nil {
		b.encoded = append(b.encoded, o.encoded[:n]...)
	}
}

// addEvery adds one value, and every n-th after it.
func (b *Batch[T]) addEvery(first, n int, o *outgoing[T]) {
	tickets, values := b.Headers.Tickets, b.Values
	for i := first; i < len(o.values); i += n {
		tickets, values = append(tickets, o.tickets[i]), append(values, o.values[i])
	}
	b.Headers.Tickets, b.Values = tickets, values
	for i := first; o.encoded != nil && i < len(o.values); i += n {
		b.encoded = append(b.encoded, o.encoded[i])
	}
}
