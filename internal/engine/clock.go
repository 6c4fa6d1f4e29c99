package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// clock is a worker's view of the topology's clock: its host's monotonic clock plus an offset that
// it learns from the deadline bolt. The wall clock plays no part.
type clock struct {
	host   func() time.Time // nil for the real one
	origin time.Time
	offset atomic.Int64
	set    atomic.Bool // the offset has been learned

	mu       sync.Mutex
	estimate deadline.Clock
}

func (c *clock) hostTime() time.Time {
	if c.host != nil {
		return c.host()
	}
	return time.Now()
}

// local reads the host's monotonic clock.
func (c *clock) local() time.Duration {
	if c.host != nil {
		return c.host().Sub(c.origin)
	}
	return time.Since(c.origin) // half the cost of time.Now
}

func (c *clock) now() deadline.Instant { return deadline.Instant(int64(c.local()) + c.offset.Load()) }

// read returns one moment on both the host's clock and the topology's.
func (c *clock) read() (time.Time, deadline.Instant) {
	t := c.hostTime()
	return t, deadline.Instant(int64(t.Sub(c.origin)) + c.offset.Load())
}

// correct learns from a round trip that began at asked, and found the topology's clock at now.
func (c *clock) correct(asked time.Duration, now deadline.Instant) {
	answered := c.local()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.estimate.Observe(asked, answered, now)
	c.offset.Store(int64(c.estimate.Offset()))
}
