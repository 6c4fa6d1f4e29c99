package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/outcome"
)

// playback is a schedule, with what Gale has said of its items.
type playback struct {
	*schedule
	ledger outcome.Ledger
	heap   []float64
}

func (p *playback) spout() *playback { return p }

// verify holds the ledger against what the sink saw.
func (p *playback) verify(deadline time.Duration) error {
	switch {
	case p.ledger.Emitted != uint64(len(p.due)):
		return fmt.Errorf("%d items were sent, and the ledger is %+v", len(p.due), p.ledger)
	case deadline == 0 && (p.ledger.Complete != p.ledger.Emitted || slices.Contains(p.latency, never)):
		return errors.New("items were dropped although they had no deadline")
	}
	if seen := p.within(deadline+clockTolerance, never); deadline > 0 && uint64(seen) < p.ledger.Complete {
		return fmt.Errorf("%d items were reported on time, and only %d reached the sink in time", p.ledger.Complete, seen)
	}
	return nil
}

// within returns how many items reached the sink with at most a latency, before a time.
func (s *schedule) within(latency, before time.Duration) (n int) {
	for i, took := range s.latency {
		if took <= latency && s.due[i]+took < before {
			n++
		}
	}
	return n
}

// onTime returns how many roots ended on time for each second before the drop. It leaves out as many as the sink saw
// in time, in the whole run, and the ledger does not count as on time.
func (p *playback) onTime(drop time.Duration) float64 {
	denied := max(p.within(overloadDeadline, never)-int(p.ledger.Complete), 0)
	return float64(max(p.within(overloadDeadline, drop)-denied, 0)) / drop.Seconds()
}

// firstOnTime returns the seconds until an item first reached the sink in time, or nil if none did.
func (s *schedule) firstOnTime() *float64 {
	i := slices.IndexFunc(s.latency, func(took time.Duration) bool { return took <= overloadDeadline })
	if i < 0 {
		return nil
	}
	return new((s.due[i] + s.latency[i]).Seconds())
}

// between returns the latencies of the items that were due from one time until another.
func (s *schedule) between(from, until time.Duration) []time.Duration {
	first, _ := slices.BinarySearch(s.due, from)
	end, _ := slices.BinarySearch(s.due, until)
	return s.latency[first:end]
}

// reached returns a quantile of the latencies of the items that reached the sink, or 0 if none did.
func reached(latencies []time.Duration, share float64) time.Duration {
	latencies = slices.DeleteFunc(slices.Clone(latencies), func(d time.Duration) bool { return d == never })
	if len(latencies) == 0 {
		return 0
	}
	return quantile(latencies, share)
}

// recovery returns the seconds from the drop until latency is steadily normal, or nil if it never is.
func (s *schedule) recovery(drop, normalMedian time.Duration) *float64 {
	since := drop
	for at := drop; at <= s.due[len(s.due)-1]; at += stretch {
		l := s.between(at, at+stretch)
		if len(l) > 0 && (quantile(l, 0.99) > overloadDeadline || quantile(l, 0.5) > 2*normalMedian+time.Millisecond) {
			since = at + stretch
		} else if at+stretch-since >= steadyStretches*stretch {
			return new((since - drop).Seconds())
		}
	}
	return nil
}

func (p *playback) figures(drop time.Duration) surgeRun {
	surge, calm := p.between(0, drop), p.between(drop, never)
	return surgeRun{
		Outcomes: p.ledger, Heap: p.heap,
		SinkOnTime: float64(p.within(overloadDeadline, drop)) / drop.Seconds(),
		SurgeP99:   millis(reached(surge, 0.99)), CalmP50: millis(reached(calm, 0.5)), CalmP99: millis(reached(calm, 0.99)),
	}
}
