package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// RecordCounts returns the command, if one is needed, that brings the logged counts of some topologies up to
// date. A client is shown only what is in the log, so no leader shows less than another has shown.
func (v *View) RecordCounts(topologies ...*state.Topology) []state.Command {
	var record state.RecordCounts
	for _, t := range topologies {
		if !t.Flowing() || !t.Policy().LogsCounts {
			continue
		}
		for i := range t.Workers {
			if r := v.report(t.WorkerID(i)); r != nil && state.CountOf(&r.Stats).After(t.Workers[i].Count) {
				record.Counts = append(record.Counts, state.WorkerCount{Worker: r.Worker, Count: state.CountOf(&r.Stats)})
			}
		}
	}
	if record.Counts == nil {
		return nil
	}
	return []state.Command{record}
}

// Status returns what a client is told of t.
func (v *View) Status(s *state.Cluster, t *state.Topology, now time.Time) control.Status {
	status := v.unjudged(s, t, now)
	status.Health = v.health(s, t, &status, now)
	return status
}

// unjudged returns t's status without the verdict, which follows from it.
func (v *View) unjudged(s *state.Cluster, t *state.Topology, now time.Time) control.Status {
	status := v.summary(s, t, now)
	figures := *v.figures(t)
	for i, components := range t.ComponentsByWorker() {
		for _, c := range components {
			status.Workers[i].Components = append(status.Workers[i].Components, t.Spec.Components[c].Name)
		}
	}
	if t.Policy().LogsCounts {
		t.Count().CopyTo(&figures)
	}
	v.dateBlame(t, &figures.Blame, now)
	recallDeaths(&figures.Blame, status.Recent.Events)
	status.Stats, status.Applications = figures, applicationStatuses(t, status.State, &figures)
	status.Autoscaling = autoscalingStatus(t)
	status.Placement, status.Rewinds = placementStatus(s, t), t.Rewinds
	return status
}

// summary returns the part of t's status that a list of all topologies shows.
func (v *View) summary(s *state.Cluster, t *state.Topology, now time.Time) control.Status {
	count := t.Count()
	status := control.Status{
		ID: t.ID, Name: t.Spec.Name, Version: t.Version, State: t.Stage.Public(), Revision: s.Revision, Waiting: t.Waiting,
		Generation: t.Generation, Slots: t.Slots, Started: t.Started, Drained: t.Stage.StopRequested(), Cut: t.Stage == state.CutShort,
		Replaces: t.Predecessor, Gap: t.Gap, GapCut: t.GapCut, Exclusive: v.exclusive(t), Rebalance: t.Rebalance,
		Stats:      stats.Snapshot{Ledger: count.Ledger, Tally: count.Tally},
		Checkpoint: control.Checkpoint{Epoch: t.Checkpoint.Epoch, At: t.Checkpoint.At},
		Restarts:   t.Restarts, Setback: t.RestartCause, Crashes: crashesInARow(t), Failure: t.Failure, Stall: v.stall(t), Recent: v.recent(s, t, now),
	}
	if t.Stage == state.Running && t.Paused {
		status.State = control.Paused
	}
	if next := s.Topologies[t.Successor]; next != nil && next.Stage.Established() {
		status.ReplacedBy = next.ID
	}
	if !t.Live() {
		now = t.Ended
	}
	if !t.Started.IsZero() {
		status.Elapsed = max(0, now.Sub(t.Started))
	}
	for i := range t.Spec.Components {
		c := &t.Spec.Components[i]
		status.Components = append(status.Components, control.Component{Name: c.Name, Parallelism: c.Parallelism, Guarantee: c.Source.Guarantee})
	}
	for i := range t.Workers {
		status.Workers = append(status.Workers, v.workerStatus(t, i))
	}
	return status
}

func (v *View) workerStatus(t *state.Topology, index int) control.WorkerStatus {
	w, id := &t.Workers[index], t.WorkerID(index)
	status := control.WorkerStatus{Supervisor: w.Host.Name, Incarnation: w.Incarnation, State: control.WorkerRunning}
	if seen := v.workers[id]; seen != nil && t.Placed() {
		status.PID = seen.process.PID
	}
	switch {
	case !t.Placed():
		status.State = control.WorkerStopped
	case w.Vacant:
		status.State = control.WorkerWaiting
	case !v.reached(id, control.Opened) && (w.Incarnation > 0 || !t.Flowing()):
		status.State = control.WorkerStarting
	case !t.Flowing():
		status.State = control.WorkerReady
	}
	return status
}

