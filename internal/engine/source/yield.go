package source

import (
	"time"

	"github.com/gale-stream/gale/deadline"
)

const (
	// A spout whose tuples are a lull apart has waited for its input, and may then yield a few times.
	lull         = 10 * time.Microsecond
	yieldsToLull = 8
	// A yield that takes slowYield is followed by none for restFactor times as long, but longestRest at most.
	slowYield   = 2 * time.Millisecond
	restFactor  = 10
	longestRest = time.Second
)

// yielder decides whether a spout that has woken its worker yields its thread.
//
// A spout that always has more does not: with no thread to spare, it would take turns with the bolts, and no batch
// would form. Nor does a spout whose threads are also used by busy goroutines, which keep each for 10 ms at a time.
type yielder struct {
	left       int
	last, rest deadline.Instant // when the spout last went on, and until when it does not yield
}

// yields reports whether the spout is to yield, once it has woken the worker. resume must follow either way.
func (y *yielder) yields(now deadline.Instant) bool {
	if now.Sub(y.last) >= lull {
		y.left = yieldsToLull
	}
	if y.left == 0 || now < y.rest {
		return false
	}
	y.left--
	return true
}

// resume records that the spout goes on. Any yield began at from.
func (y *yielder) resume(from, now deadline.Instant) {
	if took := now.Sub(from); took >= slowYield {
		y.rest = now.Add(min(restFactor*took, longestRest))
	}
	y.last = now
}
