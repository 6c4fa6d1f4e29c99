package engine

import (
	"errors"
	"fmt"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/codec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// maxBatch is the size at which a batch leaves although its task has more to do.
const maxBatch = 1024

// void is the owner of a queued tuple that has been given up in place.
const void = wire.NoOwner - 1

// envelope is the part of a parcel that does not depend on the tuples' type.
type envelope struct {
	wire.Envelope
	edge    *edge
	headers []wire.Header
	// due is the earliest hard deadline of its tuples.
	due deadline.Instant
	// near is the channel that it came on, if that starts in this worker.
	near *channel

	// The receiver's place in it.
	next, credited int
	parked         bool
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
	b.envelope = envelope{Envelope: head, edge: e, headers: b.headers[:0], due: deadline.Never}
	return b
}

func (b *batch[T]) add(h *wire.Header, v T) {
	b.headers = append(b.headers, *h)
	b.values = append(b.values, v)
	if h.Hard && h.Deadline < b.due {
		b.due = h.Deadline
	}
}

func (b *batch[T]) recycle() {
	clear(b.values)
	b.values = b.values[:0]
	b.edge.batches.Put(b)
}

// mark ends an epoch on one channel. It needs no credit, and never overtakes tuples.
type mark struct {
	envelope
	last   bool
	damage perfguard.Damage
}

func newMark(e *edge, m *wire.Mark) *mark {
	head := envelope{Envelope: wire.Envelope{Channel: m.Channel, Epoch: m.Epoch}, edge: e, due: deadline.Never}
	return &mark{envelope: head, last: m.Last, damage: m.Damage}
}

// Wiring is the code of one edge. It is a *[Route] of the edge's type.
type Wiring interface {
	receive(to *task, e *edge, r *wire.TupleReader) error
}

// Route says how the tuples of one edge are encoded and, for the groupings that need it, placed.
type Route[T any] struct {
	Codec *codec.Codec[T]
	// Hash is the key's hash, for the groupings by key.
	Hash func(T) uint64
	// Pick is the task's index, for the custom grouping.
	Pick func(v T, tasks int) int
}

var errUnknownID = errors.New("a message names a task, edge or component that is not here")

// receive turns a message into a batch. A tuple that does not decode fails alone.
func (r *Route[T]) receive(to *task, e *edge, msg *wire.TupleReader) error {
	b := newBatch[T](e, msg.Envelope)
	var slab codec.Slab
	var zero T
	for msg.Next() {
		if !to.w.knows(&msg.Tuple.Header) {
			return errUnknownID
		}
		b.add(&msg.Tuple.Header, zero)
		i := len(b.values) - 1
		if err := r.Codec.Decode(msg.Tuple.Value, &b.values[i], &slab); err != nil {
			h, epoch := b.headers[i], b.Epoch
			b.headers[i].Owner = void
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
	w, unsent := &t.writer, 0
	w.Reset(b.Envelope)
	for i := range b.headers {
		h := &b.headers[i]
		if msg, err := r.Codec.Append(w.Begin(h), &b.values[i]); err != nil {
			t.fail(h, b.Epoch, fmt.Errorf("encoding a tuple for %s: %w", b.edge.to.Name, err))
		} else {
			w.Commit(h, msg)
			unsent++
		}
		if unsent > 0 && (i == len(b.headers)-1 || len(w.Message()) >= wire.Full) {
			t.w.network.Send(worker, false, w.Message())
			w.Reset(b.Envelope)
			sent, unsent = sent+unsent, 0
		}
	}
	t.w.sent.extended.Add(uint64(sent))
	return sent
}
