package window

import "time"

// Result is what one window of one key came to. A shadowed sink gets its level from Call.Level.
type Result[K comparable, A any] struct {
	Key K
	// Start and End are in UTC, and zero for a count window. A session ends a gap after its last tuple.
	Start, End time.Time
	// Tuples is how many it holds, which is never 0.
	Tuples int64
	Value  A
	// Flushed is set if the input ended, or was drained, before the window did.
	Flushed bool
}

// Time returns the window's last instant, which is its event time in a further window.
func (r Result[K, A]) Time() time.Time { return r.End.Add(-time.Nanosecond) }
