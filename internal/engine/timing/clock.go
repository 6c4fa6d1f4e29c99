// Package timing gives a worker the topology's clock, and its tasks their budgets: leased, or asked
// for tuple by tuple. In one worker it also runs the deadline bolt, which is the source of both.
package timing

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// Clock is a worker's view of the topology's clock: its host's monotonic clock plus an offset that
// it learns from the deadline bolt. The wall clock plays no part. It is safe for concurrent use.
type Clock struct {
	host   func() time.Time // nil for the real one
	origin time.Time
	offset atomic.Int64
	set    atomic.Bool

	mu       sync.Mutex
	estimate deadline.Clock
}

// NewClock returns a clock that stands at 0. If host is not nil, it replaces time.Now.
func NewClock(host func() time.Time) *Clock {
	c := &Clock{host: host}
	c.origin = c.HostTime()
	return c
}

// HostTime reads the host's wall clock.
func (c *Clock) HostTime() time.Time {
	if c.host != nil {
		return c.host()
	}
	return time.Now()
}

// Local reads the host's monotonic clock.
func (c *Clock) Local() time.Duration {
	if c.host != nil {
		return c.host().Sub(c.origin)
	}
	return time.Since(c.origin) // half the cost of time.Now
}

// LocalOf returns the reading of [Clock.Local] at a time of the host's.
func (c *Clock) LocalOf(t time.Time) time.Duration { return t.Sub(c.origin) }

// LocalAt returns the reading of [Clock.Local] at a recent time of the topology's.
func (c *Clock) LocalAt(t deadline.Instant) time.Duration {
	return time.Duration(int64(t) - c.offset.Load())
}

// Now reads the topology's clock.
func (c *Clock) Now() deadline.Instant { return deadline.Instant(int64(c.Local()) + c.offset.Load()) }

// Read returns one moment on both the host's clock and the topology's.
func (c *Clock) Read() (time.Time, deadline.Instant) {
	t := c.HostTime()
	return t, deadline.Instant(int64(t.Sub(c.origin)) + c.offset.Load())
}

// HostAt returns the host's time at a recent time of the topology's.
func (c *Clock) HostAt(t deadline.Instant) time.Time {
	wall, now := c.Read()
	return wall.Add(t.Sub(now))
}

// Correct learns from a round trip that began at the local time asked, and found the topology's clock at now.
func (c *Clock) Correct(asked time.Duration, now deadline.Instant) {
	answered := c.Local()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.estimate.Observe(asked, answered, now)
	c.offset.Store(int64(c.estimate.Offset()))
}

// Synchronised reports whether the offset has been learned.
func (c *Clock) Synchronised() bool { return c.set.Load() }
