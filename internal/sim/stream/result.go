package stream

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// Result is what a run came to, after its warm-up. Scripts rely on its JSON.
type Result struct {
	Duration float64 `json:"duration_s"`
	Workers  int     `json:"workers"`
	// Slots is that of all workers together.
	Slots int `json:"slots"`
	// Offered is the rate at which tuples arrived, and Throughput that at which roots were finished.
	Offered    float64 `json:"offered_per_s"`
	Throughput float64 `json:"throughput_per_s"`
	Roots
	// Unread counts the tuples that were still waiting at their source in the end. They are in no
	// ledger, but OnTime counts them as misses.
	Unread     uint64     `json:"unread"`
	Bottleneck Bottleneck `json:"bottleneck"`
	// Classes has an item for each class of each spout.
	Classes    []ClassResult     `json:"classes"`
	Components []ComponentResult `json:"components"`
	// Warnings name the deadlines that cannot be met, and the workers that were never replaced.
	Warnings []string `json:"warnings,omitempty"`
	Events   uint64   `json:"events"`
	Timeline []Point  `json:"timeline"`
}

// Roots sums up how some roots ended.
type Roots struct {
	OnTime   float64        `json:"on_time_share"`
	Level    float64        `json:"level"`
	Outcomes outcome.Ledger `json:"outcomes"`
	// Latency is as the engine reports it: of all roots, with those that expired or were shed
	// counted as no less than their deadline. Finished leaves out the roots that were not.
	MeanLatency float64     `json:"mean_latency_ms"`
	Latency     Percentiles `json:"latency_ms"`
	Finished    Percentiles `json:"finished_latency_ms"`
}

// Percentiles are in milliseconds.
type Percentiles struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

func percentilesOf(h stats.Histogram) Percentiles {
	ms := func(q float64) float64 { return float64(h.Quantile(q)) / float64(time.Millisecond) }
	return Percentiles{ms(0.5), ms(0.9), ms(0.99), ms(0.999), ms(1)}
}

// Bottleneck is what was busiest: the tasks of a component, or the slots on a supervisor.
type Bottleneck struct {
	Component   string  `json:"component,omitempty"`
	Supervisor  string  `json:"supervisor,omitempty"`
	Utilisation float64 `json:"utilisation"`
}

// ClassResult holds the figures of one class. Its name is empty if the spout lists none.
type ClassResult struct {
	Spout string `json:"spout"`
	Name  string `json:"name"`
	Roots
}

// ComponentResult holds the figures of one component.
type ComponentResult struct {
	Name  string `json:"name"`
	Tasks int    `json:"tasks"`
	Calls uint64 `json:"calls"`
	// Utilisation is the mean of its tasks, and Busiest the highest.
	Utilisation float64 `json:"utilisation"`
	Busiest     float64 `json:"busiest_task"`
	// Wait is the mean time of a tuple in its queue, or for a spout before admission.
	Wait   float64        `json:"wait_ms"`
	Misses outcome.Ledger `json:"misses"`
}

// Point is one part of a run, the warm-up included.
type Point struct {
	At      float64 `json:"at_s"`
	Offered float64 `json:"offered_per_s"`
	OnTime  float64 `json:"on_time_per_s"`
	// The latencies are of the roots that arrived in it.
	P50 float64 `json:"p50_ms"`
	P99 float64 `json:"p99_ms"`
}

func (r *run) result() *Result {
	span := r.end.Sub(r.start).Seconds()
	out := &Result{
		Duration: span, Workers: r.Workers, Slots: r.Workers * r.Slots, Events: r.events,
		Offered: float64(r.offered) / span, Throughput: float64(r.finished) / span, Unread: r.unread,
	}
	var all []*class
	for _, st := range r.stages {
		for _, c := range st.classes {
			all, out.Classes = append(all, c), append(out.Classes, ClassResult{Spout: st.Name, Name: c.Name, Roots: sum(0, c)})
		}
		c := st.result(span)
		out.Components = append(out.Components, c)
		busy := c.Busiest
		if !slices.ContainsFunc(st.Inputs, func(in Input) bool { return in.Grouping != "" && in.Grouping != spec.Shuffle }) {
			busy = c.Utilisation // a shuffle moves load off the busiest task once that has a queue
		}
		out.Bottleneck.consider(Bottleneck{Component: st.Name, Utilisation: busy})
	}
	out.Roots = sum(r.unread, all...)
	for _, w := range r.deadlineBolt.Warnings() {
		out.Warnings = append(out.Warnings, w.String())
	}
	for _, w := range r.workers {
		var busy float64
		for _, t := range w.tasks {
			busy += t.busy.Seconds()
		}
		out.Bottleneck.consider(Bottleneck{Supervisor: w.host.Name, Utilisation: busy / span / float64(r.Slots)})
		if w.dead {
			out.Warnings = append(out.Warnings, "no supervisor had room for the worker that was on "+w.host.Name)
		}
	}
	for i := range r.timeline {
		m, length := &r.timeline[i], time.Duration(r.end).Seconds()/moments
		latency := percentilesOf(m.latency.Histogram())
		out.Timeline = append(out.Timeline, Point{
			At: (float64(i) + 0.5) * length, Offered: float64(m.offered) / length, OnTime: float64(m.onTime) / length,
			P50: latency.P50, P99: latency.P99,
		})
	}
	return out
}

func (b *Bottleneck) consider(other Bottleneck) {
	if other.Utilisation > b.Utilisation {
		*b = other
	}
}

func sum(unread uint64, classes ...*class) (out Roots) {
	var levels perfguard.Tally
	var latency, finished stats.Histogram
	var seconds float64
	for _, c := range classes {
		out.Outcomes, levels, seconds = out.Outcomes.Plus(c.ledger), levels.Plus(c.levels), seconds+c.seconds
		latency, finished = latency.Plus(c.latency.Histogram()), finished.Plus(c.finished.Histogram())
	}
	out.Level, out.Latency, out.Finished = levels.Level(), percentilesOf(latency), percentilesOf(finished)
	out.MeanLatency = 1000 * seconds / float64(max(out.Outcomes.Emitted, 1))
	out.OnTime = float64(out.Outcomes.Complete+out.Outcomes.Partial) / float64(max(out.Outcomes.Emitted+unread, 1))
	return out
}

func (st *stage) result(span float64) ComponentResult {
	c := ComponentResult{Name: st.Name, Tasks: len(st.tasks), Calls: st.calls, Wait: 1000 * st.waited / float64(max(st.calls, 1)), Misses: st.misses}
	for _, t := range st.tasks {
		busy := max(t.busy.Seconds(), t.waiting.Seconds()/float64(max(st.Waits, 1))) / span
		c.Utilisation, c.Busiest = c.Utilisation+busy/float64(len(st.tasks)), max(c.Busiest, busy)
	}
	return c
}
