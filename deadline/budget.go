package deadline

import (
	"math"
	"time"
)

// Call describes the call that a budget is for.
type Call struct {
	// Remaining is the time from the start of the call to its root's deadline. It is negative for a late root.
	Remaining time.Duration
	// Limit is the time that the root had when its clock started. Zero stands for [Source.Deadline].
	Limit time.Duration
	// HandOver is the part of Remaining that is left out of the shares, for passing results on.
	HandOver time.Duration
	// Hard says that the root is dropped at its deadline, as for a live source.
	Hard bool
	// Optional says that the root need not wait for the call, as in a branch of a gather. The call is then
	// never given time past the deadline to reach its level.
	Optional bool
	// Size is the size of the call's input, or 0 if unknown.
	Size float64
	// Required is the least level that the call must reach. Leave it 0 for a call that knows how far it has got,
	// and does not stop short of that level.
	Required float64
}

const (
	// maxSpare is how long a call under a soft deadline may take when nothing says how long it should. Without
	// a bound, a bolt that uses whatever it gets would never return.
	maxSpare = time.Second
	// A call under a soft deadline may take headroom times as long as any before it, or wideHeadroom times if
	// there have been too few to go by, or if any stop would be a rejection.
	headroom, wideHeadroom = 1.25, 10
)

// Budget is [Lease.BudgetFor] for a call of which no level is required, and whose root has its spout's deadline.
func (l *Lease) Budget(remaining time.Duration, size float64, hard bool) time.Duration {
	return l.BudgetFor(Call{Remaining: remaining, Size: size, Hard: hard})
}

// BudgetFor returns the time that a call may take. The budget is never negative, and for a hard deadline never
// more than what remains.
//
// Under [Forking] it is the call's share of the remaining time, or more if stopping there could cost a root that
// would otherwise meet its guarantee. When a soft deadline can no longer be met, hurrying would only spoil the
// result, so the share is what it would have been on time.
func (l *Lease) BudgetFor(c Call) time.Duration {
	c.Remaining = max(c.Remaining, 0)
	if l.Static > 0 || (l.Bolts > 0 && c.Limit > 0) {
		static := l.Under(c.Limit).Static
		if c.Hard {
			return min(static, c.shared())
		}
		return static
	}
	length := l.Length
	if c.Size > 0 && l.Fit.PerUnit > 0 {
		length = l.Fit.length(c.Size)
	}
	return max(l.share(&c, length), l.least(&c, length))
}

// Needed returns the level at which a call may stop, so that later nodes have the slack that they are known to use.
func (l *Lease) Needed(required float64) float64 {
	if required <= 0 || l.LaterLoss <= 0 {
		return required
	}
	const rounding = 1e-12
	return min(1, required/(1-l.LaterLoss)+rounding)
}

// shared returns the time that the bolts have between them.
func (c *Call) shared() time.Duration { return max(0, c.Remaining-c.HandOver) }

// share returns the budget of a call of the given length, of which no level is required.
func (l *Lease) share(c *Call, length time.Duration) time.Duration {
	if c.Hard || c.shared()-length >= l.Delay-l.Length {
		return l.portion(c.shared(), length)
	}
	own := l.Under(c.Limit)
	switch {
	case own.Usual <= 0:
		return min(length, maxSpare)
	case length > l.Length:
		return max(own.Usual, l.portion(own.Left, length))
	}
	return own.Usual
}

// portion returns the part of remaining that a call of the given length gets under [Forking].
func (l *Lease) portion(remaining, length time.Duration) time.Duration {
	budget := remaining
	if after := l.Delay - l.Length; after > 0 {
		budget = duration(float64(remaining) * float64(length) / (float64(length) + float64(after)))
	}
	return max(0, min(budget, remaining-l.Reserve))
}

// least returns the shortest budget that does no harm: the time in which the longest call whose root could be
// saved by running to the end reaches the required level.
//
// Under a hard deadline that call takes Remaining - Rest. A shorter one thus passes, and leaves the later bolts
// at least the time that they would have had. They may have no level left to give up, but then their own least
// budget is all the time that they can use. So a root that is on time with no budgets is on time with them,
// however lengths are distributed. A soft deadline saves every root, so there the longest call is an estimate.
func (l *Lease) least(c *Call, length time.Duration) time.Duration {
	if !(c.Required > 0) || l.Anytime || (c.Hard && l.FallsBack) {
		return 0
	}
	needed, longest := l.Needed(c.Required), max(0, c.Remaining-l.Rest)
	seen := float64(max(l.Longest, plausible(length, l.Longest)))
	switch {
	case c.Hard || c.Optional:
	case needed >= 1 || !l.Seasoned:
		longest = max(longest, duration(wideHeadroom*seen), maxSpare)
	default:
		longest = max(longest, duration(headroom*seen))
	}
	return min(longest, duration(math.Ceil(needed*float64(longest))))
}
