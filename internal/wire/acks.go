package wire

import (
	"encoding/binary"
	"slices"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/outcome"
)

// Acks tells an owner how some of its tuples have ended. These are the performance tuples.
type Acks struct {
	Owner TaskID
	// At is a time by which all of Done had ended.
	At deadline.Instant
	// Done holds the tuples that were confirmed and had no children, each at the level it reached.
	Done   Headers
	Misses []Miss
	// Replies holds answers to a port's requests. None arrives after the ack of the tuple that carried it.
	Replies []Reply
	// Extra is the extra weight of the owner's tuples that have come to a task where they may wait without credit.
	Extra uint32
}

// Reply is an answer to the request with a sequence number. Within a worker Value points to it, and between
// workers Data is its encoding.
type Reply struct {
	Seq   uint64
	Value any
	Data  []byte
}

// Miss says that a tuple will not be finished. It decides a root, or a branch, at once.
type Miss struct {
	Seq    uint64
	Branch uint8
	Trail  Trail
	Cause
}

// Cause is why a root missed.
type Cause struct {
	Outcome   outcome.Outcome
	Component uint16
	// Foreseen is set when a tuple expired because too little time was left, rather than none.
	Foreseen bool
	// Withdrawn is set when a request expired because its caller had gone.
	Withdrawn bool
	Error     string
}

const (
	recordDone = iota
	recordMiss
	recordReply
)

// Reset empties a, for reuse with the given owner.
func (a *Acks) Reset(owner TaskID) {
	clear(a.Replies)
	a.Owner, a.Misses, a.Replies, a.Extra = owner, a.Misses[:0], a.Replies[:0], 0
	a.Done.Reset()
}

// Encode passes a to send, as one or more messages that it builds in buf. It returns buf for reuse.
func (a *Acks) Encode(buf []byte, send func(msg []byte)) []byte {
	done, misses, replies := 0, a.Misses, a.Replies
	for extra := a.Extra; done < a.Done.Len() || len(misses)+len(replies) > 0 || extra > 0; send(buf) {
		buf = binary.AppendVarint(le.AppendUint16(append(buf[:0], byte(KindAcks)), a.Owner), int64(a.At))
		buf, extra = binary.AppendUvarint(buf, uint64(extra)), 0
		for ; len(replies) > 0 && len(buf) < Full; replies = replies[1:] {
			r := &replies[0]
			buf = binary.AppendUvarint(append(buf, recordReply), r.Seq)
			buf = append(binary.AppendUvarint(buf, uint64(len(r.Data))), r.Data...)
		}
		for ; len(misses) > 0 && len(buf) < Full; misses = misses[1:] {
			m := &misses[0]
			buf = appendTrail(append(binary.AppendUvarint(append(buf, recordMiss), m.Seq), m.Branch), m.Trail)
			buf = appendBool(appendBool(le.AppendUint16(append(buf, byte(m.Outcome)), m.Component), m.Foreseen), m.Withdrawn)
			buf = append(binary.AppendUvarint(buf, uint64(len(m.Error))), m.Error...)
		}
		buf = append(buf, recordDone)
		for prev := (Terms{}); done < a.Done.Len() && len(buf) < Full; {
			terms, end := a.Done.Run(done)
			end = min(end, done+1+(Full-len(buf))/ticketSize)
			buf, done = appendRun(buf, terms, &prev, a.Done.Tickets[done:end]), end
		}
	}
	return buf
}

// Decode replaces a with a message of KindAcks, reusing its slices.
func (a *Acks) Decode(msg []byte) error {
	r := reader{data: msg}
	r.check(Kind(r.byte()) == KindAcks)
	a.Reset(r.uint16())
	a.At, a.Extra = deadline.Instant(r.varint()), uint32(r.uvarint())
	record := r.byte()
	for ; record == recordReply; record = r.byte() {
		a.Replies = append(a.Replies, Reply{Seq: r.uvarint(), Data: slices.Clone(r.take(r.uvarint()))})
	}
	for ; record == recordMiss; record = r.byte() {
		m := Miss{Seq: r.uvarint(), Branch: r.byte(), Trail: r.trail()}
		m.Cause = Cause{Outcome: outcome.Outcome(r.byte()), Component: r.uint16(), Foreseen: r.byte() != 0, Withdrawn: r.byte() != 0}
		m.Error = string(r.take(r.uvarint()))
		r.check(!m.Outcome.Finished() && m.Outcome <= outcome.Lost)
		a.Misses = append(a.Misses, m)
	}
	for terms := (Terms{}); r.more(); {
		r.run(&terms, &a.Done)
	}
	return r.err()
}
