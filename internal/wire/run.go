package wire

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// A run of headers is its terms, encoded against those of the run before, and then its tickets:
//
//	count:uvarint first:uvarint form:1 seqs tokens
//
// The tickets are in two columns of fixed width, so that the loops over them have no branches.
const (
	// Seqs are 8 bytes each, and not 2 that say how far they are from the first.
	wideSeqs = 1 << iota
	// Each ticket has a token, and not all the same one.
	ownTokens
)

// ticketSize is the most bytes that a ticket takes.
const ticketSize = 16

// The first byte of terms says which of them follow.
const (
	newDeadline = 1 << iota
	newLevel
	newTrail
	newOwner
	newOrigin
	newPriority
	newKept
	newLimit
)

var le = binary.LittleEndian

// appendRun encodes at least one ticket, and then sets prev to their terms.
func appendRun(dst []byte, terms, prev *Terms, tickets []Ticket) []byte {
	first := tickets[0]
	var spread, differences uint64
	for _, t := range tickets {
		spread, differences = spread|(t.Seq-first.Seq+1<<15), differences|(t.Token^first.Token)
	}
	var form byte
	if spread > math.MaxUint16 {
		form |= wideSeqs
	}
	if differences != 0 {
		form |= ownTokens
	}
	dst, *prev = appendTerms(dst, terms, prev), *terms
	dst = append(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(tickets))), first.Seq), form)
	dst = slices.Grow(dst, ticketSize*len(tickets))
	if form&wideSeqs != 0 {
		for _, t := range tickets {
			dst = le.AppendUint64(dst, t.Seq)
		}
	} else {
		for _, t := range tickets {
			dst = le.AppendUint16(dst, uint16(t.Seq-first.Seq))
		}
	}
	if form&ownTokens == 0 {
		tickets = tickets[:1]
	}
	for _, t := range tickets {
		dst = le.AppendUint64(dst, t.Token)
	}
	return dst
}

// run turns terms, which are those of the run before, into the next run's. It adds that run to the
// headers, and returns its length, which is 0 only if the message is broken.
func (r *reader) run(terms *Terms, into *Headers) int {
	r.terms(terms)
	n, first, form := r.uvarint(), r.uvarint(), r.byte()
	r.check(n > 0 && n <= uint64(len(r.data)))
	seqBytes, tokenBytes := 2*n, uint64(8)
	if form&wideSeqs != 0 {
		seqBytes = 8 * n
	}
	if form&ownTokens != 0 {
		tokenBytes = 8 * n
	}
	seqs, tokens := r.take(seqBytes), r.take(tokenBytes)
	if r.broken {
		return 0
	}
	into.Under(terms)
	at := into.Len()
	into.Tickets = slices.Grow(into.Tickets, int(n))[:at+int(n)]
	tickets, token := into.Tickets[at:], le.Uint64(tokens)
	if form&wideSeqs != 0 {
		for i := range tickets {
			tickets[i] = Ticket{Seq: le.Uint64(seqs[8*i:]), Token: token}
		}
	} else {
		for i := range tickets {
			tickets[i] = Ticket{Seq: first + uint64(int16(le.Uint16(seqs[2*i:]))), Token: token}
		}
	}
	for i := range len(tokens) / 8 {
		tickets[i].Token = le.Uint64(tokens[8*i:])
	}
	return len(tickets)
}

func appendTerms(dst []byte, t, prev *Terms) []byte {
	at := len(dst)
	dst = append(dst, 0)
	if t.Deadline != prev.Deadline {
		dst[at] |= newDeadline
		dst = binary.AppendVarint(dst, int64(t.Deadline-prev.Deadline))
	}
	if t.Level != prev.Level {
		dst[at] |= newLevel
		dst = le.AppendUint64(dst, math.Float64bits(t.Level))
	}
	if t.Trail != prev.Trail {
		dst[at] |= newTrail
		dst = appendTrail(dst, t.Trail)
	}
	if t.Owner != prev.Owner || t.Source != prev.Source || t.Branch != prev.Branch || t.Hard != prev.Hard || t.Recalls != prev.Recalls || t.Fallback != prev.Fallback {
		dst[at] |= newOwner
		dst = appendBool(append(le.AppendUint16(le.AppendUint16(dst, t.Owner), t.Source), t.Branch), t.Hard)
		dst = appendBool(appendBool(dst, t.Recalls), t.Fallback)
	}
	if t.Priority != prev.Priority {
		dst[at] |= newPriority
		dst = binary.AppendUvarint(dst, uint64(t.Priority))
	}
	if t.Kept != prev.Kept {
		dst[at] |= newKept
		dst = binary.AppendUvarint(dst, uint64(math.Float32bits(t.Kept)))
	}
	if t.Limit != prev.Limit {
		dst[at] |= newLimit
		dst = binary.AppendUvarint(dst, uint64(t.Limit))
	}
	if t.Origin != prev.Origin {
		dst[at] |= newOrigin
		dst = binary.AppendVarint(dst, int64(t.Origin-prev.Origin))
	}
	return dst
}

func (r *reader) terms(t *Terms) {
	changed := r.byte()
	if changed&newDeadline != 0 {
		t.Deadline += deadline.Instant(r.varint())
	}
	if changed&newLevel != 0 {
		t.Level = math.Float64frombits(r.uint64())
		r.check(t.Level >= 0 && t.Level <= 1)
	}
	if changed&newTrail != 0 {
		t.Trail = r.trail()
	}
	if changed&newOwner != 0 {
		t.Owner, t.Source, t.Branch, t.Hard, t.Recalls = r.uint16(), r.uint16(), r.byte(), r.byte() != 0, r.byte() != 0
		t.Fallback = r.byte() != 0
	}
	if changed&newPriority != 0 {
		t.Priority = uint32(r.uvarint())
	}
	if changed&newKept != 0 {
		t.Kept = math.Float32frombits(uint32(r.uvarint()))
		r.check(t.Kept >= 0)
	}
	if changed&newLimit != 0 {
		t.Limit = time.Duration(r.uvarint())
		r.check(t.Limit >= 0)
	}
	if changed&newOrigin != 0 {
		t.Origin += uint64(r.varint())
	}
}

func appendTrail(dst []byte, t Trail) []byte {
	dst = le.AppendUint64(dst, uint64(math.Float32bits(t.Queued))<<32|uint64(math.Float32bits(t.Longest)))
	return appendPath(le.AppendUint16(dst, t.Slowest), t.Path)
}

func (r *reader) trail() Trail {
	times := r.uint64()
	t := Trail{Queued: math.Float32frombits(uint32(times >> 32)), Longest: math.Float32frombits(uint32(times)), Slowest: r.uint16()}
	t.Path = r.path()
	r.check(t.Queued >= 0 && t.Longest >= 0)
	return t
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}
