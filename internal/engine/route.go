package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// Wiring is the code of one edge. It is a *[Route] of the edge's type.
type Wiring interface {
	receive(to *task, e *edge, r *wire.TupleReader, transit time.Duration) error
}

// Route says how the tuples of one edge are encoded and, for the groupings that need it, placed.
type Route[T any] struct {
	Codec *codec.Codec[T]
	// Hash is the key's hash, for the groupings by key.
	Hash func(T) uint64
	// Key is the key as text, for finding hot ones. It is set if Hash is.
	Key func(T) string
	// Pick is the task's index, for the custom grouping.
	Pick func(v T, tasks int) int
}

var errUnknownID = errors.New("a message names a task, edge or component that is not here")

// receive turns a message into a batch. A tuple that does not decode fails alone.
func (r *Route[T]) receive(to *task, e *edge, msg *wire.TupleReader, transit time.Duration) error {
	b := newBatch[T](e, msg.Envelope)
	b.transit = transit
	d := decoding[T]{codec: r.Codec, to: to, batch: b}
	for msg.Next(&b.headers) {
		if !to.w.knows(&msg.Terms) {
			return errUnknownID
		}
		b.heed(&msg.Terms)
		first, end := len(b.values), b.headers.Len()
		if err := r.Codec.CheckRun(msg.Values, end-first); err != nil {
			return err
		}
		b.values = slices.Grow(b.values, end-first)[:end]
		if r.Codec.CallsMethods() {
			d.runs = append(d.runs, encodedRun{slices.Clone(msg.Values), first, end})
		} else if err := d.decode(encodedRun{msg.Values, first, end}); err != nil {
			return err
		}
	}
	if err := msg.Err(); err != nil {
		return err
	}
	if len(d.runs) > 0 {
		b.decoding = new(d)
	} else if len(d.failed) > 0 {
		to.postErrand(d.giveUp())
	}
	to.post(b)
	return nil
}

// encode sends a batch to another worker, and returns how many tuples went. A tuple that does not
// encode fails alone.
func (r *Route[T]) encode(t *task, worker int, b *batch[T]) (sent int) {
	t.w.sendFrontiers(worker, b.priority > 0)
	w, tickets, unsent := &t.writer, b.headers.Tickets, 0
	w.Reset(b.Envelope)
	for i := 0; i < len(tickets); {
		terms, end := b.headers.Run(i)
		msg, n, err := r.appendRun(w.Begin(), b, i, min(end, i+wire.MaxRun))
		if n > 0 {
			w.Commit(msg, terms, tickets[i:i+n])
			i, unsent = i+n, unsent+n
		}
		if err != nil {
			t.fail(&wire.Header{Ticket: tickets[i], Terms: *terms}, b.Epoch, b.edge.cannotEncode(err))
			i++
		}
		if unsent > 0 && (i == len(tickets) || len(w.Message()) >= wire.ValueLimit) {
			t.w.sendData(worker, b.priority > 0, w.Message())
			w.Reset(b.Envelope)
			sent, unsent = sent+unsent, 0
		}
	}
	t.w.sent.extended.Add(uint64(sent))
	return sent
}

// appendRun is [codec.Codec.AppendAll] for a batch's values from first on, and before end. It runs no user code.
func (r *Route[T]) appendRun(msg []byte, b *batch[T], first, end int) (_ []byte, n int, err error) {
	if len(b.encoded) == 0 {
		return r.Codec.AppendAll(msg, b.values[first:end], wire.ValueLimit)
	}
	for ; first+n < end && (n == 0 || len(msg) < wire.ValueLimit); n++ {
		msg = append(msg, b.encoded[first+n]...)
	}
	return msg, n, nil
}

func (e *edge) cannotEncode(err error) error {
	return fmt.Errorf("encoding a tuple for %s: %w", e.to.Name, err)
}
