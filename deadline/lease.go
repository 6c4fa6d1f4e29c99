package deadline

import (
	"math"
	"time"
)

// Lease holds all that a worker needs to compute the budget of any call of one bolt. The zero Lease gives a call
// all the time that remains.
type Lease struct {
	// Length is a high quantile of the time of one call.
	Length time.Duration
	// Delay is the time from the start of the call to the end of the root, if each bolt takes its Length.
	Delay time.Duration
	// Usual is the call's budget under the tightest deadline upstream, if every earlier bolt uses up its own
	// budget. A stall does not shrink it. It is 0 if there is no deadline upstream.
	Usual time.Duration
	// Floor is the least time from the start of the call to the end of the root, so a tuple that has less time
	// left can be given up. It counts only the quickest recent measurements of steps that cannot stop early, and
	// is 0 when there are too few.
	Floor time.Duration
	// Known is set if Length comes from a hint or from measurements, and is not a guess. For a node that is not
	// a bolt, it is set if that holds for some bolt downstream.
	Known bool

	// Reserve is the part of Delay that comes after the call and cannot shrink: transit, and
	// bolts that have been seen not to look at their budget.
	Reserve time.Duration
	// Left is the time that a root has left when the call starts, on the same assumptions as Usual.
	Left time.Duration
	// Static is the budget under the [Static] rule. It is 0 under [Forking]. It is also 0 if no spout upstream
	// has a deadline, and a tuple's own deadline is then split as under Forking.
	Static time.Duration
	// Fit gives the length of a call from the size of its input.
	Fit Fit
}

// maxSpare bounds the budget of a late call that has no usual one. Without a bound, a bolt that
// uses whatever it gets would lengthen itself for ever.
const maxSpare = time.Second

// Budget returns the time that a call may take when its root has the given time remaining. size is the size of
// the call's input, or 0 if unknown. hard says that the root is dropped at its deadline, as for a live source.
// The budget is never negative, and for a hard deadline never more than what remains.
//
// When a soft deadline can no longer be met, hurrying would only spoil the result. The call then gets its usual
// budget. If it has no usual budget, it gets its length, up to a second.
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
		return l.portion(remaining, length)
	case l.Usual <= 0:
		return min(length, maxSpare)
	case length > l.Length:
		return max(l.Usual, l.portion(l.Left, length))
	}
	return l.Usual
}

// portion returns the part of remaining that a call of the given length gets under [Forking].
func (l *Lease) portion(remaining, length time.Duration) time.Duration {
	budget := remaining
	if after := l.Delay - l.Length; after > 0 {
		budget = duration(float64(remaining) * float64(length) / (float64(length) + float64(after)))
	}
	return max(0, min(budget, remaining-l.Reserve))
}

// A change of a time is material if it exceeds both grain and the fraction tolerance of that time.
const (
	tolerance = 1.0 / 16
	grain     = time.Microsecond
)

// serves reports whether l is close enough to fresh that workers need not be sent fresh.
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

// duration rounds a number of nanoseconds that is not negative. A number that would overflow becomes the longest
// Duration.
func duration(ns float64) time.Duration {
	if ns < math.MaxInt64 {
		return time.Duration(ns + 0.5)
	}
	return math.MaxInt64
}
