package wire

import "time"

// Horizon is the latest event time of any root, whatever became of it. The zero value is none.
type Horizon struct {
	// Time is in Unix nanoseconds, and counts only if Known is set.
	Time  int64
	Known bool
	// Unsure is set while a spout cannot tell whether a later time is true.
	Unsure bool
}

// Beside returns the later of two horizons.
func (h Horizon) Beside(other Horizon) Horizon {
	if !h.Known || other.Known && other.Time > h.Time {
		h.Time, h.Known = other.Time, other.Known
	}
	h.Unsure = h.Unsure || other.Unsure
	return h
}

// Advance returns the later of h and a time, or the time if h is unsure.
func (h Horizon) Advance(t time.Time) time.Time {
	return Watermark{Time: h.Time, Known: h.Known && !h.Unsure}.Advance(t)
}
