// Package chronicle holds the fault simulation's rules for what a cluster remembers: its counters, its timeline and
// its history. A [Reader] reads them while the faults go on, and compares them with what the simulation has done.
package chronicle

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/metrics"
	"github.com/gale-stream/gale/outcome"
)

// Reader reads the records of one topology as Prometheus, a dashboard and gale events --follow would.
// Its zero value is ready, and it is safe for concurrent use.
type Reader struct {
	mu   sync.Mutex
	acts Acts
	// counters holds the latest value of each series of each run, and points the finished points of each run.
	counters map[string]float64
	points   map[string][]history.Point
	events   []history.Event
	wrong    []string
}

func (r *Reader) violate(format string, args ...any) {
	r.wrong = append(r.wrong, fmt.Sprintf(format, args...))
}

// Note lets f add to what the simulation has done.
func (r *Reader) Note(f func(*Acts)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(&r.acts)
}

// Follow reads until ctx ends.
func (r *Reader) Follow(ctx context.Context, c control.Client, name string) {
	for i := 0; wait.For(ctx, 1500*time.Millisecond); i++ {
		if s, err := c.Find(ctx, control.Query{Name: name, Totals: true}); err == nil {
			r.Scraped(&s)
		}
		if i%4 != 0 {
			continue
		}
		if h, err := c.History(ctx, control.Query{Name: name}); err == nil {
			r.Charted(h)
		}
		var after uint64
		if n := len(r.events); n > 0 { // which only this goroutine changes
			after = r.events[n-1].Seq
		}
		events, _ := c.Events(ctx, history.Filter{After: after}) // it fails only with ctx
		r.mu.Lock()
		r.events = append(r.events, events...)
		r.mu.Unlock()
	}
}

// Scraped checks that no counter or histogram in the metrics of a status is lower than in an earlier one of its run.
func (r *Reader) Scraped(s *control.Status) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector(func(set *metrics.Set) { set.Cluster(&control.Cluster{Topologies: []control.Status{*s}}, time.Now()) }))
	families, err := registry.Gather()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.violate("the metrics cannot be gathered: %v", err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			series := string(s.ID) + " " + family.GetName()
			for _, l := range m.GetLabel() {
				series += " " + l.GetValue()
			}
			r.counted(series, m.GetCounter().GetValue()+m.GetHistogram().GetSampleSum())
			r.counted(series+" count", float64(m.GetHistogram().GetSampleCount()))
			for _, b := range m.GetHistogram().GetBucket() {
				r.counted(fmt.Sprint(series, " ", b.GetUpperBound()), float64(b.GetCumulativeCount()))
			}
		}
	}
}

func (r *Reader) counted(series string, value float64) {
	if r.counters == nil {
		r.counters = map[string]float64{}
	}
	if value < r.counters[series] {
		r.violate("the counter %s has fallen from %v to %v", series, r.counters[series], value)
	}
	r.counters[series] = value
}

// Charted checks that a history is in order and within its bound, and still has each point that an earlier one had.
func (r *Reader) Charted(h history.History) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.points == nil {
		r.points = map[string][]history.Point{}
	}
	for _, run := range h.Runs {
		busy := slices.DeleteFunc(slices.Clone(run.Points), func(p history.Point) bool { return p.Idle() })
		if len(busy) > history.MaxPoints+1 || !slices.IsSortedFunc(run.Points, func(a, b history.Point) int { return a.At.Compare(b.At) }) {
			r.violate("the history of version %d is too long, or out of order", run.Version)
		}
		for _, old := range r.points[run.ID] {
			if !slices.ContainsFunc(busy, func(p history.Point) bool { return reflect.DeepEqual(p, old) }) && h.Now.Sub(old.At) < history.Horizon {
				r.violate("the history of version %d has lost or changed its point at %v", run.Version, old.At)
			}
		}
		r.points[run.ID] = busy[:max(0, len(busy)-1)] // the last may still grow
	}
}

// Check returns the rules that were broken. The topology must have ended.
func (r *Reader) Check(ctx context.Context, c control.Client, name string) []string {
	wait.For(ctx, time.Second) // for the last point
	cluster, listErr := c.List(ctx)
	events, eventsErr := c.Events(ctx, history.Filter{})
	h, historyErr := c.History(ctx, control.Query{Name: name})
	current, statusErr := c.Find(ctx, control.Query{Name: name, Totals: true})
	if err := errors.Join(listErr, eventsErr, historyErr, statusErr); err != nil {
		return []string{"the records cannot be read: " + err.Error()}
	}
	r.Charted(h)
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.wrong, CheckTimeline(events, r.events, &r.acts, &cluster), checkSums(h, cluster.Topologies, &current))
}

// checkSums checks that the points of each run, and the totals of the last, add up to its ledger. They may exceed it
// only if work was undone.
func checkSums(h history.History, runs []control.Status, last *control.Status) (wrong []string) {
	check := func(what string, s *control.Status, sum outcome.Ledger) {
		ledger := s.Stats.Ledger
		short := sum.Emitted < ledger.Emitted
		for o := outcome.Complete; o <= outcome.Lost; o++ {
			short = short || sum.Count(o) < ledger.Count(o)
		}
		if short || s.Restarts == 0 && !s.Cut && sum != ledger {
			wrong = append(wrong, fmt.Sprintf("the %s of version %d add up to %+v, and its ledger is %+v", what, s.Version, sum, ledger))
		}
	}
	check("counters", last, last.Totals.Roots.Ledger)
	for i := range runs {
		var sum outcome.Ledger
		for _, run := range h.Runs {
			for j := 0; run.ID == string(runs[i].ID) && j < len(run.Points); j++ {
				sum = sum.Plus(run.Points[j].Ledger)
			}
		}
		if !runs[i].Started.IsZero() {
			check("points", &runs[i], sum)
		}
	}
	return wrong
}
