package ingest

import (
	"cmp"
	"math"
	"time"

	"github.com/gale-stream/gale/deadline"
)

const (
	// maxWindow is the most roots that one spout task has in flight, and the most extra weight.
	maxWindow = 1 << 16
	// unhurried stands in for the deadline of a spout that has none.
	unhurried = time.Second
	// longest keeps sums of the most absurd deadlines from overflowing.
	longest = 365 * 24 * time.Hour
)

// window says how many roots one spout task may have in flight.
//
// It is sized by time. Every root reports how long it stood in queues. While that is within an
// allowance the window grows; beyond it, Little's law gives the window at which the queues would
// drain within the allowance again. Time inside calls does not count, so a topology that is merely
// slow is not throttled. It grows no further than the weight of what its roots turn into allows.
type window struct {
	// deadline is what the roots of the latest round had. Where they differ it is the geometric mean, which
	// neither a few patient roots nor a few hopeless ones can move far.
	deadline time.Duration
	size     int
	expected time.Duration
	// standing is for how long tuples have had to wait for the window, without a break.
	standing time.Duration
	pooled   bool
	// shrunk is when the window last shrank for what its own roots had met.
	shrunk deadline.Instant
	// least is the size below which the burden does not take it.
	burden burden
	least  int

	// The current round.
	began          deadline.Instant
	roots          int
	inside, queued time.Duration
	// stretch sums the logarithms of the roots' deadlines, as multiples of the window's.
	stretch float64
	limited bool
}

// newWindow returns the window of a spout whose default deadline is given, or 0 for none. A waiting source
// loses nothing by starting slowly; a live one would shed, so it starts wider.
func newWindow(within time.Duration, live bool, now deadline.Instant) window {
	w := window{deadline: cmp.Or(within, unhurried), size: 4, began: now, shrunk: math.MinInt64}
	if live {
		w.size = 256
	}
	return w
}

// Size returns how many roots may be in flight. It is never 0: the roots that it lets through are
// the probes that correct a bad estimate.
func (w *window) Size() int { return w.size }

// Step returns the room, up to most, that a waiting source lets gather before it admits more. If it filled
// each gap at once, a batch that came back in pieces would go out in pieces, and they would only get smaller.
func (w *window) Step(most int) int { return min(w.size/8, most) }

// Limited records that a tuple had to wait for the window.
func (w *window) Limited() { w.limited = true }

// Burdened records the extra weight of some tuples that its roots have turned into.
func (w *window) Burdened(extra int) {
	w.burden.add(0, extra)
	w.size = min(w.size, w.most())
}

func (w *window) most() int { return max(w.burden.fits(), w.least, 1) }

// Ended records n roots that each spent inside in the topology, queued of it in queues. within is their
// deadline, or 0 for none.
func (w *window) Ended(n int, within, inside, queued time.Duration) {
	within = cmp.Or(min(within, longest), unhurried)
	if within != w.deadline {
		w.stretch += float64(n) * math.Log(float64(within)/float64(w.deadline))
	}
	inside = min(inside, 2*within) // one root that hung says little about the others
	w.roots += n
	w.burden.add(n, 0)
	w.inside += inside * time.Duration(n)
	w.queued += min(queued, inside) * time.Duration(n)
}

// Adjust ends the round, if a window's worth of roots or enough time has gone by.
func (w *window) Adjust(now deadline.Instant) {
	if w.roots == 0 {
		return
	}
	elapsed, within := now.Sub(w.began), w.deadline
	if w.stretch != 0 {
		within = time.Duration(min(max(math.Round(float64(within)*math.Exp(w.stretch/float64(w.roots))), 1), float64(longest)))
	}
	inside, queued := w.inside/time.Duration(w.roots), w.queued/time.Duration(w.roots)
	working := inside - queued
	// Roots that were admitted before the window shrank have met the queues of the old one. To shrink in proportion
	// for each few of them would take it down to 1. So they count only for their rate, over a round of full length.
	// In a pool, queues are of the policy's making as much as the window's, and old roots tell as much as new.
	stale := !w.pooled && now.Add(-inside) < w.shrunk
	if (w.roots < w.size || stale) && elapsed < max(within/4, min(working, within)) {
		return
	}
	w.deadline = within
	allowance := max((w.deadline-working)/4, w.deadline/20)
	w.expected = working*5/4 + 2*queued
	roots := float64(w.roots)
	if w.pooled {
		allowance, w.expected = max(allowance, time.Duration(pooledAllowance*float64(w.deadline-working))), w.expected-queued
	} else {
		// A round may be short of roots by chance, and a window that was fitted to that would shed what the topology
		// can take. A pool's allowance leaves no time for such a margin.
		roots += 2 * math.Sqrt(roots)
	}
	rate, target := roots/float64(max(elapsed, 1)), float64(working+allowance)

	switch size := float64(w.size); {
	case queued > allowance && stale:
		w.size = int(max(size/4, min(rate*target, size), 1))
	case queued > allowance:
		w.size, w.shrunk = int(max(size/4, min(rate*target, size*target/float64(inside)), 1)), now
	case w.limited:
		w.size = min(int(min(2*size, size*target/float64(max(inside, 1))+1)), w.most())
	}
	w.standing += min(elapsed, w.deadline/2)
	if !w.limited {
		w.standing = 0
	}
	w.began, w.roots, w.inside, w.queued, w.stretch, w.limited = now, 0, 0, 0, 0, false
}

// Patience returns how long a live tuple that has within from arrival to deadline may wait to be
// admitted. A fresh tuple always qualifies, however bad the estimate.
func (w *window) Patience(within time.Duration) time.Duration {
	spare := within - w.expected
	// A burst may use all the spare time. Once the backlog stands, some tuples will be shed whatever
	// is done, and those that are admitted had better not be the ones that are nearly out of time.
	if w.standing > w.deadline {
		spare /= 4
	}
	// Roots may take all their time because they have it, as in a gather. While the window has room, that is no
	// reason to shed a tuple that was held up for a moment.
	if w.standing == 0 {
		return max(spare, within/2)
	}
	return max(spare, within/10)
}
