package timing

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

const (
	// maxLearntWait bounds a wait that the user has not bounded.
	maxLearntWait = 50 * time.Millisecond
	// A tuple gives one part in spareParts of its spare time to a wait. The rest is for calls that take longer than
	// they usually do, and for later waits. lateTimer is not spare: an idle process wakes up to that much late.
	spareParts = 4
	lateTimer  = 2 * time.Millisecond
	// Arrivals have stopped once there has been none for quietGaps times the usual gap.
	quietGaps = 8
)

// Batcher decides how long one task's micro-batch waits for more tuples. It is pure.
type Batcher struct {
	bound time.Duration // 0 if it follows length
	// length and gap are recent means of a call's time, and of the time between arrivals. Each is 0 until known.
	length, gap time.Duration
	// sent is when the latest arrival was sent, and heard when it came.
	sent, heard deadline.Instant
	// leaveBy is how long the most urgent tuple of the batch can wait.
	leaveBy deadline.Instant
}

// NewBatcher returns a batcher whose tuples wait for at most bound. If that is 0, they wait for at most as long as
// a call takes, which is expected to be length.
func NewBatcher(bound, length time.Duration) Batcher {
	return Batcher{bound: bound, length: length, sent: deadline.Never, leaveBy: deadline.Never}
}

// Add records that a tuple joins the batch. Its wait counts from when it was sent, so one that has stood in a
// queue does not wait again. Tuples that were sent together are one arrival.
func (b *Batcher) Add(terms *wire.Terms, lease *deadline.Lease, sent, now deadline.Instant) {
	switch {
	case b.sent == deadline.Never:
		b.sent = sent
	case sent > b.sent: // a long pause counts as a short one, or the next burst would be over before it showed
		b.gap, b.sent = recentMean(b.gap, min(sent.Sub(b.sent), 2*cmp.Or(b.bound, maxLearntWait))), sent
	}
	sent = min(sent, now) // the sender's clock may be ahead
	wait := cmp.Or(b.bound, min(b.length, maxLearntWait))
	switch timed := terms.Deadline != deadline.Never; {
	case terms.Priority > 0, timed && !lease.Known:
		wait = 0
	case timed:
		wait = min(wait, (closing(terms).Sub(sent)-lease.Delay-lateTimer)/spareParts)
	}
	b.heard, b.leaveBy = now, min(b.leaveBy, sent.Add(wait))
}

// Due returns when a batch that is not full leaves. That is at once, unless another arrival is expected in time.
func (b *Batcher) Due() deadline.Instant {
	if b.gap == 0 || b.heard.Add(b.gap) > b.leaveBy {
		return min(b.heard, b.leaveBy)
	}
	return min(b.leaveBy, b.heard.Add(quietGaps*b.gap))
}

// Begin starts on an empty batch.
func (b *Batcher) Begin() { b.leaveBy = deadline.Never }

// Called records how long a call has taken.
func (b *Batcher) Called(length time.Duration) { b.length = recentMean(b.length, length) }

func recentMean(mean, sample time.Duration) time.Duration {
	if mean == 0 {
		return sample
	}
	return mean + (sample-mean)/8
}
