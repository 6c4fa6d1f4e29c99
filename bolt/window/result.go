package window

import "time"

// Result is the aggregate of one window of one key. A shadowed sink gets its level from Call.Level.
type Result[K comparable, A any] struct {
	Key K
	// Start and End are in UTC, and zero for a count window. A session ends a gap after its last tuple.
	Start, End time.Time
	// Tuples is the number of tuples in the window, which is never 0.
	Tuples int64
	Value  A
	// Flushed is set if the window was closed early, because the input ended or was drained.
	Flushed bool
}

// Time returns the window's last instant. Use it as the result's event time in a downstream window.
func (r Result[K, A]) Time() time.Time { return r.End.Add(-time.Nanosecond) }
