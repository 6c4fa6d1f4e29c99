package exchange

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// Wiring is the code of one edge. It is a *[Route] of the edge's type.
type Wiring interface {
	receive(to *Port, e *edge, r *wire.TupleReader, transit time.Duration) error
	widened(w widening) Wiring
}

// Route says how the tuples of one edge are encoded and, for the groupings that need it, placed.
type Route[T any] struct {
	Codec *codec.Codec[T]
	// Hash returns the key's hash, for the groupings by key.
	Hash func(T) uint64
	// Key returns the key as text, for finding hot keys. It is set if Hash is.
	Key func(T) string
	// Pick returns the task's index, for the custom grouping.
	Pick func(v T, tasks int) int

	widenings []widening
}

// extraOf returns the extra weight of a message's tuples. It goes by the message's size, which both ends know.
func extraOf(size, tuples int) int { return max(size/weight.Unit-tuples, 0) }

// encode sends a batch to another worker, and draws on the channel as [channel.draw] does. A tuple that does not
// encode fails alone.
func (r *Route[T]) encode(c *channel, b *Batch[T], blocks bool) {
	p, worker, express, sent := c.from, c.worker, b.rank > 0, 0
	p.x.cfg.Recovery.SendFrontiers(worker, express)
	w, tickets, unsent := &p.writer, b.Headers.Tickets, 0
	w.Reset(b.Envelope.Envelope)
	for i := 0; i < len(tickets); {
		terms, end := b.Headers.Run(i)
		msg, n, err := r.appendValues(w.Begin(), b, i, min(end, i+wire.MaxRun))
		if n > 0 {
			w.Commit(msg, terms, tickets[i:i+n])
			i, unsent = i+n, unsent+n
		}
		if err != nil {
			p.Fail(&wire.Header{Ticket: tickets[i], Terms: *terms}, b.Epoch, b.edge.cannotEncode(err))
			i++
		}
		if unsent > 0 && (i == len(tickets) || len(w.Message()) >= wire.ValueLimit) {
			c.draw(cargo{unsent, extraOf(len(w.Message()), unsent)}, express, blocks)
			wire.SendOnLane(p.x.cfg.Network, worker, express, w.Message())
			w.Reset(b.Envelope.Envelope)
			sent, unsent = sent+unsent, 0
		}
	}
	p.x.sentTuples.Add(uint64(sent))
}

// appendValues is [codec.Codec.AppendAll] for a batch's values from first on, and before end. It runs no user code.
func (r *Route[T]) appendValues(msg []byte, b *Batch[T], first, end int) (_ []byte, n int, err error) {
	if len(b.encoded) == 0 {
		return r.Codec.AppendAll(msg, b.Values[first:end], wire.ValueLimit)
	}
	for ; first+n < end && (n == 0 || len(msg) < wire.ValueLimit); n++ {
		msg = append(msg, b.encoded[first+n]...)
	}
	return msg, n, nil
}

func (e *edge) cannotEncode(err error) error {
	return fmt.Errorf("encoding a tuple for %s: %w", e.Receiver.Name, err)
}

// receive turns a message into a batch. A tuple that does not decode fails alone.
func (r *Route[T]) receive(to *Port, e *edge, msg *wire.TupleReader, transit time.Duration) error {
	b := newBatch[T](e, msg.Envelope)
	b.transit = transit
	d := decoding[T]{codec: r.Codec, to: to, batch: &b.Envelope}
	for msg.Next(&b.Headers) {
		if !to.x.graph.Knows(&msg.Terms) {
			return wire.ErrUnknownID
		}
		b.note(&msg.Terms, to.x.urgencyOf(&msg.Terms))
		first, end := len(b.Values), b.Headers.Len()
		if err := r.Codec.CheckRun(msg.Values, end-first); err != nil {
			return err
		}
		b.Values = slices.Grow(b.Values, end-first)[:end]
		d.values = b.Values
		if r.Codec.CallsMethods() {
			d.chunks = append(d.chunks, chunk{slices.Clone(msg.Values), first, end})
		} else if err := d.decode(chunk{msg.Values, first, end}); err != nil {
			return err
		}
	}
	if err := msg.Err(); err != nil {
		return err
	}
	b.extra = extraOf(msg.Size, len(b.Values))
	d.message = r.received(b)
	if d.batch = d.message.Head(); len(d.chunks) > 0 {
		d.batch.decoding = new(d)
	} else if len(d.failed) > 0 {
		to.Do(d.voidFailed())
	}
	to.post(d.message)
	return nil
}
