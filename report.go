package gale

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/internal/observe/queueing"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// Report holds the figures of a run. A program can embed it in a JSON document of its own.
type Report struct {
	// Level is the mean level of the roots that have ended, from 0 to 1. It is 1 if there are none.
	Level    float64        `json:"level"`
	Outcomes outcome.Ledger `json:"outcomes"`
	// Uncounted is set if an unknown number of roots were lost besides those in Outcomes, in a source or
	// with a spout's worker. Level is then 0.
	Uncounted bool `json:"uncounted,omitempty"`
	// Foreseen counts the expired roots that were given up before their deadline had passed,
	// because it could no longer be met.
	Foreseen uint64 `json:"foreseen"`
	// Latency is the time from the start of a root's clock to its outcome.
	Latency Percentiles `json:"latency_ms"`
	// Spouts holds the level, outcomes and latency of each spout's own roots, in the order of Components.
	Spouts []SpoutReport `json:"spouts"`
	// ReleaseWait is the further time that results waited in shadow stores for their epochs to settle.
	ReleaseWait Percentiles `json:"release_wait_ms"`
	// Released and Withheld count the results that left shadow stores.
	Released uint64 `json:"released"`
	Withheld uint64 `json:"withheld"`
	// Unwritten counts the results that are still in shadow stores, or are being written. While the
	// topology runs there usually are some. At its end they are an error, unless it has halted.
	Unwritten uint64 `json:"unwritten,omitempty"`
	// DeadLetters counts the records and results that connectors have refused, whether or not a handler took them.
	DeadLetters uint64 `json:"dead_letters,omitempty"`
	// Stragglers counts the tuples that came too late for a window, and that no bolt reads. They lower Level.
	Stragglers uint64  `json:"stragglers,omitempty"`
	NATS       Traffic `json:"nats"`
	// Components are in the order in which they were added.
	Components []ComponentReport `json:"components"`
	Placement  PlacementReport   `json:"placement"`
	// Queueing is nil until a root has ended.
	Queueing *QueueingReport `json:"queueing,omitempty"`
	// Applications lists the applications of a pool, in the order in which they were added.
	Applications []ApplicationReport `json:"applications,omitempty"`
	// Warnings describe deadlines that cannot be met, records that a spout could not decode or has lost,
	// stragglers that no bolt reads, and dead letters. Each is one line for people.
	Warnings []string `json:"warnings,omitempty"`
	// Elapsed is the time since all tasks were open.
	Elapsed time.Duration `json:"elapsed_ns"`
	// Drained is set if the run was told to stop before its input ended.
	Drained bool `json:"drained"`
	// Cut is set if a cluster stopped the topology before it had drained.
	Cut bool `json:"cut,omitempty"`
	// Halted says why the topology has halted rather than withhold a result, if it has. The roots that
	// were in flight then count as lost, though a spout that resumes reads them again.
	Halted string `json:"halted,omitempty"`

	observed *queueing.Observed
	// faults is why its results cannot be taken as they are, apart from those that were withheld.
	faults error
}

// Traffic counts the tuples that were sent through NATS, by kind.
type Traffic struct {
	Extended    uint64 `json:"extended"`
	Timing      uint64 `json:"timing"`
	Performance uint64 `json:"performance"`
}

// ComponentReport holds the figures of one component, summed over its tasks.
type ComponentReport struct {
	Name string `json:"name"`
	// Kind is spout, bolt, sink, race, join or gather.
	Kind  string `json:"kind"`
	Tasks int    `json:"tasks"`

	Calls uint64 `json:"calls"`
	// Emitted counts the tuples that the component has emitted.
	Emitted uint64 `json:"emitted"`
	// Busy is the time spent in its calls.
	Busy time.Duration `json:"busy_ns"`
	// Length is a high quantile of the time of one call. Delay is the time from the start of a call to
	// the end of its root. Budget is the time that a call gets if every bolt before it uses its whole budget.
	Length time.Duration `json:"length_ns"`
	Delay  time.Duration `json:"delay_ns"`
	Budget time.Duration `json:"budget_ns"`

	// Misses counts, by outcome, the roots that missed because of this component. Misses.Emitted is 0.
	Misses outcome.Ledger `json:"misses"`
	// Overruns counts the calls that took longer than their budget, Retries those that were made
	// again, Cancelled those that lost a race, and Hung those that were given up.
	Overruns  uint64 `json:"overruns"`
	Retries   uint64 `json:"retries"`
	Cancelled uint64 `json:"cancelled"`
	Hung      uint64 `json:"hung"`
	// Hedges counts the second calls of a bolt that hedges, which are not among Calls. HedgesWon counts those
	// that gave their tuple's result.
	Hedges    uint64 `json:"hedges,omitempty"`
	HedgesWon uint64 `json:"hedges_won,omitempty"`
	// Batches counts the calls of a batch bolt, whose Calls counts the tuples in them.
	Batches uint64 `json:"batches,omitempty"`
	// Spoiled counts work that failed or was rejected in Tick, in EndEpoch, on an aggregate, or in a
	// shadowed sink's write. Such work has no root, so it is not in the ledger.
	Spoiled  uint64 `json:"spoiled"`
	Released uint64 `json:"released"`
	Withheld uint64 `json:"withheld"`
	// Unwritten and Stragglers are this component's part of the totals in [Report].
	Unwritten  uint64 `json:"unwritten,omitempty"`
	Stragglers uint64 `json:"stragglers,omitempty"`
	// Outage is the latest error of its source or target, while that is unavailable.
	Outage string `json:"outage,omitempty"`
	// Errors holds the first few different errors of its calls.
	Errors []string `json:"errors,omitempty"`

	// Lag counts the records that a spout last knew to be unread in its source.
	Lag uint64 `json:"lag,omitempty"`
	// Keys is the number of keys in its keyed state. Counters and Gauges are the metrics that it defines.
	Keys     uint64             `json:"keys,omitempty"`
	Counters map[string]uint64  `json:"counters,omitempty"`
	Gauges   map[string]float64 `json:"gauges,omitempty"`
}

