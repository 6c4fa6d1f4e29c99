package deadline

import (
	"math"
	"time"
)

// driftDivisor bounds how fast two monotonic clocks part: by 1 in 2000, the most that NTP slews.
const driftDivisor = 2000

// Clock estimates the topology's clock from a worker's monotonic one, by Cristian's method: the
// deadline bolt read its clock at some time between a request and its answer. The zero Clock is
// ready to use.
type Clock struct {
	offset time.Duration
	bound  time.Duration // of the error of offset, at the time taken
	taken  time.Duration
	set    bool
}

// Observe records one exchange with the deadline bolt. asked and answered are the local times of the request and
// the answer, and now is [ReverseTTuple.Now]. The exchange replaces the current estimate if its error is no
// larger, or if it shows that the estimate is wrong, as after a host has been suspended.
func (c *Clock) Observe(asked, answered time.Duration, now Instant) {
	trip := answered - asked
	if answered < asked || trip < 0 {
		return
	}
	fresh := Clock{
		offset: time.Duration(now) - (asked + trip/2),
		bound:  trip - trip/2 + trip/driftDivisor,
		taken:  answered,
		set:    true,
	}
	held := c.Error(answered)
	if fresh.bound <= held || (fresh.offset-c.offset).Abs()-fresh.bound > held {
		*c = fresh
	}
}

// Offset returns what to add to a local time to get the topology's time.
func (c *Clock) Offset() time.Duration { return c.offset }

// Error returns how far off [Clock.Offset] can be at the given local time. Before the first exchange, it returns
// the longest Duration.
func (c *Clock) Error(local time.Duration) time.Duration {
	if !c.set {
		return math.MaxInt64
	}
	return c.bound + (local-c.taken).Abs()/driftDivisor
}
