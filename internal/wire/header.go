// Package wire defines the messages between the workers of one topology, and their encoding.
//
// A message starts with its [Kind]. Tuples, acks, credits and markers, of which there are many, are
// encoded by hand. All else is a [Control] in CBOR. The format is private to one build of one
// program: nothing in it is stored.
package wire

import (
	"math"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/trace"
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
// A tuple's owner, a spout or the innermost gate, learns that all is done from the tokens. A new
// tuple has the token [FullToken]. A call splits its input's token among its emits, at random but so
// that their XOR is unchanged, and a tuple that ends returns its token in an ack. The XOR of the
// acks is FullToken again when the last one is in, and sooner only with a chance of 2^-64.
type Ticket struct {
	// Seq numbers the owner's roots or forks. With NoOwner, it is the first epoch that the tuple covers.
	Seq uint64
	// Token is 0 for a tuple that has been given up where it stood.
	Token uint64
}

// FullToken is the token of a tuple that has not been split.
const FullToken = 1

// Terms is the part of a header that tuples admitted together have in common.
type Terms struct {
	Deadline deadline.Instant
	// Limit is how long before Deadline the root's clock started, or 0.
	Limit time.Duration
	Level float64
	// Origin plus a ticket's Seq is the id of its root.
	Origin uint64
	Trail
	// Kept is how many nanoseconds before Deadline the innermost gather around the tuple ends, or 0.
	Kept     float32
	Priority uint32
	Owner    TaskID
	// Source is the component whose guarantee applies.
	Source uint16
	// Branch is the branch of the owning gate.
	Branch uint8
	// Hard is set when the tuple must not reach user code after its deadline.
	Hard bool
	// Recalls is set if the tuple was computed from keyed state, and so lacks what that lacks.
	Recalls bool
	// Fallback is set for what derives from a root that was given up with a margin left in which to answer it.
	Fallback bool
}

// Live reports whether somebody is waiting for the tuple, and not for long.
func (t *Terms) Live() bool { return t.Hard || t.Fallback }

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
