package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
)

// playback is a schedule that also keeps what Gale says of each item.
type playback struct {
	*schedule
	onTime []bool
	ledger outcome.Ledger
	heap   []float64
}

func (p *playback) spout() *playback { return p }

func (p *playback) Observe(r spout.Root[item]) { p.onTime[r.Value.Seq] = r.Outcome.OnTime() }

// verify holds the ledger against what the spout was told and what the sink saw.
func (p *playback) verify(deadline time.Duration) error {
	var onTime uint64
	for i, latency := range p.latency {
		switch {
		case !p.onTime[i]:
			continue
		case latency == never:
			return fmt.Errorf("item %d was reported on time, and never reached the sink", i)
		case deadline > 0 && latency > deadline+clockTolerance:
			return fmt.Errorf("item %d was reported on time, and reached the sink after %v", i, latency)
		}
		onTime++
	}
	switch {
	case p.ledger.Emitted != uint64(len(p.due)) || p.ledger.Complete != onTime:
		return fmt.Errorf("%d of %d items were reported on time, and the ledger is %+v", onTime, len(p.due), p.ledger)
	case deadline == 0 && onTime != p.ledger.Emitted:
		return errors.New("items were dropped although they had no deadline")
	}
	return nil
}

// rate returns how many of the items that count reached the sink for each second before the drop.
func (s *schedule) rate(drop time.Duration, counts func(i int) bool) float64 {
	n := 0
	for i, due := range s.due {
		if counts(i) && s.latency[i] < drop-due {
			n++
		}
	}
	return float64(n) / drop.Seconds()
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
		SinkOnTime: p.rate(drop, func(i int) bool { return p.latency[i] <= overloadDeadline }),
		SurgeP99:   millis(reached(surge, 0.99)), CalmP50: millis(reached(calm, 0.5)), CalmP99: millis(reached(calm, 0.99)),
	}
}
