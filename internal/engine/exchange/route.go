package exchange

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/wire"
)

// extraOf returns the extra weight of a message's tuples. It goes by the message's size, which both ends know.
func extraOf(size, tuples int) int { return max(size/weight.Unit-tuples, 0) }

// transmit sends a batch to another worker, and draws on the channel as [channel.draw] does. A tuple that does not
// encode fails alone.
func (w *Wiring) transmit(c *channel, b *Batch, blocks bool) {
	p, worker, express, sent := c.from, c.worker, b.rank > 0, 0
	p.x.cfg.Recovery.SendFrontiers(worker, express)
	writer, tickets, unsent := &p.writer, b.Headers.Tickets, 0
	writer.Reset(b.Envelope.Envelope)
	for i := 0; i < len(tickets); {
		terms, end := b.Headers.Run(i)
		msg, n, err := w.appendValues(writer.Begin(), b, i, min(end, i+wire.MaxRun))
		if n > 0 {
			writer.Commit(msg, terms, tickets[i:i+n])
			i, unsent = i+n, unsent+n
		}
		if err != nil {
			p.Fail(&wire.Header{Ticket: tickets[i], Terms: *terms}, b.Epoch, b.edge.cannotEncode(err))
			i++
		}
		if unsent > 0 && (i == len(tickets) || len(writer.Message()) >= wire.ValueLimit) {
			c.lend(unsent, len(writer.Message()))
			c.draw(cargo{unsent, extraOf(len(writer.Message()), unsent)}, express, blocks)
			wire.SendOnLane(p.x.cfg.Network, worker, express, writer.Message())
			writer.Reset(b.Envelope.Envelope)
			sent, unsent = sent+unsent, 0
		}
	}
	p.x.sentTuples.Add(uint64(sent))
}

// appendValues is [codec.Codec.AppendAll] for a batch's values from first on, and before end. It runs no user code.
func (w *Wiring) appendValues(msg []byte, b *Batch, first, end int) (_ []byte, n int, err error) {
	if len(b.encoded) == 0 {
		return w.encode(msg, b.Values, first, end, wire.ValueLimit)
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
func (w *Wiring) receive(to *Port, e *edge, msg *wire.TupleReader, transit time.Duration) error {
	b := newBatch(e, msg.Envelope)
	b.transit = transit
	d := decoding{to: to, batch: b, values: b.Values}
	for first := 0; msg.Next(&b.Headers); first = b.Len() {
		if !to.x.graph.Knows(&msg.Terms) {
			return wire.ErrUnknownID
		}
		b.note(&msg.Terms, to.x.urgencyOf(&msg.Terms))
		end := b.Len()
		if err := w.codec.CheckRun(msg.Values, end-first); err != nil {
			return err
		}
		w.extend(b.Values, end-first)
		if w.codec.CallsMethods() {
			d.chunks = append(d.chunks, chunk{slices.Clone(msg.Values), first, end})
		} else if err := d.decode(chunk{msg.Values, first, end}); err != nil {
			return err
		}
	}
	if err := msg.Err(); err != nil {
		return err
	}
	b.extra = extraOf(msg.Size, b.Len())
	w.widen(b)
	if len(d.chunks) > 0 {
		b.decoding = new(d)
	} else if len(d.failed) > 0 {
		to.Do(d.voidFailed())
	}
	to.post(b)
	return nil
}
