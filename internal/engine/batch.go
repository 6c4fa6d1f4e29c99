package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/codec"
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
	// stamp is that of the brood that was last added to it.
	stamp uint64

	// The receiver's place in it.
	next, credited int
	parked         bool // it holds its epoch open
	stray          bool // its true epoch is an earlier one
	questions      questions
}

func (e *envelope) head() *envelope { return e }

// batch is some tuples of one epoch on one channel.
type batch[T any] struct {
	envelope
	values []T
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
	e.priority = terms.Priority
	if terms.Hard {
		e.due = min(e.due, terms.Deadline)
	}
}

func (b *batch[T]) add(t wire.Ticket, v T) {
	b.headers.Tickets = append(b.headers.Tickets, t)
	b.values = append(b.values, v)
}

func (b *batch[T]) recycle() {
	clear(b.values)
	b.values = b.values[:0]
	b.edge.batches.Put(b)
}

// mark ends an epoch on one channel. It needs no credit, and never overtakes tuples.
type mark struct {
	envelope
	last, resumes bool
	express       bool
	passage       wire.Passage
}

func newMark(e *edge, m *wire.Mark) *mark {
	head := envelope{Envelope: wire.Envelope{Channel: m.Channel, Epoch: m.Epoch}, edge: e, due: deadline.Never}
	return &mark{envelope: head, last: m.Last, resumes: m.Resumes, express: m.Express, passage: m.Passage}
}

// Wiring is the code of one edge. It is a *[Route] of the edge's type.
type Wiring interface {
	receive(to *task, e *edge, r *wire.TupleReader, transit time.Duration) error
}

// Route says how the tuples of one edge are encoded and, for the groupings that need it, placed.
type Route[T any] struct {
	Codec *codec.Codec[T]
	// Hash is the key's hash, for the groupings by key.
	Hash func(T) uint64
	// Key is the key as text, for finding hot ones. It may be nil.
	Key func(T) string
	// Pick is the task's index, for the custom grouping.
	Pick func(v T, tasks int) int
}

var errUnknownID = errors.New("a message names a task, edge or component that is not here")

// receive turns a message into a batch. A tuple that does not decode fails alone.
func (r *Route[T]) receive(to *task, e *edge, msg *wire.TupleReader, transit time.Duration) error {
	b := newBatch[T](e, msg.Envelope)
	b.transit = transit
	var slab codec.Slab
	var zero T
	for msg.Next() {
		if msg.NewTerms {
			if !to.w.knows(&msg.Tuple.Terms) {
				return errUnknownID
			}
			b.under(&msg.Tuple.Terms)
		}
		b.add(wire.Ticket{Seq: msg.Tuple.Seq, Share: msg.Tuple.Share}, zero)
		i := len(b.values) - 1
		if err := r.Codec.Decode(msg.Tuple.Value, &b.values[i], &slab); err != nil {
			h, epoch := msg.Tuple.Header, b.Epoch
			b.headers.Tickets[i].Share = 0
			to.postErrand(func() { to.fail(&h, epoch, fmt.Errorf("decoding a tuple from %s: %w", e.from.Name, err)) })
		}
	}
	if err := msg.Err(); err != nil {
		return err
	}
	to.post(b)
	return nil
}

// encode sends a batch to another worker, and returns how many tuples went. A tuple that does not
// encode fails alone.
func (r *Route[T]) encode(t *task, worker int, b *batch[T]) (sent int) {
	t.w.sendFrontiers(worker, b.priority > 0)
	w, unsent := &t.writer, 0
	w.Reset(b.Envelope)
	var terms *wire.Terms
	end := 0
	for i, ticket := range b.headers.Tickets {
		if i == end {
			terms, end = b.headers.Run(i)
		}
		if msg, err := r.Codec.Append(w.Begin(ticket, terms), &b.values[i]); err != nil {
			t.fail(&wire.Header{Ticket: ticket, Terms: *terms}, b.Epoch, fmt.Errorf("encoding a tuple for %s: %w", b.edge.to.Name, err))
		} else {
			w.Commit(msg)
			unsent++
		}
		if unsent > 0 && (i == len(b.values)-1 || len(w.Message()) >= wire.Full) {
			t.w.sendData(worker, b.priority > 0, w.Message())
			w.Reset(b.Envelope)
			sent, unsent = sent+unsent, 0
		}
	}
	t.w.sent.extended.Add(uint64(sent))
	return sent
}
