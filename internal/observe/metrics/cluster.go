package metrics

import (
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// Nodes adds what a node of nimbus knows of the others.
func (s *Set) Nodes(v roster.View) {
	s.Flag("gale_nimbus_leader", "Whether this node leads.", nil, v.Leader == v.From)
	for _, n := range v.Nodes {
		s.Flag("gale_nimbus_node_up", "Whether a node answers this one.", Labels{"node", n.Name}, n.Up)
	}
}

// Cluster adds a cluster's figures. c must list each topology name once, with its spec and full figures.
func (s *Set) Cluster(c *control.Cluster, now time.Time) {
	const upHelp = "1 for a supervisor that is a member, and 0 for one that was lost in the last day."
	for _, o := range c.Supervisors {
		l := Labels{"supervisor", o.Name}
		s.Flag("gale_supervisor_up", upHelp, l, true)
		s.Gauge("gale_slots", "Slots that a supervisor offers.", l, float64(o.Slots))
		s.Gauge("gale_slots_free", "Slots that no worker has.", l, float64(o.Free))
	}
	for _, o := range c.Down {
		l := Labels{"supervisor", o.Name}
		s.Flag("gale_supervisor_up", upHelp, l, false)
		s.Gauge("gale_supervisor_down_timestamp_seconds", "When a supervisor that is down was given up.", l, float64(o.DownSince.Unix()))
	}
	for i := range c.Topologies {
		s.figures(Labels{"topology", c.Topologies[i].Name}, &c.Topologies[i], now)
	}
}

// figures adds all series of a topology, whose status must have its spec. Counters and histograms come from its
// totals, and gauges from its figures.
func (s *Set) figures(l Labels, t *control.Status, now time.Time) {
	totals := t.Totals
	if totals == nil { // a nimbus of an earlier release keeps none
		totals = new(history.TotalsOf(&t.Stats))
	}
	s.topology(l, t, totals, now)
	bySpout := len(view.Spouts(t.Spec, &t.Stats)) > 0
	for i := range t.Spec.Components {
		var figures stats.Component
		if i < len(t.Stats.Components) {
			figures = t.Stats.Components[i]
		}
		c, total := &t.Spec.Components[i], totals.Component(i)
		s.component(l.with("component", c.Name), c, &figures, &total, now)
		if c.Kind == spec.Spout && bySpout {
			s.roots(l.with("component", c.Name), &figures.Roots, &total.Roots)
		}
	}
}

var states = [...]control.State{
	control.Submitted, control.Starting, control.Running, control.Paused, control.Draining, control.Finished, control.Failed,
}

func (s *Set) topology(l Labels, t *control.Status, totals *history.Totals, now time.Time) {
	for _, state := range states {
		s.Flag("gale_topology_state", "1 for the state that a topology is in.", l.with("state", string(state)), t.State == state)
	}
	for _, v := range control.Verdicts {
		s.Flag("gale_topology_health", "1 for the verdict on a topology's last minute.", l.with("verdict", string(v)), t.Health.Verdict == v)
	}
	s.Flag("gale_topology_stalled", "1 while a topology's epochs or commits have stopped advancing.", l, t.Stall != nil)
	s.Flag("gale_topology_halted", "1 if a topology has stopped for something that a restart would only repeat.", l, health.HasHalted(t))
	s.Gauge("gale_topology_version", "Replacements and rollbacks of the name, from 1.", l, float64(t.Version))
	s.Gauge("gale_topology_workers", "Workers of a topology.", l, float64(len(t.Workers)))
	s.Counter("gale_worker_restarts_total", "Workers that have died.", l, float64(t.Restarts))

	f := &t.Stats
	s.Counter("gale_roots_emitted_total", "Roots that spouts have emitted.", l, float64(totals.Roots.Ledger.Emitted))
	s.outcomes("gale_roots_total", "Roots that have ended, by outcome.", l, totals.Roots.Ledger)
	s.Gauge("gale_roots_in_flight", "Roots that have no outcome yet.", l, float64(f.Ledger.InFlight()))
	s.Counter("gale_level_shortfall_total", "The sum of 1 minus the level, over all roots that have ended.", l, totals.Roots.Shortfall)
	s.Gauge("gale_level_ratio", "The level of all roots so far, or 0 if an unknown number were lost.", l, f.Tally.Bound())
	if recent := view.RecentOf(t); recent != nil {
		s.Gauge("gale_recent_level_ratio", "The level of the roots that have ended in the last minute.", l, recent.Level)
	}
	s.histogram("gale_root_latency_seconds", "The time from a root's start to its outcome.", l, &totals.Roots.Latency)
	s.histogram("gale_release_wait_seconds", "The time that results spent in shadow stores.", l, &totals.ReleaseWait)
	for i, a := range t.Spec.Applications {
		figures, l := totals.Application(i), l.with("application", a.Name)
		s.outcomes("gale_application_roots_total", "Roots of a pool's application that have ended.", l, figures.Ledger)
		s.histogram("gale_application_root_latency_seconds", "The latency of those roots.", l, &figures.Latency)
	}
	if at := t.Checkpoint.At; !at.IsZero() && !t.State.Ended() {
		s.Gauge("gale_checkpoint_age_seconds", "The time since the latest checkpoint was committed.", l, max(now.Sub(at), 0).Seconds())
	}
}

func (s *Set) outcomes(name, help string, l Labels, ledger outcome.Ledger) {
	for o := outcome.Complete; o <= outcome.Lost; o++ {
		s.Counter(name, help, l.with("outcome", o.String()), float64(ledger.Count(o)))
	}
}

func (s *Set) component(l Labels, c *spec.Component, f *stats.Component, total *history.ComponentTotals, now time.Time) {
	s.Gauge("gale_component_tasks", "Tasks of a component.", l, float64(c.Parallelism))
	s.Gauge("gale_component_queue_tuples", "Tuples that wait for a component; at a spout, for admission.", l, float64(f.Queue))
	s.Counter("gale_component_emitted_total", "Tuples that a component has sent on.", l, float64(total.Emitted))
	for o := outcome.Late; o <= outcome.Lost; o++ {
		s.Counter("gale_component_misses_total", "Roots that missed because of a component.", l.with("outcome", o.String()), float64(total.Misses.Count(o)))
	}
	s.Flag("gale_component_outage", "1 while a component's source or target is unavailable.", l, f.Outage != "")
	if c.Kind == spec.Spout {
		s.source(l, c, f)
	} else {
		s.calls(l, c, f, total)
	}
	if !f.Watermark.IsZero() {
		s.Gauge("gale_watermark_age_seconds", "How far the watermark is behind the clock.", l, now.Sub(f.Watermark).Seconds())
	}
	for name, value := range byLabel(total.Custom) {
		s.Counter("gale_custom_total", "A counter that a component defines.", l.with("name", name), value)
	}
	for name, value := range byLabel(f.Gauges) {
		s.Gauge("gale_custom_value", "A gauge that a component defines, summed over its tasks.", l.with("name", name), value)
	}
}

// byLabel sums a component's own figures whose names become the same label value.
func byLabel[N uint64 | float64](figures map[string]N) map[string]float64 {
	sums := make(map[string]float64, len(figures))
	for name, value := range figures {
		sums[validUTF8(name)] += float64(value)
	}
	return sums
}

func (s *Set) source(l Labels, c *spec.Component, f *stats.Component) {
	s.Gauge("gale_source_lag_records", "Records that a spout says it has yet to read.", l, float64(f.Lag))
	s.Gauge("gale_source_deadline_seconds", "The time that a spout's roots have, or 0.", l, c.Source.Deadline.Seconds())
	s.Gauge("gale_source_guarantee_ratio", "The least level that is accepted.", l, c.Source.Guarantee)
}

func (s *Set) roots(l Labels, roots *stats.Roots, total *history.RootTotals) {
	s.Counter("gale_source_roots_emitted_total", "Roots that a spout has emitted.", l, float64(total.Ledger.Emitted))
	s.outcomes("gale_source_roots_total", "A spout's roots that have ended, by outcome.", l, total.Ledger)
	s.Gauge("gale_source_roots_in_flight", "A spout's roots that have no outcome yet.", l, float64(roots.Ledger.InFlight()))
	s.Counter("gale_source_level_shortfall_total", "The sum of 1 minus the level, over a spout's roots that have ended.", l, total.Shortfall)
	s.Gauge("gale_source_level_ratio", "The level of a spout's roots so far, or 0 if an unknown number were lost.", l, roots.Tally.Bound())
	s.histogram("gale_source_root_latency_seconds", "The time from the start of a spout's root to its outcome.", l, &total.Latency)
}

func (s *Set) calls(l Labels, c *spec.Component, f *stats.Component, total *history.ComponentTotals) {
	s.Counter("gale_component_calls_total", "Calls that were given a tuple.", l, float64(total.Calls))
	s.Counter("gale_component_busy_seconds_total", "The time spent in those calls.", l, total.Busy.Seconds())
	s.Counter("gale_component_overruns_total", "Calls, or runs of quick ones, that overran their budget.", l, float64(total.Overruns))
	s.Counter("gale_component_retries_total", "Calls that were made again after an error.", l, float64(total.Retries))
	s.Counter("gale_component_hung_total", "Calls that were given up as hung.", l, float64(total.Hung))
	s.Counter("gale_component_spoiled_total", "Failed or rejected work that had no root.", l, float64(total.Spoiled))
	s.Gauge("gale_component_length_seconds", "The time of a call, as the deadline bolt has it.", l, f.Length.Seconds())
	s.Gauge("gale_component_budget_seconds", "The usual budget of a call.", l, f.Budget.Seconds())
	s.Gauge("gale_component_state_keys", "Keys in a component's state.", l, float64(f.Keys))
	if c.Calls.Hedge > 0 {
		s.Counter("gale_component_hedges_total", "Second calls that were made because the first was slow.", l, float64(total.Hedges))
		s.Counter("gale_component_hedges_won_total", "Hedges that gave their tuple's result.", l, float64(total.HedgesWon))
	}
	if c.Calls.Batch > 0 {
		s.Counter("gale_component_batches_total", "Micro-batches that a batch bolt was given.", l, float64(total.Batches))
	}
	if c.Calls.Window != "" {
		s.Counter("gale_component_unread_stragglers_total", "Tuples that came too late for a window, and that no bolt reads.", l, float64(total.Stragglers))
	}
	if c.Calls.Shadow > 0 {
		s.Counter("gale_results_released_total", "Results that met their guarantee.", l, float64(total.Released))
		s.Counter("gale_results_withheld_total", "Results that did not.", l, float64(total.Withheld))
		s.Gauge("gale_results_unwritten", "Results that are in a shadow store, or are being written.", l, float64(f.Unwritten))
	}
}
