package main

import (
	"context"
	"time"

	"github.com/gale-stream/gale/spout"
)

const (
	// minRate keeps the time between two rows well within a Duration.
	minRate = 0.001
	// minNap is the shortest wait. A shorter timer would fire no sooner, and cost more.
	minNap = time.Millisecond
)

// pacer gives rows the times at which a steady source would send them. The schedule does not slip
// when the topology falls behind, so that time counts against the rows' deadlines.
type pacer struct {
	rate  float64 // in rows a second
	clock spout.Pacer
	taken float64
	// latest is the time of the row that was taken last.
	latest time.Time
}

// wait returns how many of n rows are due, once one is or ctx has ended.
func (p *pacer) wait(ctx context.Context, n int) int {
	p.clock.MinSleep = minNap
	if _, ok := p.clock.Wait(ctx, p.next()); !ok {
		return 0
	}
	due := 1 + max(0, time.Since(p.clock.Start).Seconds()*p.rate-p.taken)
	return int(min(due, float64(n)))
}

// take returns the time of the next row, and moves on.
func (p *pacer) take() time.Time {
	p.latest = p.clock.Start.Add(p.next())
	p.taken++
	return p.latest
}

// next returns when the next row is due.
func (p *pacer) next() time.Duration { return time.Duration(p.taken * float64(time.Second) / p.rate) }
