// Package stats holds the figures that a worker reports, as plain data that can be sent as JSON
// and summed over workers.
package stats

import (
	"cmp"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// MaxErrors is how many error texts are kept for one component.
const MaxErrors = 5

// Snapshot is what one worker, or several, have counted since they started.
type Snapshot struct {
	Ledger outcome.Ledger  `json:"ledger"`
	Tally  perfguard.Tally `json:"tally"`
	// Foreseen counts the expired roots that were given up before their deadline had passed.
	Foreseen uint64    `json:"foreseen"`
	Latency  Histogram `json:"latency"`
	// ReleaseWait is the time that results spent in shadow stores.
	ReleaseWait Histogram `json:"release_wait"`
	// Components is indexed like the spec's components.
	Components []Component `json:"components"`
	Sent       Traffic     `json:"sent"`
	// Edges counts the tuples that were sent down each of the spec's edges.
	Edges []uint64 `json:"edges,omitempty"`
	// Applications is indexed like a pool's applications.
	Applications []Application `json:"applications,omitempty"`
	Hops         Hops          `json:"hops,omitzero"`
	// Undelivered counts the values of outboxes that no submitter was there to read.
	Undelivered uint64 `json:"undelivered,omitempty"`
	// Warnings describe the deadlines that cannot be met, and the bolts that seem to keep a table in their fields.
	Warnings []string `json:"warnings,omitempty"`
	// Traces are of a few missed and slow roots.
	Traces []trace.Trace `json:"traces,omitempty"`
	// Blame counts the latest misses by cause.
	Blame trace.Blame `json:"blame,omitzero"`
}

// Component is what has been counted for one component.
type Component struct {
	// Misses counts the roots that missed because of this component. Its Emitted is zero.
	Misses outcome.Ledger `json:"misses"`
	// Roots counts a spout's own roots.
	Roots Roots `json:"roots,omitzero"`

	Calls     uint64        `json:"calls"`
	Emitted   uint64        `json:"emitted"`
	Busy      time.Duration `json:"busy_ns"`
	Overruns  uint64        `json:"overruns"`
	Retries   uint64        `json:"retries"`
	Cancelled uint64        `json:"cancelled"`
	Hung      uint64        `json:"hung"`
	// Hedges counts second calls, which are not among Calls, and HedgesWon those that gave their tuple's result.
	Hedges    uint64 `json:"hedges,omitempty"`
	HedgesWon uint64 `json:"hedges_won,omitempty"`
	// Batches counts the calls of a batch bolt, whose Calls counts the tuples in them.
	Batches uint64 `json:"batches,omitempty"`
	// Spoiled counts failed or rejected work that has no root, such as a call of Tick or EndEpoch, or a
	// shadowed write. The ledger does not show it.
	Spoiled  uint64 `json:"spoiled"`
	Released uint64 `json:"released"`
	Withheld uint64 `json:"withheld"`
	// Unwritten counts the results in a shadowed sink's store, and those of the epoch that it is writing.
	Unwritten uint64 `json:"unwritten,omitempty"`
	// Outage is the latest error of a task whose source or target is unavailable.
	Outage string `json:"outage,omitempty"`
	// Awaits names a table that must be loaded before a spout reads.
	Awaits string `json:"awaits,omitempty"`
	// Stragglers counts the tuples that came too late for its windows, if no bolt reads them.
	Stragglers uint64 `json:"stragglers,omitempty"`
	// Errors holds the first few errors of its calls.
	Errors  []string `json:"errors,omitempty"`
	Profile Profile  `json:"profile,omitzero"`
	Skew    Skew     `json:"skew,omitzero"`

	// Counters and Gauges are the component's own metrics.
	Counters map[string]uint64  `json:"counters,omitempty"`
	Gauges   map[string]float64 `json:"gauges,omitempty"`
	// Keys is the number of keys in its state. Lag is the number of records that a spout has yet to read.
	Keys uint64 `json:"keys,omitempty"`
	Lag  uint64 `json:"lag,omitempty"`
	// TellsLag is set if the spout reports its lag at all, and LagAge is how long ago it last did.
	TellsLag bool          `json:"tells_lag,omitempty"`
	LagAge   time.Duration `json:"lag_age_ns,omitempty"`
	// Queue counts the tuples that were sent to it and that it has yet to take; at a spout, to admit.
	Queue uint64 `json:"queue,omitempty"`
	// Blocked is set while a waiting spout has no room for what it emits.
	Blocked bool `json:"blocked,omitempty"`
	// Watermark is the earliest watermark of its tasks.
	Watermark time.Time `json:"watermark,omitzero"`

	// Length, Delay and Budget are from the latest lease. Only the worker that runs the deadline
	// bolt sets them.
	Length time.Duration `json:"length_ns"`
	Delay  time.Duration `json:"delay_ns"`
	Budget time.Duration `json:"budget_ns"`
}

// Traffic counts tuples that were handed to the network, by kind.
type Traffic struct {
	Extended    uint64 `json:"extended"`
	Timing      uint64 `json:"timing"`
	Performance uint64 `json:"performance"`
}

// Add adds the figures of other, which must be of the same topology.
func (s *Snapshot) Add(other *Snapshot) {
	s.Ledger = s.Ledger.Plus(other.Ledger)
	s.Tally = s.Tally.Plus(other.Tally)
	s.Foreseen += other.Foreseen
	s.Undelivered += other.Undelivered
	s.Latency = s.Latency.Plus(other.Latency)
	s.Hops = s.Hops.Plus(other.Hops)
	s.ReleaseWait = s.ReleaseWait.Plus(other.ReleaseWait)
	for i := range other.Components {
		if i == len(s.Components) {
			s.Components = append(s.Components, Component{})
		}
		s.Components[i].Add(&other.Components[i])
	}
	s.addApplications(other.Applications)
	for i, tuples := range other.Edges {
		if i == len(s.Edges) {
			s.Edges = append(s.Edges, 0)
		}
		s.Edges[i] += tuples
	}
	s.Sent.Extended += other.Sent.Extended
	s.Sent.Timing += other.Sent.Timing
	s.Sent.Performance += other.Sent.Performance
	s.Warnings = slices.Concat(s.Warnings, other.Warnings)
	s.Traces, s.Blame = trace.Keep(s.Traces, other.Traces), s.Blame.Plus(&other.Blame)
}

// Redate puts the times of a worker's misses on the clock of its reader, if the two hosts' clocks are far apart.
func (s *Snapshot) Redate(now time.Time) {
	const tolerated = 2 * time.Second
	by := now.Sub(s.Blame.At).Round(time.Second)
	if s.Blame.At.IsZero() || by.Abs() < tolerated {
		return
	}
	s.Blame.At = s.Blame.At.Add(by)
	for i := range s.Blame.Counts {
		s.Blame.Counts[i].Last += int64(by / time.Second)
	}
	for i := range s.Traces {
		s.Traces[i].At = s.Traces[i].At.Add(by)
	}
}

// Fit gives the snapshot an entry for each component and application. It has none until a worker has reported.
func (s *Snapshot) Fit(of *spec.Spec) {
	s.Add(&Snapshot{Components: make([]Component, len(of.Components)), Applications: make([]Application, len(of.Applications))})
}

// Add adds the figures of other tasks of the same component.
func (c *Component) Add(other *Component) {
	c.Misses = c.Misses.Plus(other.Misses)
	c.Calls += other.Calls
	c.Emitted += other.Emitted
	c.Busy += other.Busy
	c.Profile, c.Skew = c.Profile.Plus(other.Profile), c.Skew.Plus(other.Skew)
	c.Overruns += other.Overruns
	c.Retries += other.Retries
	c.Cancelled += other.Cancelled
	c.Hung += other.Hung
	c.Hedges += other.Hedges
	c.HedgesWon += other.HedgesWon
	c.Batches += other.Batches
	c.Spoiled += other.Spoiled
	c.Released += other.Released
	c.Withheld += other.Withheld
	c.Unwritten += other.Unwritten
	c.Outage, c.Awaits = cmp.Or(c.Outage, other.Outage), cmp.Or(c.Awaits, other.Awaits)
	c.Stragglers += other.Stragglers
	c.Roots.Add(&other.Roots)
	for _, text := range other.Errors {
		c.NoteError(text)
	}
	c.Counters, c.Gauges = sum(c.Counters, other.Counters), sum(c.Gauges, other.Gauges)
	c.Keys += other.Keys
	c.Lag, c.LagAge, c.TellsLag = c.Lag+other.Lag, max(c.LagAge, other.LagAge), c.TellsLag || other.TellsLag
	c.Queue, c.Blocked = c.Queue+other.Queue, c.Blocked || other.Blocked
	if c.Watermark.IsZero() || !other.Watermark.IsZero() && other.Watermark.Before(c.Watermark) {
		c.Watermark = other.Watermark
	}
	c.Length = max(c.Length, other.Length)
	c.Delay = max(c.Delay, other.Delay)
	c.Budget = max(c.Budget, other.Budget)
}

func sum[N uint64 | float64](into, other map[string]N) map[string]N {
	if into == nil && len(other) > 0 {
		into = map[string]N{}
	}
	for name, n := range other {
		into[name] += n
	}
	return into
}

// Stop clears the figures that describe only running tasks.
func (c *Component) Stop() {
	c.Length, c.Delay, c.Budget, c.Skew = 0, 0, 0, Skew{}
	c.LagAge, c.TellsLag, c.Blocked = 0, false, false
	c.Gauges, c.Keys, c.Lag, c.Queue, c.Watermark = nil, 0, 0, 0, time.Time{}
	c.Unwritten, c.Outage, c.Awaits, c.Roots.Ended, c.Roots.Tasks = 0, "", "", 0, 0
}

// NoteError keeps an error's text, if it is new and there is room.
func (c *Component) NoteError(text string) {
	if len(c.Errors) < MaxErrors && !slices.Contains(c.Errors, text) {
		c.Errors = append(c.Errors, text)
	}
}
