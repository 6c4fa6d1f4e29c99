package wire

import (
	"math"
	"time"
)

// Watermark is how far event time has come on a channel. The zero value is that of a channel that
// has no event time.
//
// Idle partitions stop holding the others back only in an epoch in which one of those leads. If all fall
// silent together, none has been left behind, however far apart their times are.
type Watermark struct {
	// Time is the earliest of the active partitions, or if none is active, the latest of those that have
	// ended. It is in Unix nanoseconds, and counts only if Known is set.
	Time          int64
	Known, Active bool
	// Idle is the earliest of the idle partitions. It counts only if IdleKnown is set, and is math.MinInt64
	// for one whose time is not known.
	Idle      int64
	IdleKnown bool
	// Leads is set if an active partition has gone on with new tuples.
	Leads bool
}

// Beside returns the watermark of two channels that meet.
func (w Watermark) Beside(other Watermark) Watermark {
	keeps := w.Active
	if w.Active == other.Active {
		earlier := !w.Known || other.Known && w.Time < other.Time
		keeps = earlier == w.Active
	}
	if !keeps {
		w.Time, w.Known, w.Active = other.Time, other.Known, other.Active
	}
	if other.IdleKnown && (!w.IdleKnown || other.Idle < w.Idle) {
		w.Idle, w.IdleKnown = other.Idle, true
	}
	w.Leads = w.Leads || other.Leads
	return w
}

// Until returns the watermark of a bolt that may still emit tuples from a time on. The zero time stops it.
func (w Watermark) Until(t time.Time) Watermark {
	if t.IsZero() && (w.Known || w.IdleKnown) {
		return Watermark{Active: true}
	}
	held := Nanos(t)
	if w.Known && w.Time > held {
		w.Time, w.Active = held, true
	}
	if w.IdleKnown {
		w.Idle = min(w.Idle, held)
	}
	return w
}

// Awake returns the watermark with idle partitions holding the others back, if no partition is active.
func (w Watermark) Awake() Watermark {
	if !w.Active && w.IdleKnown {
		return Watermark{Time: w.Idle, Known: true, Active: true}
	}
	return w
}

// Advance returns the later of w and a time.
func (w Watermark) Advance(t time.Time) time.Time {
	if w.IdleKnown && !w.Leads {
		w = w.Beside(Watermark{Time: w.Idle, Known: true, Active: true})
	}
	if at := time.Unix(0, w.Time); w.Known && w.Time > math.MinInt64 && at.After(t) {
		return at
	}
	return t
}

// Nanos is [time.Time.UnixNano] for any time: it saturates.
func Nanos(t time.Time) int64 {
	const safe = math.MaxInt64/int64(time.Second) - 1
	if seconds := t.Unix(); -safe <= seconds && seconds <= safe { // it spares each tuple the checks of Sub
		return t.UnixNano()
	}
	return int64(t.Sub(time.Unix(0, 0)))
}
