package spout

import "github.com/gale-stream/gale/internal/engine/call"

// Shed sheds a live source's record before it is decoded, if it could not finish in time, and reports whether it did.
// If not, decode the record, and emit it with the same position and timing. at is zero if the source has no positions.
//
// A record that is shed counts as a missed root, and the position moves past it. This takes a few nanoseconds, so a
// spout that has fallen behind catches up. [Call.EmitTimed] and [Call.EmitAt] shed in the same way, so only a spout
// whose records are costly to decode needs to call Shed.
//
// It returns false if t has no Arrival, or the spout is not live. It also does if the value of a root that is shed is
// needed: by an [Observer], a stream of missed roots, traces that show tuples, or a port.
func (c *Call[T]) Shed(at Position, t Timing) bool {
	return (*call.Source[T])(c).Shed(at != Position{}, at.Partition, at.Offset, (*call.Timing)(&t))
}
