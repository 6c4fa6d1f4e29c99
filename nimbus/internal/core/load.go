package core

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// spoutLoads returns, by component, what each spout was offered between two sets of reports. Each worker must
// have reported since the start.
func spoutLoads(t *state.Topology, start, reports []*control.Report) []advisor.Load {
	loads := make([]advisor.Load, len(t.Spec.Components))
	for w, now := range reports {
		then := start[w]
		for i := range min(len(loads), len(then.Stats.Components), len(now.Stats.Components)) {
			c, figures := &t.Spec.Components[i], &now.Stats.Components[i]
			if c.Kind == spec.Spout && figures.Awaits == "" && !slices.Contains(t.PausedApplications, c.Application) {
				own := spoutLoad(c.Source, &then.Stats.Components[i], figures, (now.Load.At - then.Load.At).Seconds())
				loads[i] = total([]advisor.Load{loads[i], own})
			}
		}
		for i := range loads {
			loads[i].Span = max(loads[i].Span, now.Load.At-then.Load.At)
		}
	}
	return loads
}

// spoutLoad returns what a spout's tasks in one worker were offered between two readings.
func spoutLoad(source spec.Source, then, now *stats.Component, seconds float64) advisor.Load {
	const leastAllowed = 0.01
	rate := func(of func(*stats.Component) uint64) float64 {
		return (float64(of(now)) - float64(of(then))) / seconds
	}
	backlog := func(c *stats.Component) uint64 {
		if source.Live { // whose queue counts as emitted
			return c.Lag
		}
		return c.Lag + c.Queue
	}
	emitted := rate(func(c *stats.Component) uint64 { return c.Roots.Ledger.Emitted })
	load := advisor.Load{
		Offered: max(emitted+rate(backlog), 0),
		Finished: rate(func(c *stats.Component) uint64 {
			l := &c.Roots.Ledger
			return l.Complete + l.Partial + l.Late + l.Failed
		}),
		Missed: rate(func(c *stats.Component) uint64 {
			l := &c.Roots.Ledger
			return l.Shed + l.Expired + l.Late + l.Rejected
		}),
		Allowed: rate(func(c *stats.Component) uint64 { return c.Roots.Ledger.Settled() }) * max(1-source.Guarantee, leastAllowed),
		Backlog: float64(backlog(now)),
	}
	// A spout that is held back tells its lag only when it may emit again, so the growth is that of another interval.
	told := seconds + (staleness(then) - staleness(now)).Seconds()
	if told > seconds/4 {
		load.Offered *= seconds / told
	}
	if untold := !now.TellsLag || then.Blocked && now.Lag == then.Lag; untold && now.Blocked {
		load.Held = max(emitted, load.Finished)
	}
	return load
}

// staleness returns how out of date a spout's lag is.
func staleness(c *stats.Component) time.Duration {
	if c.Lag == 0 && !c.Blocked { // it is waiting for records
		return 0
	}
	return c.LagAge
}

// outdated reports whether a spout has not told its lag for the greater part of the time between two sets of reports.
func outdated(start, reports []*control.Report) bool {
	for w, now := range reports {
		then := start[w]
		for i := range min(len(then.Stats.Components), len(now.Stats.Components)) {
			if 2*staleness(&now.Stats.Components[i]) > now.Load.At-then.Load.At {
				return true
			}
		}
	}
	return false
}

// total returns the load of several spouts together. Each must meet its own guarantee, so while one does not,
// what the others may miss does not count.
func total(loads []advisor.Load) (sum advisor.Load) {
	breached := slices.ContainsFunc(loads, advisor.Load.Breached)
	for _, l := range loads {
		sum.Span, sum.Offered, sum.Finished = max(sum.Span, l.Span), sum.Offered+l.Offered, sum.Finished+l.Finished
		sum.Backlog, sum.Held = sum.Backlog+l.Backlog, sum.Held+l.Held
		if l.Breached() == breached {
			sum.Missed, sum.Allowed = sum.Missed+l.Missed, sum.Allowed+l.Allowed
		}
	}
	return sum
}

// weights returns, by component, how much greater its part of the tuples would be if each spout's demand were met.
func weights(s *spec.Spec, loads []advisor.Load) []float64 {
	all, weights := total(loads), slices.Repeat([]float64{1}, len(loads))
	for i, spouts := range s.Spouts() {
		var own []advisor.Load
		for _, spout := range spouts {
			own = append(own, loads[spout])
		}
		if l := total(own); l.Finished > 0 && all.Demand() > 0 {
			weights[i] = l.Demand() / all.Demand() * all.Finished / l.Finished
		}
	}
	return weights
}
