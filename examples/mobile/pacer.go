package main

import (
	"context"
	"time"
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
	start time.Time
	taken float64
}

// wait returns how many of n rows are due, once one is or ctx has ended.
func (p *pacer) wait(ctx context.Context, n int) int {
	if p.start.IsZero() {
		p.start = time.Now()
	}
	if early := time.Until(p.arrival()); early > 0 {
		select {
		case <-time.After(max(early, minNap)):
		case <-ctx.Done():
			return 0
		}
	}
	due := 1 + max(0, time.Since(p.start).Seconds()*p.rate-p.taken)
	return int(min(due, float64(n)))
}

// take returns the time of the next row, and moves on.
func (p *pacer) take() time.Time {
	arrival := p.arrival()
	p.taken++
	return arrival
}

func (p *pacer) arrival() time.Time {
	return p.start.Add(time.Duration(p.taken * float64(time.Second) / p.rate))
}
