package gale

import (
	"errors"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/capture"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// SpoutReport holds the figures of one spout's roots, as [Report] does for all roots. A busy spout can
// hide the misses of a quiet one in the totals, but not here.
type SpoutReport struct {
	Name      string         `json:"name"`
	Level     float64        `json:"level"`
	Outcomes  outcome.Ledger `json:"outcomes"`
	Uncounted bool           `json:"uncounted,omitempty"`
	Latency   Percentiles    `json:"latency_ms"`
}

func spoutReports(s *spec.Spec, figures *stats.Snapshot) (all []SpoutReport) {
	for _, spout := range view.Spouts(s, figures) {
		all = append(all, SpoutReport{
			Name: spout.Name, Level: spout.Level, Outcomes: spout.Outcomes, Uncounted: spout.Uncounted, Latency: percentilesOf(spout.Latency),
		})
	}
	return all
}

// Spout returns the figures of the named spout's roots, or nil if there is no such spout.
func (r *Report) Spout(name string) *SpoutReport {
	if i := slices.IndexFunc(r.Spouts, func(s SpoutReport) bool { return s.Name == name }); i >= 0 {
		return &r.Spouts[i]
	}
	return nil
}

// ApplicationReport holds the figures of one application of a pool, as [Report] does for the whole pool.
type ApplicationReport struct {
	Name     string         `json:"name"`
	Level    float64        `json:"level"`
	Outcomes outcome.Ledger `json:"outcomes"`
	Latency  Percentiles    `json:"latency_ms"`
	// Failure is the error that stopped its spouts, while the other applications ran on.
	Failure string `json:"failure,omitempty"`
}

func applicationReports(status *control.Status) (all []ApplicationReport) {
	for i, a := range view.Applications(status) {
		all = append(all, ApplicationReport{
			Name: a.Name, Level: a.Level, Outcomes: a.Outcomes, Latency: percentilesOf(status.Stats.Application(i).Latency), Failure: a.Failure,
		})
	}
	return all
}

// PlacementReport says where a topology runs, and what nimbus has measured of it.
type PlacementReport struct {
	// Supervisors names, for each component, the supervisors that run its tasks.
	Supervisors map[string][]string `json:"supervisors"`
	// Rates holds, by component and class, the calls that one slot makes in a second.
	Rates map[string]map[string]float64 `json:"rates"`
	// Moves counts the times that nimbus has moved the topology. Settled is false during a move, and while
	// nimbus tries out classes.
	Moves   int  `json:"moves"`
	Settled bool `json:"settled"`
}

func newPlacementReport(status *control.Status) PlacementReport {
	r := PlacementReport{
		Supervisors: map[string][]string{}, Rates: map[string]map[string]float64{},
		Moves: status.Placement.Moves, Settled: status.Placement.Settled,
	}
	for _, w := range status.Workers {
		for _, component := range w.Components {
			r.Supervisors[component] = append(r.Supervisors[component], w.Supervisor)
		}
	}
	for _, rate := range status.Placement.Rates {
		if r.Rates[rate.Component] == nil {
			r.Rates[rate.Component] = map[string]float64{}
		}
		r.Rates[rate.Component][rate.Class] = rate.PerSecond
	}
	return r
}

// QueueingReport describes a run as an M/M/1 queue whose server is its bottleneck, beside what was measured.
type QueueingReport struct {
	// Arrival is the rate at which roots were emitted, and Service the rate at which they would be served
	// if the bottleneck were never idle.
	Arrival float64 `json:"arrival_per_s"`
	Service float64 `json:"service_per_s"`
	// Bottleneck is the component whose tasks were busiest. It is empty if the slots were busier.
	Bottleneck  string  `json:"bottleneck,omitempty"`
	Utilisation float64 `json:"utilisation"`
	Stable      bool    `json:"stable"`

	// InSystem, Response and BusyPeriod are the model's means. They are 0 unless it is stable.
	InSystem   float64       `json:"in_system,omitempty"`
	Response   time.Duration `json:"response_ns,omitempty"`
	BusyPeriod time.Duration `json:"busy_period_ns,omitempty"`
	// Chance is the probability that a root which waits in no queue is complete by its deadline, given
	// the measured distributions of the calls. It is nil if no spout has a deadline.
	Chance *float64 `json:"deadline_chance,omitempty"`

	// MeasuredResponse is the mean latency, and MeasuredInSystem follows from it by Little's law.
	MeasuredInSystem float64       `json:"measured_in_system"`
	MeasuredResponse time.Duration `json:"measured_response_ns"`
	MeasuredOnTime   float64       `json:"measured_on_time"`
	// Misfit says why the model does not describe the run, if it does not.
	Misfit string `json:"misfit,omitempty"`
}

// Scenario returns a YAML file for the command gale simulate, with the run's topology and its
// measured rates and costs. It fails if no root has ended.
func (r *Report) Scenario() ([]byte, error) {
	if r.observed == nil {
		return nil, errors.New("no root has ended, or the report was read from JSON, so there is nothing to capture")
	}
	return capture.Scenario(r.observed)
}
