package spout

import (
	"context"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
)

// Pacer holds a spout to a schedule, to replay a recording or to generate load. The schedule does not
// slip when the topology falls behind, so the time that a tuple waited counts against its deadline.
// The zero Pacer is ready to use.
type Pacer struct {
	// Start is when the schedule begins. If it is zero, the first Wait sets it.
	Start time.Time
	// MinSleep is the shortest sleep. At a high rate it lets one wake-up serve many tuples.
	MinSleep time.Duration
}

// Wait sleeps until due has passed since Start, and returns that instant for [Timing.Arrival].
// ok is false if ctx has ended.
func (p *Pacer) Wait(ctx context.Context, due time.Duration) (arrival time.Time, ok bool) {
	if p.Start.IsZero() {
		p.Start = time.Now()
	}
	arrival = p.Start.Add(due)
	early := time.Until(arrival)
	if early > 0 {
		early = max(early, p.MinSleep)
	}
	return arrival, wait.For(ctx, early)
}
