package wire

import "time"

// Watermark is how far event time has come on a channel. The zero value is that of a channel that
// has no event time.
type Watermark struct {
	// Time is in Unix nanoseconds, and counts only if Known is set.
	Time  int64
	Known bool
	// Active is set if the channel holds the others back. It is idle otherwise.
	Active bool
}

// Beside returns the watermark of two channels that meet: the earliest of those that are active, or
// the latest if all are idle.
func (w Watermark) Beside(other Watermark) Watermark {
	wins := w.Active
	if w.Active == other.Active {
		earlier := !w.Known || other.Known && w.Time < other.Time
		wins = earlier == w.Active
	}
	if wins {
		return w
	}
	return other
}

// Advance returns the later of w and a time.
func (w Watermark) Advance(t time.Time) time.Time {
	if at := time.Unix(0, w.Time); w.Known && at.After(t) {
		return at
	}
	return t
}
