package deadline

import (
	"math"
	"time"
)

// Lease holds all that a pair needs to work out the budget of any tuple. The zero Lease gives a
// call all the time that remains.
type Lease struct {
	// Length is a high quantile of the time of one call.
	Length time.Duration
	// Delay is the time from the start of the call to the end of the root, by such lengths.
	Delay time.Duration
	// Usual is the budget under the tightest deadline upstream, when every bolt before this one
	// uses up its own. A stall does not shrink it. It is 0 if there is no deadline upstream.
	Usual time.Duration
	// Floor is the least time from the start of the call to the end of the root. It counts only
	// the quickest recent measurements of what cannot stop early, and is 0 in doubt, so a tuple
	// that has less time left can be given up.
	Floor time.Duration
	// Known says that Length rests on a hint or on measurements. For a node that is not a bolt,
	// it says so of some bolt downstream.
	Known bool

	// Reserve is the part of Delay that comes after the call and cannot shrink: transit, and
	// bolts that have been seen not to look at their budget.
	Reserve time.Duration
	// Left is the time that a root has left at the call that gets Usual.
	Left time.Duration
	// Static is the budget under the [Static] rule. It is 0 under [Forking], and also with no
	// deadline upstream to divide: a deadline that a single tuple brings is then split by length.
	Static time.Duration
	// Fit gives the length of a call from the size of its input.
	Fit Fit
}

// maxSpare bounds the budget of a late call that has no usual one. Without a bound, a bolt that
// uses whatever it gets would lengthen itself for ever.
const maxSpare = time.Second

// Budget returns the time that a call may take when its root has the given time remaining. Size is
// that of the call's input, or 0 if unknown. The budget is never negative, and for a hard deadline
// never more than what remains.
//
// When a deadline that is not hard can no longer be met, hurrying would only spoil the result. The
// call then gets its usual budget, or its length if it has none.
func (l *Lease) Budget(remaining time.Duration, size float64, hard bool) time.Duration {
	remaining = max(remaining, 0)
	if l.Static > 0 {
		if hard {
			return min(l.Static, remaining)
		}
		return l.Static
	}
	length := l.Length
	if size > 0 && l.Fit.PerUnit > 0 {
		length = l.Fit.length(size)
	}
	switch {
	case hard || remaining-length >= l.Delay-l.Length:
		return l.share(remaining, length)
	case l.Usual <= 0:
		return min(length, maxSpare)
	case length > l.Length:
		return max(l.Usual, l.share(l.Left, length))
	}
	return l.Usual
}

// share returns the part of remaining that a call of the given length gets under [Forking].
func (l *Lease) share(remaining, length time.Duration) time.Duration {
	budget := remaining
	if after := l.Delay - l.Length; after > 0 {
		budget = duration(float64(remaining) * float64(length) / (float64(length) + float64(after)))
	}
	return max(0, min(budget, remaining-l.Reserve))
}

// A change of a time is material if it exceeds both grain and this share of it.
const (
	tolerance = 1.0 / 16
	grain     = time.Microsecond
)

// serves reports whether a pair that holds l has no need of fresh.
func (l *Lease) serves(fresh *Lease) bool {
	return l.Known == fresh.Known &&
		near(l.Length, fresh.Length) && near(l.Delay, fresh.Delay) &&
		near(l.Usual, fresh.Usual) && near(l.Reserve, fresh.Reserve) &&
		// A floor that is too high costs tuples, so there is no tolerance on that side.
		near(l.Floor, fresh.Floor) && l.Floor-fresh.Floor <= grain &&
		math.Abs(l.Fit.PerUnit-fresh.Fit.PerUnit) <= tolerance*l.Fit.PerUnit &&
		(l.Fit.Base-fresh.Fit.Base).Abs() <= margin(l.Length)
}

func near(held, fresh time.Duration) bool { return (held - fresh).Abs() <= margin(held) }

func margin(d time.Duration) time.Duration { return max(grain, duration(tolerance*float64(d))) }

// duration rounds a number of nanoseconds that is not negative. Too large a one becomes the
// longest Duration.
func duration(ns float64) time.Duration {
	if ns < math.MaxInt64 {
		return time.Duration(ns + 0.5)
	}
	return math.MaxInt64
}
