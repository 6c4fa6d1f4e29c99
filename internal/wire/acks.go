package wire

import (
	"encoding/binary"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/perfguard"
)

// Acks tells an owner how some of its tuples have ended. These are the performance tuples.
type Acks struct {
	Owner TaskID
	// At is a time by which all of Done had ended.
	At deadline.Instant
	// Done holds the tuples that were confirmed and had no children, each at the level it reached.
	Done   []Header
	Misses []Miss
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
	Outcome   perfguard.Outcome
	Component uint16
	// Foreseen is set when a tuple expired because too little time was left, rather than none.
	Foreseen bool
	Error    string
}

const (
	recordDone = iota
	recordMiss
)

// Encode passes a to send, as one or more messages that it builds in buf. It returns buf for reuse.
func (a *Acks) Encode(buf []byte, send func(msg []byte)) []byte {
	for done, misses := a.Done, a.Misses; len(done)+len(misses) > 0; send(buf) {
		buf = binary.AppendVarint(le.AppendUint16(append(buf[:0], byte(KindAcks)), a.Owner), int64(a.At))
		for ; len(misses) > 0 && len(buf) < Full; misses = misses[1:] {
			m := &misses[0]
			buf = appendTrail(append(binary.AppendUvarint(append(buf, recordMiss), m.Seq), m.Branch), m.Trail)
			buf = appendBool(le.AppendUint16(append(buf, byte(m.Outcome)), m.Component), m.Foreseen)
			buf = append(binary.AppendUvarint(buf, uint64(len(m.Error))), m.Error...)
		}
		buf = append(buf, recordDone)
		for prev := new(Header); len(done) > 0 && len(buf) < Full; prev, done = &done[0], done[1:] {
			buf = appendHeader(buf, &done[0], prev)
		}
	}
	return buf
}

// Decode replaces a with a message of KindAcks, reusing its slices.
func (a *Acks) Decode(msg []byte) error {
	r := reader{data: msg}
	r.check(Kind(r.byte()) == KindAcks)
	*a = Acks{Owner: r.uint16(), At: deadline.Instant(r.varint()), Done: a.Done[:0], Misses: a.Misses[:0]}
	for r.byte() == recordMiss {
		m := Miss{Seq: r.uvarint(), Branch: r.byte(), Trail: r.trail()}
		m.Cause = Cause{Outcome: perfguard.Outcome(r.byte()), Component: r.uint16(), Foreseen: r.byte() != 0}
		m.Error = string(r.take(r.uvarint()))
		r.check(!m.Outcome.Finished() && m.Outcome <= perfguard.Lost)
		a.Misses = append(a.Misses, m)
	}
	for h := (Header{}); r.more(); {
		r.header(&h)
		a.Done = append(a.Done, h)
	}
	return r.err()
}
