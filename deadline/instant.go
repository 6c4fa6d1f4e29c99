package deadline

import (
	"math"
	"time"
)

// Instant is a reading of the topology's clock: nanoseconds since the deadline bolt started.
// It has no relation to any host's wall clock.
type Instant int64

// Never is the deadline of a tuple that has none.
const Never Instant = math.MaxInt64

// Add returns the instant d after i. It returns [Never] if i is Never, or if the sum would overflow.
func (i Instant) Add(d time.Duration) Instant {
	if i == Never || (d > 0 && i > Never-Instant(d)) {
		return Never
	}
	return i + Instant(d)
}

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }
