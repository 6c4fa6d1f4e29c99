package timing

import (
	"time"

	"github.com/gale-stream/gale/deadline"
)

// WatchLag is the most by which a [Watch] is behind its clock. It is longer than watchCycles at 1 GHz.
const (
	WatchLag    = 5 * time.Microsecond
	watchCycles = 4096
)

// Watch is a [Clock] for a loop that asks the time for each tuple. A reading of the clock costs more than a quick call, and
// keeps the processor from overlapping one call with the next. So a Watch looks at the processor's cycle counter, and repeats
// its last reading while that has hardly moved. The counter also runs while a thread is preempted or its process is frozen.
type Watch struct {
	clock *Clock
	// within is 0 if the counter says nothing of the clock.
	within, cycles uint64
	now            deadline.Instant
}

// Watch returns a watch for one goroutine at a time.
func (c *Clock) Watch() Watch {
	w := Watch{clock: c}
	if fake := c.host != nil || c.origin == c.origin.Round(0); countsCycles && !fake { //nolint:staticcheck // Only a real clock's times have a monotonic part.
		w.within = watchCycles
	}
	return w
}

// Now returns a time of the topology's clock that is at most [WatchLag] ago.
func (w *Watch) Now() deadline.Instant { return w.at(cycles()) }

func (w *Watch) at(cycles uint64) deadline.Instant {
	if cycles-w.cycles >= w.within {
		w.cycles, w.now = cycles, w.clock.Now()
	}
	return w.now
}
