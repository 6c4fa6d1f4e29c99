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
	// expected is how long a root is taken to need once it is admitted, and unqueued how long if it meets no queue.
	expected, unqueued time.Duration
	// rate is how many roots ended in a nanosecond over about the latest deadline, and endedAt is when the last did.
	rate    float64
	endedAt deadline.Instant
	// standing is for how long tuples have had to wait for the window, up to two deadlines.
	standing time.Duration
	pooled   bool
	// near is set if the queues were only a little too long when they last were.
	near bool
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
	w.endedAt = now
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
	w.unqueued = working * 5 / 4
	w.expected = w.unqueued + 2*queued
	roots := float64(w.roots)
	if w.pooled {
		allowance, w.expected = max(allowance, time.Duration(pooledAllowance*float64(w.deadline-working))), w.expected-queued
	} else {
		// A round may be short of roots by chance, and a window that was fitted to that would shed what the topology
		// can take. A pool's allowance leaves no time for such a margin.
		roots += 2 * math.Sqrt(roots)
	}
	rate, target := roots/float64(max(elapsed, 1)), float64(working+allowance)
	w.rate += (float64(w.roots)/float64(max(elapsed, 1)) - w.rate) * min(float64(elapsed)/float64(w.deadline), 1)

	before := w.size
	switch size := float64(w.size); {
	case queued > allowance && stale:
		w.size = int(max(size/4, min(rate*target, size), 1))
	case queued > allowance:
		w.size, w.shrunk = int(max(size/4, min(rate*target, size*target/float64(inside)), 1)), now
	case w.limited:
		w.size = min(int(min(2*size, size*target/float64(max(inside, 1))+1)), w.most())
	}
	w.damp(before, queued, allowance)
	w.stand(min(elapsed, w.deadline/2))
	w.began, w.roots, w.inside, w.queued, w.stretch, w.limited = now, 0, 0, 0, 0, false
}

// damp takes back most of an overloaded window's step from a size. A step shows its effect a round or two later, so whole
// ones would swing the window between starving the executors and making roots expire. Queues that are about to do the
// latter do call for whole steps, down and then up again.
func (w *window) damp(from int, queued, allowance time.Duration) {
	if queued > allowance {
		w.near = queued < allowance*5/2
	}
	if w.near && w.overloaded() && !w.pooled {
		w.size = min(w.size+(from-w.size)*3/4, w.most())
	}
}

// stand adds a round to the time for which the backlog has stood. An overload outlasts a round in which the spout was
// held up, and so sent too little.
func (w *window) stand(round time.Duration) {
	switch {
	case w.limited:
		w.standing = min(w.standing+round, 2*w.deadline)
	case w.standing-round > w.deadline:
		w.standing -= round
	default:
		w.standing = 0
	}
}

func (w *window) overloaded() bool { return w.standing > w.deadline }

// Idle records that no root is in flight. Once that has lasted, the queues that the latest roots met are gone. Without
// this, a source whose records are all too old for those queues would never have another root to correct the estimate.
func (w *window) Idle(now deadline.Instant) {
	if now.Sub(w.endedAt) >= w.deadline/4 {
		w.expected, w.standing = w.unqueued, 0
	}
}

// Patience is [prospect.Patience] as things stand.
func (w *window) Patience(within time.Duration) time.Duration { return w.prospect().Patience(within) }

func (w *window) prospect() prospect {
	switch {
	case w.standing == 0:
		return prospect{w.expected, roomy}
	case w.overloaded():
		return prospect{w.expected, overloaded}
	}
	return prospect{w.expected, crowded}
}

// prospect is what awaits a live tuple: how long it will take once it is admitted, and how many others want to be.
type prospect struct {
	expected time.Duration
	load     load
}

type load uint8

const (
	roomy      load = iota
	crowded         // tuples have to wait for the window
	overloaded      // they have had to for longer than a deadline
)

// Patience returns how long a live tuple that has within from arrival to deadline may wait to be
// admitted. A fresh tuple always qualifies, however bad the estimate.
func (p prospect) Patience(within time.Duration) time.Duration {
	spare := within - p.expected
	switch p.load {
	case roomy:
		// Roots may take all their time because they have it, as in a gather. While the window has room, that is no
		// reason to shed a tuple that was held up for a moment.
		return max(spare, within/2)
	case crowded:
		return max(spare, within/10)
	default:
		// A burst may use all the spare time. Once the backlog stands, some tuples will be shed whatever
		// is done, and those that are admitted had better not be the ones that are nearly out of time.
		return max(spare/4, within/10)
	}
}
