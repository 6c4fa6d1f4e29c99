// Package wire defines the messages between the workers of one topology, and their encoding.
//
// A message starts with its [Kind]. Tuples, acks, credits and marks, of which there are many, are
// encoded by hand. All else is a [Control] in CBOR. The format is private to one build of one
// program: nothing in it is stored.
package wire

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/trace"
)

// TaskID is a task's place in the spec's list of tasks.
type TaskID = uint16

// NoOwner is the owner of a tuple that has no root.
const NoOwner TaskID = math.MaxUint16

// Header is what a tuple carries beside its value.
type Header struct {
	Ticket
	Terms
}

// Ticket is the part of a header that differs from tuple to tuple.
//
// A tuple's owner, a spout or the innermost gate, learns that all is done from the shares. A new
// tuple has the share [Whole]. A call splits its input's share among its emits, at random but so
// that their XOR is unchanged, and a tuple that ends returns its share in an ack. The XOR of the
// acks is Whole again when the last one is in, and sooner only with a chance of 2^-64.
type Ticket struct {
	// Seq numbers the owner's roots or forks. With NoOwner, it is the first epoch spoken for.
	Seq uint64
	// Share is 0 for a tuple that has been given up where it stood.
	Share uint64
}

// Whole is the share of a tuple that has not been split.
const Whole = 1

// Terms is the part of a header that tuples admitted together have in common.
type Terms struct {
	Deadline deadline.Instant
	Level    float64
	// Origin plus a ticket's Seq is the id of its root.
	Origin uint64
	Trail
	Priority uint32
	Owner    TaskID
	// Source is the component whose guarantee applies.
	Source uint16
	// Branch is the branch of the owning gate.
	Branch uint8
	// Hard is set when the tuple must not reach user code after its deadline.
	Hard bool
}

// ExtendedTuple is a tuple as it travels.
type ExtendedTuple struct {
	Header
	Value []byte
}

// Trail says where a tuple's time has gone. Times are in nanoseconds.
type Trail struct {
	// Queued is the time spent between calls.
	Queued float32
	// Longest is the longest single wait or call, and Slowest the component that it was due to.
	Longest float32
	Slowest uint16
	// Path is nil unless the tuple's root is sampled.
	Path *trace.Path
}

// Spend records a stretch of time that was due to a component.
func (t *Trail) Spend(component uint16, d time.Duration) {
	if float32(d) >= t.Longest {
		t.Longest, t.Slowest = float32(d), component
	}
}

// Wait is Spend for time in a queue.
func (t *Trail) Wait(component uint16, d time.Duration) {
	t.Queued += float32(max(d, 0))
	t.Spend(component, d)
}

// Merge takes the worse of two parallel paths.
func (t *Trail) Merge(other Trail) {
	t.Path = trace.Later(t.Path, other.Path)
	if other.Queued > t.Queued {
		t.Queued = other.Queued
	}
	if other.Longest > t.Longest {
		t.Longest, t.Slowest = other.Longest, other.Slowest
	}
}

// A header is encoded against the one before. Its first byte holds a small step in Seq, and says
// what else follows: a larger step, the share, and those of the terms that differ.
const (
	farStep  = 1<<6 - 1
	newShare = 1 << 6
	newTerms = 1 << 7
)

const (
	newDeadline = 1 << iota
	newLevel
	newTrail
	newOwner
	newOrigin
	newPriority
)

var le = binary.LittleEndian

// appendHeader encodes a header against prev. terms is nil if they are prev's.
func appendHeader(dst []byte, t Ticket, terms *Terms, prev *Header) []byte {
	step := t.Seq - prev.Seq
	first := byte(min(step, farStep))
	if t.Share != prev.Share {
		first |= newShare
	}
	if terms != nil {
		first |= newTerms
	}
	dst = append(dst, first)
	if step >= farStep {
		dst = binary.AppendVarint(dst, int64(step))
	}
	if t.Share != prev.Share {
		dst = le.AppendUint64(dst, t.Share)
	}
	if terms != nil {
		dst = appendTerms(dst, terms, &prev.Terms)
	}
	return dst
}

// header turns h, which holds the header before, into the next, and reports whether it has new terms.
func (r *reader) header(h *Header) bool {
	first := r.byte()
	if step := first & farStep; step < farStep {
		h.Seq += uint64(step)
	} else {
		h.Seq += uint64(r.varint())
	}
	if first&newShare != 0 {
		h.Share = r.uint64()
	}
	if first&newTerms != 0 {
		r.terms(&h.Terms)
	}
	return first&newTerms != 0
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
	if t.Owner != prev.Owner || t.Source != prev.Source || t.Branch != prev.Branch || t.Hard != prev.Hard {
		dst[at] |= newOwner
		dst = appendBool(append(le.AppendUint16(le.AppendUint16(dst, t.Owner), t.Source), t.Branch), t.Hard)
	}
	if t.Priority != prev.Priority {
		dst[at] |= newPriority
		dst = binary.AppendUvarint(dst, uint64(t.Priority))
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
		t.Owner, t.Source, t.Branch, t.Hard = r.uint16(), r.uint16(), r.byte(), r.byte() != 0
	}
	if changed&newPriority != 0 {
		t.Priority = uint32(r.uvarint())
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