func newReport(s *spec.Spec, status *control.Status) *Report {
	figures, troubles := &status.Stats, health.TroublesOf(status)
	r := &Report{
		Level: figures.Tally.Bound(), Outcomes: figures.Ledger, Uncounted: figures.Tally.Uncounted, Foreseen: figures.Foreseen,
		Latency: percentilesOf(figures.Latency), ReleaseWait: percentilesOf(figures.ReleaseWait),
		NATS: Traffic(figures.Sent), Elapsed: status.Elapsed, Drained: status.Drained, Cut: status.Cut,
		Warnings: slices.Concat(figures.Warnings, troubles.Warnings()), faults: troubles.Err(health.Error),
		Spouts: spoutReports(s, figures), Applications: applicationReports(status), Placement: newPlacementReport(status),
	}
	if status.Failure.Withholding() {
		r.Halted = status.Failure.Text
	}
	if o := view.Observed(s, status); o.Informative() {
		r.observed, r.Queueing = o, (*QueueingReport)(o.Figures())
	}
	for i := range s.Components {
		var c stats.Component
		if i < len(figures.Components) { // there are none until a worker has reported
			c = figures.Components[i]
		}
		tasks := s.Components[i].Parallelism
		if i < len(status.Components) { // which a rebalance changes
			tasks = status.Components[i].Parallelism
		}
		r.Released += c.Released
		r.Withheld += c.Withheld
		r.Unwritten += c.Unwritten
		r.DeadLetters += health.DeadLettersOf(&c)
		r.Stragglers += c.Stragglers
		r.Components = append(r.Components, ComponentReport{
			Name: s.Components[i].Name, Kind: string(s.Components[i].Kind), Tasks: tasks,
			Calls: c.Calls, Emitted: c.Emitted, Busy: c.Busy, Length: c.Length, Delay: c.Delay, Budget: c.Budget,
			Misses: c.Misses, Overruns: c.Overruns, Retries: c.Retries, Cancelled: c.Cancelled, Hung: c.Hung,
			Hedges: c.Hedges, HedgesWon: c.HedgesWon, Batches: c.Batches,
			Spoiled: c.Spoiled, Released: c.Released, Withheld: c.Withheld, Unwritten: c.Unwritten,
			Stragglers: c.Stragglers, Outage: c.Outage, Errors: c.Errors,
			Lag: c.Lag, Keys: c.Keys, Counters: c.Counters, Gauges: c.Gauges,
		})
	}
	return r
}

// Component returns the figures of the named component, or nil if there is none.
func (r *Report) Component(name string) *ComponentReport {
	if i := slices.IndexFunc(r.Components, func(c ComponentReport) bool { return c.Name == name }); i >= 0 {
		return &r.Components[i]
	}
	return nil
}

func (r *Report) withheld() (err error) {
	if r.Halted != "" {
		return fmt.Errorf("%w: %s", ErrWithheld, r.Halted)
	}
	for _, c := range r.Components {
		if c.Withheld > 0 {
			err = errors.Join(err, fmt.Errorf("%w: %s of %s for %q missed the guarantee",
				ErrWithheld, table.Count(c.Withheld), table.Count(c.Withheld+c.Released), c.Name))
		}
	}
	return err
}

// Percentiles sum up durations. Each is at most 1% and a microsecond off, and all are 0 if there
// were none. In JSON they are milliseconds.
type Percentiles struct {
	P50, P90, P99, P999, Max time.Duration
}

// NewPercentiles returns the exact percentiles of times, by nearest rank. They are zero if there are no times.
func NewPercentiles(times []time.Duration) Percentiles {
	if len(times) == 0 {
		return Percentiles{}
	}
	sorted := slices.Sorted(slices.Values(times))
	at := func(q float64) time.Duration { return sorted[int(math.Ceil(q*float64(len(sorted))))-1] }
	return Percentiles{P50: at(0.5), P90: at(0.9), P99: at(0.99), P999: at(0.999), Max: at(1)}
}

func percentilesOf(h stats.Histogram) Percentiles {
	return Percentiles{P50: h.Quantile(0.5), P90: h.Quantile(0.9), P99: h.Quantile(0.99), P999: h.Quantile(0.999), Max: h.Quantile(1)}
}

type milliseconds struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// MarshalJSON writes the keys p50, p90, p99, p999 and max.
func (p Percentiles) MarshalJSON() ([]byte, error) {
	ms := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	return json.Marshal(milliseconds{ms(p.P50), ms(p.P90), ms(p.P99), ms(p.P999), ms(p.Max)})
}

// UnmarshalJSON undoes MarshalJSON.
func (p *Percentiles) UnmarshalJSON(data []byte) error {
	var m milliseconds
	if err := json.Unmarshal(data, &m); err != nil {
		return err
	}
	d := func(ms float64) time.Duration { return time.Duration(math.Round(ms * float64(time.Millisecond))) }
	*p = Percentiles{d(m.P50), d(m.P90), d(m.P99), d(m.P999), d(m.Max)}
	return nil
}
