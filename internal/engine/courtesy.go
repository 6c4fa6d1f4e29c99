package engine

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

// courtesy decides whether a spout that has woken its worker yields its thread.
//
// One that always has more does not: with no thread to spare, it would take turns with the bolts, and no batch
// would form. Nor does one that shares its threads with busy goroutines, which keep each for 10 ms at a time.
type courtesy struct {
	left       int
	last, rest deadline.Instant // when the spout last went on, and until when it does not yield
}

// yields reports whether the spout is to yield, once it has woken the worker. resume must follow either way.
func (c *courtesy) yields(now deadline.Instant) bool {
	if now.Sub(c.last) >= lull {
		c.left = yieldsToLull
	}
	if c.left == 0 || now < c.rest {
		return false
	}
	c.left--
	return true
}

// resume notes that the spout goes on. Any yield began at from.
func (c *courtesy) resume(from, now deadline.Instant) {
	if took := now.Sub(from); took >= slowYield {
		c.rest = now.Add(min(restFactor*took, longestRest))
	}
	c.last = now
}
