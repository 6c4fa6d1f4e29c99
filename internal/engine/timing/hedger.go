package timing

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/queue"
)

const (
	// hedgeQuantile is the share of calls that return before the learnt delay.
	hedgeQuantile = 0.95
	// The delay is learnt from the latest keptCalls calls, once enoughCalls have answered.
	keptCalls, enoughCalls = 1000, 40
	// At most maxSaved hedges can be saved up. With fewer than ampleSaved, a learnt delay grows.
	maxSaved, ampleSaved = 16, 8
	// The back end as a whole has slowed if slowCalls of the latest recentCalls have passed the delay. Calls
	// that ended over a second ago say nothing of that.
	recentCalls, slowCalls, recentTime = 16, 6, time.Second
)

// Hedger decides when one task's calls are sent again. It is told of first calls only, and is pure.
//
// Each call earns a share of a hedge, and a hedge is made only once it has been earned. A delay at the 95th
// percentile would spend all of a 5% share, mostly on calls that are about to return, and leave nothing for a truly
// slow call. So a learnt delay grows as the savings run low.
type Hedger struct {
	share float64
	fixed time.Duration // 0 if the delay is learnt
	saved float64

	// calls holds the latest calls in the order of their starts, so that quick calls, which are the first to
	// return, do not count for more than slow ones. dropped counts the calls before those.
	calls   queue.FIFO[callTime]
	dropped uint64
	running int

	// median and tail are 0 until they have been learnt. stale counts the answers since.
	median, tail time.Duration
	stale        int
	sorted       []callTime // scratch
}

// callTime is how long a call took. Unless it answered, that is only a lower bound on how long an answer takes.
type callTime struct {
	start, end deadline.Instant // end is Never while it runs
	answered   bool
}

func (c callTime) length(now deadline.Instant) time.Duration { return min(c.end, now).Sub(c.start) }

// NewHedger returns a hedger that adds at most a share of the calls, after a fixed delay unless that is 0.
func NewHedger(share float64, fixed time.Duration) Hedger { return Hedger{share: share, fixed: fixed} }

// Begin records the start of a call, and returns its number, which is never 0.
func (h *Hedger) Begin(now deadline.Instant) (number uint64) {
	h.saved = min(h.saved+h.share, maxSaved)
	h.running++
	h.calls.Push(callTime{start: now, end: deadline.Never})
	if surplus := h.calls.Len() - keptCalls - 4*h.running; surplus > 0 {
		h.calls.Drop(surplus)
		h.dropped += uint64(surplus)
	}
	return h.dropped + uint64(h.calls.Len())
}

// End records the end of a call. It has not answered if it failed, or was cut short.
func (h *Hedger) End(number uint64, now deadline.Instant, answered bool) {
	h.running--
	if number > h.dropped {
		c := &h.calls.All()[number-h.dropped-1]
		c.end, c.answered = now, answered
	}
	if !answered {
		return
	}
	h.stale++
	if h.stale >= max(enoughCalls, h.calls.Len()/16) {
		h.learn(now)
	}
}

// learn estimates the quantiles by Kaplan and Meier's method, in which a call that was cut short, or still runs,
// counts as longer than it has run. If too few calls have answered to show a quantile, the longest time stands in.
func (h *Hedger) learn(now deadline.Instant) {
	h.sorted = append(h.sorted[:0], h.calls.All()...)
	slices.SortFunc(h.sorted, func(a, b callTime) int { return cmp.Compare(a.length(now), b.length(now)) })
	longer := 1.0 // the share of calls that take longer than c
	for i, c := range h.sorted {
		if longer > 0.5 {
			h.median = c.length(now)
		}
		if longer > 1-hedgeQuantile {
			h.tail = c.length(now) + 1
		}
		if c.answered {
			longer *= 1 - 1/float64(len(h.sorted)-i)
		}
	}
	h.stale = 0
}

// Due returns when a call that began at start is to be hedged. Never holds until the next Begin or End.
func (h *Hedger) Due(start, now deadline.Instant) deadline.Instant {
	delay := cmp.Or(h.fixed, h.tail)
	if delay == 0 || h.saved < 1 {
		return deadline.Never
	}
	due := start.Add(delay)
	if h.fixed == 0 && h.saved < ampleSaved {
		due = start.Add(time.Duration(float64(delay) * ampleSaved / h.saved))
	}
	if due <= now && h.slowed(delay, now) {
		return deadline.Never
	}
	return due
}

// slowed judges by the latest calls that are old enough to have passed the delay.
func (h *Hedger) slowed(delay time.Duration, now deadline.Instant) bool {
	calls, slow := h.calls.All(), 0
	old := sort.Search(len(calls), func(i int) bool { return now.Sub(calls[i].start) < delay })
	for _, c := range calls[max(0, old-recentCalls):old] {
		if c.length(now) >= delay && c.end >= now.Add(-recentTime) {
			slow++
		}
	}
	return slow >= slowCalls
}

// Worthwhile reports whether a hedge can be expected to finish in the time that its root has left.
func (h *Hedger) Worthwhile(left time.Duration, lease *deadline.Lease) bool {
	return left > max(h.median, lease.Floor)
}

// PerCall returns how many hedges one call may get. If 3% of calls are slow, so are both of two for about one tuple
// in a thousand. So a hedge that passes the learnt delay is hedged in turn. A fixed delay does not show that it is slow.
func (h *Hedger) PerCall() int {
	if h.fixed > 0 {
		return 1
	}
	return 2
}

// Spend records a hedge that was due.
func (h *Hedger) Spend() { h.saved-- }
