package core

import (
	"cmp"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/rates"
)

// A stretch of measuring begins after warmUp ticks, and lasts from shortestStretch ticks to
// longestStretch, until it has calls enough.
const (
	warmUp          = 2
	shortestStretch = 8
	longestStretch  = 40
)

// gauge measures one set of workers, stretch after stretch. A new leader starts its own.
type gauge struct {
	workers []control.WorkerID
	// start holds their reports as of the tick since.
	start []*control.Report
	since uint64
	// stretches counts those that have ended.
	stretches int
	// usage is that of the latest stretch, or of one that is taking long.
	usage  advisor.Usage
	review review
}

// review is how far [Next] has come with one gauge's measurements.
type review struct {
	// fresh is the latest stretch, until it has been learned from.
	fresh *rates.Stretch
	// thin is set when a stretch has too few calls or roots, until the gaps in the profile have been filled.
	thin bool
	// doubted is a sample in which rates have shifted, and doubts how many in a row were so.
	doubted *rates.Profile
	doubts  int
	// due is set when the placement is to be looked at.
	due bool
	// weighed is set once a move has been considered for the crash that brought these workers together.
	weighed bool
}

// measure lets a tick pass for the gauges of the topologies that run in full.
func (v *View) measure(s *State) {
	gauges := map[control.ID]*gauge{}
	for id, t := range s.Topologies {
		if t.Stage != Running || t.Paused || !v.reached(t, control.Opened) {
			continue
		}
		var workers []control.WorkerID
		var reports []*control.Report
		for i := range t.Workers {
			workers, reports = append(workers, t.worker(i)), append(reports, v.report(t.worker(i)))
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

func (g *gauge) read(t *Topology, reports []*control.Report, tick uint64) {
	switch age := tick - g.since; {
	case g.start == nil && age < warmUp, g.start != nil && age < shortestStretch:
		return
	case g.start != nil:
		stretch, usage := between(t, g.start, reports)
		if stretch == nil {
			return
		}
		sound := stretch.Sound()
		if g.usage, g.review.thin = usage, age%shortestStretch == 0 && !sound || stretch.Roots == 0 && sound; age < longestStretch && !sound {
			return
		}
		g.review.fresh, g.stretches = stretch, g.stretches+1
	}
	g.start, g.since = reports, tick
}

// lifetime returns what t's workers have done since they were launched, or nil. All must have reported.
func (v *View) lifetime(t *Topology) *rates.Stretch {
	var launch, reports []*control.Report
	for i := range t.Workers {
		r := v.report(t.worker(i))
		launch, reports = append(launch, &control.Report{
			Load: stats.Load{Tasks: make([]stats.Task, len(r.Load.Tasks))}, Stats: stats.Snapshot{Edges: make([]uint64, len(r.Stats.Edges))},
		}), append(reports, r)
	}
	stretch, _ := between(t, launch, reports)
	return stretch
}

// between returns what the workers have done since the start, or nil if one has not reported since.
func between(t *Topology, start, reports []*control.Report) (*rates.Stretch, advisor.Usage) {
	s := &rates.Stretch{Spec: new(t.Spec), Tasks: make([]rates.Work, len(t.Placement)), Edges: make([]uint64, len(t.Spec.Edges()))}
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
				work := rates.Work{Calls: rise(before.Calls, task.Calls), Failed: rise(before.Failed, task.Failed), Busy: rise(before.Busy, task.Busy)}
				s.Tasks[task.ID] = work
				usage.Tasks[task.ID] = advisor.TaskUsage{PerSecond: float64(work.Calls) / span.Seconds(), Busy: work.Busy.Seconds() / span.Seconds()}
			}
		}
		for e := range min(len(s.Edges), len(now.Stats.Edges), len(then.Stats.Edges)) {
			s.Edges[e] += rise(then.Stats.Edges[e], now.Stats.Edges[e])
		}
		shed := rise(then.Stats.Ledger.Shed, now.Stats.Ledger.Shed)
		admitted := rise(shed, rise(then.Stats.Ledger.Emitted, now.Stats.Ledger.Emitted))
		s.Roots += admitted
		usage.Admitted, usage.Shed = usage.Admitted+float64(admitted)/span.Seconds(), usage.Shed+float64(shed)/span.Seconds()
	}
	return s, usage
}

func rise[N ~uint64 | ~int64](from, to N) N { return max(from, to) - from }

// hotKeys sums the workers' samples, and returns the commonest keys of each component. A key could
// derive from any spout's tuples, so it is hidden unless all of them show theirs.
func hotKeys(t *Topology, reports []*control.Report) (keys []advisor.Key) {
	const leastTuples, leastShare = 100, 0.02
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
	hidden := slices.ContainsFunc(t.Spec.Components, func(c spec.Component) bool { return c.Kind == spec.Spout && !c.Source.Shown })
	for key, weight := range weights {
		if hidden {
			key.Text = advisor.Hidden
		}
		if key.Share = min(weight/totals[key.Component], 1); totals[key.Component] >= leastTuples && key.Share >= leastShare {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b advisor.Key) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Component, b.Component), cmp.Compare(a.Text, b.Text))
	})
	return keys
}
