package gale

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gale-stream/gale/internal/sim/stream"
)

// QueueingReport describes a run as an M/M/1 queue whose server is its bottleneck, beside what was measured.
type QueueingReport struct {
	// Arrival is the rate at which roots were emitted, and Service that at which they would be served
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
	// Chance is that of a root being whole by its deadline if it waits in no queue, by the measured
	// distributions of the calls. It is nil if no spout has a deadline.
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
	return stream.Capture(r.observed)
}

// capture writes the scenario that --capture asks for, if it does.
func (p *process) capture(r *Report) error {
	if p.flags.capture == "" {
		return nil
	}
	scenario, err := r.Scenario()
	if err == nil {
		err = os.WriteFile(p.flags.capture, scenario, 0o666)
	}
	if err != nil {
		return fmt.Errorf("--capture: %w", err)
	}
	return nil
}
