package core

import (
	"cmp"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// Measuring begins after warmUp ticks. An interval then lasts from minInterval to maxInterval ticks, until
// it has enough calls.
const (
	warmUp      = 2
	minInterval = 8
	maxInterval = 40
)

// gauge measures one set of workers, interval after interval. A new leader starts its own gauges.
type gauge struct {
	workers []control.WorkerID
	// start holds their reports as of the tick since, in which the present interval began.
	start []*control.Report
	since uint64
	// intervals counts the intervals that have ended.
	intervals int
	// usage describes the latest interval, or the present one if that is taking long.
	usage  advisor.Usage
	review review
}

// measure lets a tick pass for the gauge of each topology whose workers are all open and running.
func (v *View) measure(s *state.Cluster) {
	gauges := map[control.ID]*gauge{}
	for id, t := range s.Topologies {
		if t.Stage != state.Running || t.Paused || !v.allReached(t, control.Opened) {
			continue
		}
		var workers []control.WorkerID
		var reports []*control.Report
		for i := range t.Workers {
			workers, reports = append(workers, t.WorkerID(i)), append(reports, v.report(t.WorkerID(i)))
		}
		g := v.gauges[id]
		if g == nil || !slices.Equal(g.workers, workers) {
			g = &gauge{workers: workers, since: v.ticks}
		}
		g.read(t, reports, v.ticks)
		gauges[id] = g
	}
	v.gauges = gauges
}

func (g *gauge) read(t *state.Topology, reports []*control.Report, tick uint64) {
	switch age := tick - g.since; {
	case g.start == nil && age < warmUp, g.start != nil && age < minInterval:
		return
	case g.start != nil:
		interval, usage := between(t, g.start, reports)
		if interval == nil {
			return
		}
		enough := interval.Sufficient()
		g.usage, g.review.sparse = usage, age%minInterval == 0 && !enough || interval.Roots == 0 && enough
		if age < maxInterval && !enough {
			return
		}
		g.review.unread, g.intervals = interval, g.intervals+1
	}
	g.start, g.since = reports, tick
}

// sinceLaunch returns what t's workers have done since they were launched, or nil. All must have reported.
func (v *View) sinceLaunch(t *state.Topology) *rates.Interval {
	var launch, reports []*control.Report
	for i := range t.Workers {
		r := v.report(t.WorkerID(i))
		launch, reports = append(launch, &control.Report{
			Load: stats.Load{Tasks: make([]stats.Task, len(r.Load.Tasks))}, Stats: stats.Snapshot{Edges: make([]uint64, len(r.Stats.Edges))},
		}), append(reports, r)
	}
	interval, _ := between(t, launch, reports)
	return interval
}

// between returns what the workers have done since the start, or nil if one has not reported since.
func between(t *state.Topology, start, reports []*control.Report) (*rates.Interval, advisor.Usage) {
	s := &rates.Interval{Spec: new(t.Spec), Tasks: make([]rates.Work, len(t.Placement)), Edges: make([]uint64, len(t.Spec.Edges()))}
	usage := advisor.Usage{Tasks: make([]advisor.TaskUsage, len(t.Placement)), Keys: hotKeys(t, reports)}
	for _, worker := range t.Placement {
		s.Classes = append(s.Classes, t.Workers[worker].Class)
	}
	for i, now := range reports {
		then := start[i]
		span := now.Load.At - then.Load.At
		if span <= 0 {
			return nil, usage
		}
		usage.Span = max(usage.Span, span)
		for k, task := range now.Load.Tasks[:min(len(now.Load.Tasks), len(then.Load.Tasks))] {
			if before := then.Load.Tasks[k]; task.ID >= 0 && task.ID < len(s.Tasks) {
				work := rates.Work{Calls: increase(before.Calls, task.Calls), Failed: increase(before.Failed, task.Failed), Busy: increase(before.Busy, task.Busy)}
				s.Tasks[task.ID] = work
				usage.Tasks[task.ID] = advisor.TaskUsage{PerSecond: float64(work.Calls) / span.Seconds(), Busy: work.Busy.Seconds() / span.Seconds()}
			}
		}
		for e := range min(len(s.Edges), len(now.Stats.Edges), len(then.Stats.Edges)) {
			s.Edges[e] += increase(then.Stats.Edges[e], now.Stats.Edges[e])
		}
		shed := increase(then.Stats.Ledger.Shed, now.Stats.Ledger.Shed)
		admitted := increase(admittedBy(t, then), admittedBy(t, now))
		s.Roots += admitted
		usage.Admitted, usage.Shed = usage.Admitted+float64(admitted)/span.Seconds(), usage.Shed+float64(shed)/span.Seconds()
	}
	usage.Load = total(spoutLoads(t, start, reports))
	return s, usage
}

// admittedBy returns how many roots a worker has admitted. A live spout's roots count as emitted while they wait.
func admittedBy(t *state.Topology, r *control.Report) uint64 {
	refused := r.Stats.Ledger.Shed
	for i := range min(len(t.Spec.Components), len(r.Stats.Components)) {
		if t.Spec.Components[i].Source.Live {
			refused += r.Stats.Components[i].Queue
		}
	}
	return increase(refused, r.Stats.Ledger.Emitted)
}

func increase[N ~uint64 | ~int64](from, to N) N { return max(from, to) - from }

// hotKeys sums the workers' samples, and returns the commonest keys of each component. A key could
// derive from any spout's tuples, so it is hidden unless all of them show theirs.
func hotKeys(t *state.Topology, reports []*control.Report) (keys []advisor.Key) {
	const minTuples, minFraction = 100, 0.02
	totals, weights := map[string]float64{}, map[advisor.Key]float64{}
	for _, r := range reports {
		for _, sample := range r.Load.Keys {
			if sample.Component < 0 || sample.Component >= len(t.Spec.Components) {
				continue
			}
			name := t.Spec.Components[sample.Component].Name
			totals[name] += sample.Total
			for text, weight := range sample.Commonest {
				weights[advisor.Key{Component: name, Text: text}] += weight
			}
		}
	}
	hidden := !t.Spec.ShowsTuples()
	for key, weight := range weights {
		if hidden {
			key.Text = advisor.Hidden
		}
		key.Share = min(weight/totals[key.Component], 1)
		if totals[key.Component] >= minTuples && key.Share >= minFraction {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b advisor.Key) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Component, b.Component), cmp.Compare(a.Text, b.Text))
	})
	return keys
}
