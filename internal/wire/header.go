// Package wire defines the messages between the workers of one topology, and their encoding.
//
// A message starts with its [Kind]. Tuples, acks and credits, which are sent for every batch, are
// encoded by hand. All else is a [Control] in CBOR. The format is private to one build of one
// program: nothing in it is stored.
package wire

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// TaskID is a task's place in the spec's list of tasks.
type TaskID = uint16

// NoOwner is the owner of a tuple that has no root.
const NoOwner TaskID = math.MaxUint16

// Header is what a tuple carries beside its value.
//
// Its owner, a spout or the innermost gate, learns that all is done from the shares. A new tuple
// has the share [Whole]. A call splits its input's share among its emits, at random but so that
// their XOR is unchanged, and a tuple that ends returns its share in an ack. The XOR of the acks
// is Whole again when the last one is in, and sooner only with a chance of 2^-64.
type Header struct {
	// Seq numbers the owner's roots or forks. With NoOwner, it is the first epoch spoken for.
	Seq      uint64
	Share    uint64
	Deadline deadline.Instant
	Level    float64
	Trail
	Owner TaskID
	// Source is the component whose guarantee applies.
	Source uint16
	// Branch is the branch of the owning gate.
	Branch uint8
	// Hard is set when the tuple must not reach user code after its deadline.
	Hard bool
}

// Whole is the share of a tuple that has not been split.
const Whole = 1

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
	if other.Queued > t.Queued {
		t.Queued = other.Queued
	}
	if other.Longest > t.Longest {
		t.Longest, t.Slowest = other.Longest, other.Slowest
	}
}

// Neighbours in a batch differ in few fields, so a header is encoded against the one before: a
// byte that says what differs, the step in Seq, and then those fields.
const (
	newShare = 1 << iota
	newDeadline
	newLevel
	newTrail
	newOwner
)

var le = binary.LittleEndian

// appendHeader encodes h against prev.
func appendHeader(dst []byte, h, prev *Header) []byte {
	at := len(dst)
	dst = binary.AppendVarint(append(dst, 0), int64(h.Seq-prev.Seq))
	var changed byte
	if h.Share != prev.Share {
		changed |= newShare
		dst = le.AppendUint64(dst, h.Share)
	}
	if h.Deadline != prev.Deadline {
		changed |= newDeadline
		dst = binary.AppendVarint(dst, int64(h.Deadline-prev.Deadline))
	}
	if h.Level != prev.Level {
		changed |= newLevel
		dst = le.AppendUint64(dst, math.Float64bits(h.Level))
	}
	if h.Trail != prev.Trail {
		changed |= newTrail
		dst = appendTrail(dst, h.Trail)
	}
	if h.Owner != prev.Owner || h.Source != prev.Source || h.Branch != prev.Branch || h.Hard != prev.Hard {
		changed |= newOwner
		dst = appendBool(append(le.AppendUint16(le.AppendUint16(dst, h.Owner), h.Source), h.Branch), h.Hard)
	}
	dst[at] = changed
	return dst
}

// header turns h, which holds the header before, into the next.
func (r *reader) header(h *Header) {
	changed := r.byte()
	h.Seq += uint64(r.varint())
	if changed&newShare != 0 {
		h.Share = r.uint64()
	}
	if changed&^newShare == 0 {
		return
	}
	if changed&newDeadline != 0 {
		h.Deadline += deadline.Instant(r.varint())
	}
	if changed&newLevel != 0 {
		h.Level = math.Float64frombits(r.uint64())
		r.check(h.Level >= 0 && h.Level <= 1)
	}
	if changed&newTrail != 0 {
		h.Trail = r.trail()
	}
	if changed&newOwner != 0 {
		h.Owner, h.Source, h.Branch, h.Hard = r.uint16(), r.uint16(), r.byte(), r.byte() != 0
	}
}

func appendTrail(dst []byte, t Trail) []byte {
	dst = le.AppendUint64(dst, uint64(math.Float32bits(t.Queued))<<32|uint64(math.Float32bits(t.Longest)))
	return le.AppendUint16(dst, t.Slowest)
}

func (r *reader) trail() Trail {
	times := r.uint64()
	t := Trail{Queued: math.Float32frombits(uint32(times >> 32)), Longest: math.Float32frombits(uint32(times)), Slowest: r.uint16()}
	r.check(t.Queued >= 0 && t.Longest >= 0)
	return t
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}
