package exchange

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/wire"
)

// Message is what a channel carries: a *[Batch], or a marker.
type Message interface {
	Head() *Envelope
}

// Envelope is all of a message but its tuples' values.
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

// PutBack returns the last n tuples that were taken, which have the given terms, to the queue.
func (e *Envelope) PutBack(n int, terms *wire.Terms) {
	if e.Next -= n; n > 0 {
		e.note(terms, e.urgency) // their deadline may have been forgotten while they were out
	}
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
type Batch struct {
	Envelope
	// Values is parallel to the headers, and has the type that the receiver takes.
	Values column.Column
	// encoded is parallel to them if the sender marshals, and empty otherwise.
	encoded [][]byte
	// widened is set once the values no longer have the type that the sender emits.
	widened bool
}

func newBatch(e *edge, head wire.Envelope) *Batch {
	b, _ := e.batches.Get().(*Batch)
	if b == nil {
		b = new(Batch)
	}
	if b.Values == nil {
		b.Values = e.wiring.values.Empty()
	}
	b.Headers.Reset()
	b.Envelope = Envelope{Envelope: head, Headers: b.Headers, edge: e, due: deadline.Never}
	return b
}

// Len returns the number of its tuples.
func (b *Batch) Len() int { return b.Headers.Len() }

func (b *Batch) recycle() {
	if b.widened {
		b.Values, b.widened = nil, false
	} else {
		b.Values.Truncate(0)
	}
	clear(b.encoded)
	b.encoded = b.encoded[:0]
	b.edge.batches.Put(b)
}

// worthTaking is the number of values from which a batch takes over their array, if it may. Fewer are copied, so that
// large arrays do not end up in small batches.
const worthTaking = 64

// outgoing is the n values of a column from first on, on their way into batches. Its slices are parallel to them, and
// may be longer.
type outgoing struct {
	values   column.Column
	first, n int
	// yields is set if they are the whole column, and nothing else needs it.
	yields  bool
	tickets []wire.Ticket
	encoded [][]byte // nil unless the router marshals
}

// drop removes the first n values.
func (o *outgoing) drop(n int) {
	o.first, o.n, o.yields, o.tickets = o.first+n, o.n-n, false, o.tickets[n:]
	if o.encoded != nil {
		o.encoded = o.encoded[n:]
	}
}

// addFirst adds the first n values.
func (b *Batch) addFirst(n int, o *outgoing) {
	if o.yields && n == o.n && n >= worthTaking && b.Len() == 0 {
		b.Values.Take(o.values)
	} else {
		b.Values.Append(o.values, o.first, o.first+n)
	}
	b.Headers.Tickets = append(b.Headers.Tickets, o.tickets[:n]...)
	if o.encoded != nil {
		b.encoded = append(b.encoded, o.encoded[:n]...)
	}
}

// addPicked adds the values that have the given indexes.
func (b *Batch) addPicked(picks []int32, o *outgoing) {
	b.Values.Gather(o.values, o.first, picks)
	tickets := b.Headers.Tickets
	for _, i := range picks {
		tickets = append(tickets, o.tickets[i])
	}
	b.Headers.Tickets = tickets
	for k := 0; o.encoded != nil && k < len(picks); k++ {
		b.encoded = append(b.encoded, o.encoded[picks[k]])
	}
}
