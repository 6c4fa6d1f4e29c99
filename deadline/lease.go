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
	// Usual is the call's budget under the tightest [Source.Deadline] upstream, if no level is required and every
	// earlier bolt uses up its own budget. A stall does not shrink it. It is 0 if there is no deadline upstream.
	Usual time.Duration
	// Floor is the least time from the start of the call to the end of the root, so a tuple that has less time
	// left can be given up. It counts only the quickest recent measurements, and is 0 when there are too few.
	// A bolt that can stop early counts with the time that it needs to reach the guarantee.
	Floor time.Duration
	// Known is set if Length comes from a hint or from measurements, and is not a guess. For a node that is not
	// a bolt, it is set if that holds for some bolt downstream.
	Known bool

	// Reserve is the part of Delay that comes after the call and cannot shrink: transit, and
	// bolts that have been seen not to look at their budget.
	Reserve time.Duration
	// Left is the time that a root has left when the call starts, on the same assumptions as Usual.
	Left time.Duration
	// UsualPart and LeftPart are Usual and Left as fractions of the deadline, for [Lease.Under].
	UsualPart, LeftPart float64
	// Under the [Static] rule, Bolts is the number that divides a deadline, and Static is the budget for a
	// [Source.Deadline], if there is one upstream. Both are 0 under [Forking].
	Bolts  int
	Static time.Duration
	// Fit gives the length of a call from the size of its input.
	Fit Fit

	// Rest is the least time from the end of the call to the end of the root, if no later bolt stops early. Like
	// Floor, it counts only the quickest recent measurements, and it discounts them where they are few.
	Rest time.Duration
	// Longest is the longest of the last thousand or more samples in which the bolt looked at its budget.
	// Seasoned is set once there have been a hundred.
	Longest  time.Duration
	Seasoned bool
	// FallsBack is set if the bolt has stopped at its budget, and has never reported a level under 1. Stopping then
	// costs no level, so [Call.Required] does not raise its budget under a hard deadline. Anytime is set if it did
	// so on most of its first calls, which is enough evidence for a soft deadline too.
	FallsBack, Anytime bool
	// LaterLoss is the fraction of the level that later nodes may lose whatever time they have.
	LaterLoss float64
}

// Under returns the lease for a root that had the given time when its clock started. Its Usual, Left and Static
// follow from that limit, and no later call of Under changes them. A limit of 0 stands for [Source.Deadline].
func (l *Lease) Under(limit time.Duration) Lease {
	own := *l
	if limit <= 0 {
		return own
	}
	if l.LeftPart > 0 {
		own.Usual, own.Left = duration(l.UsualPart*float64(limit)), duration(l.LeftPart*float64(limit))
	}
	if l.Bolts > 0 {
		own.Static = max(1, limit/time.Duration(l.Bolts))
		own.Usual = own.Static
	}
	own.UsualPart, own.LeftPart, own.Bolts = 0, 0, 0
	return own
}

// A change of a time is material if it exceeds both grain and the fraction tolerance of that time.
const (
	tolerance = 1.0 / 16
	grain     = time.Microsecond
)

// serves reports whether l is close enough to fresh that workers need not be sent fresh.
func (l *Lease) serves(fresh *Lease) bool {
	return l.Known == fresh.Known && l.Seasoned == fresh.Seasoned && l.FallsBack == fresh.FallsBack && l.Anytime == fresh.Anytime &&
		l.LaterLoss >= fresh.LaterLoss && l.LaterLoss-fresh.LaterLoss <= tolerance &&
		near(l.Length, fresh.Length) && near(l.Delay, fresh.Delay) &&
		near(l.Usual, fresh.Usual) && near(l.Reserve, fresh.Reserve) &&
		near(l.Longest, fresh.Longest) && math.Abs(l.UsualPart-fresh.UsualPart) <= tolerance*l.UsualPart &&
		bounds(l.Floor, fresh.Floor) && bounds(l.Rest, fresh.Rest) &&
		math.Abs(l.Fit.PerUnit-fresh.Fit.PerUnit) <= tolerance*l.Fit.PerUnit &&
		(l.Fit.Base-fresh.Fit.Base).Abs() <= margin(l.Length)
}

func near(held, fresh time.Duration) bool { return (held - fresh).Abs() <= margin(held) }

// bounds is near for a lower bound. One that is too high costs tuples, so there is no tolerance on that side.
func bounds(held, fresh time.Duration) bool { return near(held, fresh) && held-fresh <= grain }

func margin(d time.Duration) time.Duration { return max(grain, duration(tolerance*float64(d))) }

// duration rounds a number of nanoseconds that is not negative. A number that would overflow becomes the longest
// Duration.
func duration(ns float64) time.Duration {
	if ns < math.MaxInt64 {
		return time.Duration(ns + 0.5)
	}
	return math.MaxInt64
}
