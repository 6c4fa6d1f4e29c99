package engine

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

// maxBatch is the size at which a batch leaves although its task has more to do.
const maxBatch = 1024

// envelope is the part of a parcel that does not depend on the tuples' type.
type envelope struct {
	wire.Envelope
	edge    *edge
	headers wire.Headers
	// due is the earliest hard deadline of its tuples.
	due deadline.Instant
	// priority is that of all its tuples.
	priority uint32
	// near is the channel that it came on, if that starts in this worker.
	near *channel
	// transit is how long it took to come from another worker.
	transit time.Duration
	// decoding is set until the receiver has filled in its values.
	decoding aside
	// stamp is that of the brood that was last added to it.
	stamp uint64

	// The receiver's place in it.
	next, credited int
	parked         bool // it holds its epoch open
	stray          bool // its true epoch is an earlier one
	voids          bool // some of its tuples have been given up
	questions      questions
}

func (e *envelope) head() *envelope { return e }

// batch is some tuples of one epoch on one channel.
type batch[T any] struct {
	envelope
	values []T
	// encoded is parallel to values if the sender marshals, and empty otherwise.
	encoded [][]byte
}

// cargo is values on their way into batches. Its other slices are parallel to them, and may be longer.
type cargo[T any] struct {
	values  []T
	tickets []wire.Ticket
	encoded [][]byte // nil unless the router marshals
}

// drop removes the first n values.
func (c *cargo[T]) drop(n int) {
	if c.values, c.tickets = c.values[n:], c.tickets[n:]; c.encoded != nil {
		c.encoded = c.encoded[n:]
	}
}

func newBatch[T any](e *edge, head wire.Envelope) *batch[T] {
	b, _ := e.batches.Get().(*batch[T])
	if b == nil {
		b = new(batch[T])
	}
	b.headers.Reset()
	b.envelope = envelope{Envelope: head, edge: e, headers: b.headers, due: deadline.Never}
	return b
}

// under sets the terms of the tuples that are added next.
func (e *envelope) under(terms *wire.Terms) {
	e.headers.Under(terms)
	e.heed(terms)
}

// heed takes note of the terms of some of its tuples.
func (e *envelope) heed(terms *wire.Terms) {
	e.priority = terms.Priority
	if terms.Hard {
		e.due = min(e.due, terms.Deadline)
	}
}

func (b *batch[T]) add(t wire.Ticket, v T) {
	b.headers.Tickets = append(b.headers.Tickets, t)
	b.values = append(b.values, v)
}

// addFirst adds the first n values.
func (b *batch[T]) addFirst(n int, c *cargo[T]) {
	b.headers.Tickets = append(b.headers.Tickets, c.tickets[:n]...)
	if b.values = append(b.values, c.values[:n]...); c.encoded != nil {
		b.encoded = append(b.encoded, c.encoded[:n]...)
	}
}

// addEvery adds one value, and every n-th after it.
func (b *batch[T]) addEvery(first, n int, c *cargo[T]) {
	tickets, values := b.headers.Tickets, b.values
	for i := first; i < len(c.values); i += n {
		tickets, values = append(tickets, c.tickets[i]), append(values, c.values[i])
	}
	b.headers.Tickets, b.values = tickets, values
	for i := first; c.encoded != nil && i < len(c.values); i += n {
		b.encoded = append(b.encoded, c.encoded[i])
	}
}

// void marks a tuple as given up.
func (e *envelope) void(i int) { e.headers.Tickets[i].Token, e.voids = 0, true }

func (b *batch[T]) recycle() {
	clear(b.values)
	clear(b.encoded)
	b.values, b.encoded = b.values[:0], b.encoded[:0]
	b.edge.batches.Put(b)
}
