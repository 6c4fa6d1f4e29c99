package wire

import "time"

// Horizon is the latest event time of any root, whatever became of it. The zero value is none.
type Horizon struct {
	// Time is in Unix nanoseconds, and counts only if Known is set.
	Time  int64
	Known bool
}

// Beside returns the later of two horizons.
func (h Horizon) Beside(other Horizon) Horizon {
	if !h.Known || other.Known && other.Time > h.Time {
		return other
	}
	return h
}

// Advance returns the later of h and a time.
func (h Horizon) Advance(t time.Time) time.Time {
	return Watermark{Time: h.Time, Known: h.Known}.Advance(t)
}
