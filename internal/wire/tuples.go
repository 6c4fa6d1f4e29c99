package wire

import (
	"encoding/binary"
	"slices"

	"github.com/gale-stream/gale/deadline"
)

// Kind is the first byte of a message.
type Kind byte

// The kinds of message.
const (
	KindTuples Kind = iota + 1
	KindAcks
	KindCredit
	KindControl
	KindMark
)

// KindOf returns the kind of a message, or 0 if it is empty.
func KindOf(msg []byte) Kind {
	if len(msg) == 0 {
		return 0
	}
	return Kind(msg[0])
}

// Full is the size at which a message should be sent and another begun.
const Full = 56 << 10

// Channel names the connection of two tasks along one edge.
type Channel struct {
	Edge     uint32
	From, To TaskID
}

func appendChannel(dst []byte, c Channel) []byte {
	return le.AppendUint64(dst, uint64(c.Edge)<<32|uint64(c.From)<<16|uint64(c.To))
}

func (r *reader) channel() Channel {
	v := r.uint64()
	return Channel{Edge: uint32(v >> 32), From: TaskID(v >> 16), To: TaskID(v)}
}

// Envelope is what the tuples of one message have in common.
type Envelope struct {
	Channel
	Epoch uint64
	Sent  deadline.Instant
}

// TupleWriter builds a message of tuples. The caller encodes each value straight into it:
//
//	w.Commit(encode(w.Begin(ticket, terms), value))
//
// A tuple that is begun and not committed leaves no trace.
type TupleWriter struct {
	msg  []byte
	prev Header
	// under is the terms of prev, as they were given.
	under *Terms

	// The tuple that has been begun.
	ticket  Ticket
	terms   *Terms
	valueAt int
}

// Reset starts a new message, in the memory of the last.
func (w *TupleWriter) Reset(e Envelope) {
	w.msg = appendChannel(append(w.msg[:0], byte(KindTuples)), e.Channel)
	w.msg = binary.AppendVarint(binary.AppendUvarint(w.msg, e.Epoch), int64(e.Sent))
	w.prev, w.under = Header{}, nil
}

// Begin returns the message so far with a header added, for the value to be appended to. The terms
// must not change while the message is built.
func (w *TupleWriter) Begin(t Ticket, terms *Terms) []byte {
	if terms == w.under {
		terms = nil
	}
	msg := append(appendHeader(w.msg, t, terms, &w.prev), 0)
	w.ticket, w.terms, w.valueAt = t, terms, len(msg)
	return msg
}

// Commit takes back what Begin returned, with the value appended.
func (w *TupleWriter) Commit(msg []byte) {
	size := len(msg) - w.valueAt
	if size < 0x80 {
		msg[w.valueAt-1] = byte(size)
	} else {
		prefix := binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64), uint64(size))
		msg = slices.Replace(msg, w.valueAt-1, w.valueAt, prefix...)
	}
	w.msg, w.prev.Seq, w.prev.Share = msg, w.ticket.Seq, w.ticket.Share
	if w.terms != nil {
		w.prev.Terms, w.under = *w.terms, w.terms
	}
}

// Message returns the message. It is valid until the next Reset.
func (w *TupleWriter) Message() []byte { return w.msg }

// TupleReader reads a message of tuples, in the manner of a bufio.Scanner.
type TupleReader struct {
	Envelope
	// Tuple is the current one. Its Value is part of the message.
	Tuple ExtendedTuple
	// NewTerms is set when it starts a run.
	NewTerms bool
	started  bool
	r        reader
}

// ReadTuples starts reading a message of KindTuples.
func ReadTuples(msg []byte) (TupleReader, error) {
	r := reader{data: msg}
	r.check(Kind(r.byte()) == KindTuples)
	e := Envelope{Channel: r.channel(), Epoch: r.uvarint(), Sent: deadline.Instant(r.varint())}
	return TupleReader{Envelope: e, r: r}, r.err()
}

// Next moves to the next tuple, and reports whether there is one.
func (t *TupleReader) Next() bool {
	if !t.r.more() {
		return false
	}
	t.NewTerms, t.started = t.r.header(&t.Tuple.Header) || !t.started, true
	t.Tuple.Value = t.r.take(t.r.uvarint())
	return !t.r.broken
}

// Err returns the fault that made Next stop, if any.
func (t *TupleReader) Err() error { return t.r.err() }

// Credit tells a channel's sender that some of its tuples have left the receiver's queue.
type Credit struct {
	Channel
	Tuples uint32
}

// Append appends the message of c.
func (c Credit) Append(dst []byte) []byte {
	return binary.AppendUvarint(appendChannel(append(dst, byte(KindCredit)), c.Channel), uint64(c.Tuples))
}

// ReadCredit reads a message of KindCredit.
func ReadCredit(msg []byte) (Credit, error) {
	r := reader{data: msg}
	r.check(Kind(r.byte()) == KindCredit)
	c := Credit{Channel: r.channel(), Tuples: uint32(r.uvarint())}
	r.check(!r.more())
	return c, r.err()
}