// applicationStatuses returns the status of each application of a pool, given the pool's state and figures.
func applicationStatuses(t *state.Topology, pool control.State, figures *stats.Snapshot) (all []control.Application) {
	for i, a := range t.Spec.Applications {
		status := control.Application{Name: a.Name, State: pool}
		if figures.Application(i).Failure != "" {
			status.State = control.Failed
		} else if pool == control.Running && slices.Contains(t.PausedApplications, a.Name) {
			status.State = control.Paused
		}
		all = append(all, status)
	}
	return all
}

func placementStatus(s *state.Cluster, t *state.Topology) control.Placement {
	const maxRates = 8192
	m := &t.Movement
	status := control.Placement{
		Policy: cmp.Or(t.Steering.Policy, scheduler.Fastest), Anchor: planner.WhyUnmovable(t), Moves: m.Moves, Reason: m.Reason,
		Settled: !m.Trial.Active && !m.Moving && !m.TrialRound, Trial: m.Trial, Rates: []control.Rate{},
		Pinned: t.Spec.Pinned(), Avoided: planner.Avoidances(s, t),
	}
	if t.ShortOfSlots() && t.Live() {
		status.Has, status.Asked = t.Width(), t.AskedWidth()
	}
	if m.Trial.Active && t.Live() {
		status.Trial.Left = planner.CombinationsLeft(s, t)
	}
	known := s.Profile(t.Spec.Name)
	for i := 0; i < len(t.Spec.Components) && len(status.Rates) < maxRates; i++ {
		name := t.Spec.Components[i].Name
		for _, class := range slices.Sorted(maps.Keys(known.Rates[name])) {
			rate := known.Rates[name][class]
			status.Rates = append(status.Rates, control.Rate{Component: name, Class: class, PerSecond: rate.PerSecond, Source: string(rate.Source)})
		}
	}
	return status
}

// Survey returns what a client needs to plan for t. It returns nil unless t has all its workers.
func (v *View) Survey(s *state.Cluster, t *state.Topology) *advisor.Survey {
	if !t.Placed() || t.HasVacancy() {
		return nil
	}
	survey := planner.Survey(s, t)
	survey.Limits = advisor.LimitsOf(&t.Spec)
	if g := v.gauges[t.ID]; g != nil && g.workers[0].Generation == t.Generation {
		survey.Usage = g.usage
	}
	return survey
}

// Cluster returns what a client is told of the whole cluster, apart from the leader's name.
func (v *View) Cluster(s *state.Cluster, now time.Time) control.Cluster {
	cluster := control.Cluster{Avoided: planner.Avoidances(s, s.OldestFirst()...)}
	free := s.FreeSlots()
	for _, name := range slices.Sorted(maps.Keys(s.Supervisors)) {
		o := s.Supervisors[name].Offer
		cluster.Supervisors = append(cluster.Supervisors, control.SupervisorStatus{
			Name: name, Platform: o.Platform, Slots: o.Slots, Free: free[o.Host], Leaving: o.Leaving,
			Flapping: s.Flapping(name), Hardware: o.Hardware,
		})
	}
	for _, d := range s.StillDown(now) {
		cluster.Down = append(cluster.Down, control.SupervisorStatus{
			Name: d.Host.Name, Platform: d.Platform, Slots: d.Slots, DownSince: d.Since, Hardware: d.Hardware,
		})
	}
	for _, t := range s.OldestFirst() {
		status := v.summary(s, t, now)
		status.Health = v.health(s, t, &status, now)
		status.Recent.Events = nil
		cluster.Topologies = append(cluster.Topologies, status)
	}
	return cluster
}

// Results returns what the log holds of a topology that has a program. The store fills in the Values. The
// result is a deep copy, so no later command changes it.
func Results(s *state.Cluster, t *state.Topology, now time.Time) (*control.Results, error) {
	status := NewView(s, 0).Status(s, t, now)
	status.Stats.Traces, status.Stats.Blame = nil, trace.Blame{}
	data, err := control.Encode(control.Results{
		Program: *t.Program, Spec: t.Spec, Graph: t.Graph, Status: status, Revision: t.Revision, Ended: t.Ended,
	})
	if err != nil {
		return nil, err
	}
	r, err := control.Decode[control.Results](data)
	return &r, err
}
