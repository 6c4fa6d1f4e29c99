package wire

import (
	"encoding/binary"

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
	KindMarker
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

// MaxRun is the most tuples to offer a [TupleWriter] at once, and ValueLimit the length of the message
// at which to stop appending their values. The message is then about [Full].
const (
	MaxRun     = 1024
	ValueLimit = Full - MaxRun*ticketSize/2
)

// TupleWriter builds a message of tuples, run by run. The caller encodes the values straight into it:
//
//	w.Commit(encode(w.Begin(), values), terms, tickets)
//
// A run that is begun and not committed leaves no trace.
type TupleWriter struct {
	msg  []byte
	prev Terms
}

// Reset starts a new message, in the memory of the last.
func (w *TupleWriter) Reset(e Envelope) {
	w.msg = appendChannel(append(w.msg[:0], byte(KindTuples)), e.Channel)
	w.msg = binary.AppendVarint(binary.AppendUvarint(w.msg, e.Epoch), int64(e.Sent))
	w.prev = Terms{}
}

// Begin returns the message so far, for the values of a run to be appended to.
func (w *TupleWriter) Begin() []byte { return le.AppendUint32(w.msg, 0) }

// Commit takes back what Begin returned, with a value appended for each of at least one ticket.
func (w *TupleWriter) Commit(msg []byte, terms *Terms, tickets []Ticket) {
	le.PutUint32(msg[len(w.msg):], uint32(len(msg)-len(w.msg)-4))
	w.msg = appendRun(msg, terms, &w.prev, tickets)
}

// Message returns the message. It is valid until the next Reset.
func (w *TupleWriter) Message() []byte { return w.msg }

// TupleReader reads a message of tuples run by run, in the manner of a bufio.Scanner.
type TupleReader struct {
	Envelope
	// Size is the length of the message.
	Size int
	// Terms and Values are those of the current run. Values is part of the message.
	Terms  Terms
	Values []byte
	r      reader
}

// ReadTuples starts reading a message of KindTuples.
func ReadTuples(msg []byte) (TupleReader, error) {
	r := reader{data: msg}
	r.check(Kind(r.byte()) == KindTuples)
	e := Envelope{Channel: r.channel(), Epoch: r.uvarint(), Sent: deadline.Instant(r.varint())}
	return TupleReader{Envelope: e, Size: len(msg), r: r}, r.err()
}

// Next moves to the next run, and reports whether there is one. It adds the run's headers to a list.
func (t *TupleReader) Next(into *Headers) bool {
	if !t.r.more() {
		return false
	}
	t.Values = t.r.take(uint64(t.r.uint32()))
	return t.r.run(&t.Terms, into) > 0
}

// Err returns the fault that made Next stop, if any.
func (t *TupleReader) Err() error { return t.r.err() }

// Credit tells a channel's sender that some of its tuples have left the receiver's queue.
type Credit struct {
	Channel
	// Extra is their extra weight.
	Tuples, Extra uint32
}

// Append appends the message of c.
func (c Credit) Append(dst []byte) []byte {
	dst = appendChannel(append(dst, byte(KindCredit)), c.Channel)
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(c.Tuples)), uint64(c.Extra))
}

// ReadCredit reads a message of KindCredit.
func ReadCredit(msg []byte) (Credit, error) {
	r := reader{data: msg}
	r.check(Kind(r.byte()) == KindCredit)
	c := Credit{Channel: r.channel(), Tuples: uint32(r.uvarint()), Extra: uint32(r.uvarint())}
	r.check(!r.more())
	return c, r.err()
}
