package core

import (
	"reflect"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

const (
	// The load is read every readEvery. An interval with fewer than enoughRoots, or with no news of a lag, is drawn
	// out up to longestRead.
	readEvery, longestRead = time.Second, 5 * time.Second
	enoughRoots            = 30
	// What calls cost is measured over costIntervals, or under pressure over the latest pressedIntervals.
	costIntervals, pressedIntervals = 10, 2
	// What an operator's rebalance has given is kept for operatorsKeep.
	operatorsKeep = 5 * time.Minute
	// One limit gives way to another in the history no sooner than after holdEvery.
	holdEvery = 10 * time.Second
)

// scaler follows the load of one topology that has bounds, and has the advisor decide on its size after each
// interval. A new leader starts its own scalers. What must outlast a leader is in [state.Scaling].
type scaler struct {
	// loads holds the latest intervals, also those of earlier workers.
	loads []advisor.Load

	// workers are those that it has measured for age. readings holds their reports at the latest ends of
	// intervals, and tick is when the latest was taken.
	workers  []control.WorkerID
	age      time.Duration
	readings [][]*control.Report
	tick     uint64

	// decision is nil unless one was made in this tick. It has no time.
	decision *state.Scale
}

// autoscale lets a tick pass for the scaler of each topology that has bounds.
func (v *View) autoscale(s *state.Cluster) {
	scalers := map[control.ID]*scaler{}
	for id, t := range s.Topologies {
		if !t.Live() || !t.Spec.Bounds.On() || whyNotScaled(t) != "" {
			continue
		}
		sc := v.scalers[id]
		if sc == nil {
			sc = &scaler{}
		}
		scalers[id], sc.decision = sc, nil
		if sc.read(t, v.workingReports(t), v.ticks) && s.Steady(t) && !t.Movement.Trial.Active && !t.Movement.TrialRound {
			sc.decision = sc.decide(s, t)
		}
	}
	v.scalers = scalers
}

// workingReports returns the reports of all t's workers, or nil if its figures would say nothing about its size.
func (v *View) workingReports(t *state.Topology) (reports []*control.Report) {
	if t.Stage != state.Running || !v.allReached(t, control.Opened) || v.stall(t) != nil {
		return nil
	}
	for i := range t.Workers {
		r := v.report(t.WorkerID(i))
		if slices.ContainsFunc(r.Stats.Components, func(c stats.Component) bool { return c.Outage != "" }) {
			return nil
		}
		reports = append(reports, r)
	}
	return reports
}

// read takes the workers' reports, which may be nil, and reports whether an interval has ended.
func (sc *scaler) read(t *state.Topology, reports []*control.Report, tick uint64) bool {
	var workers []control.WorkerID
	for _, r := range reports {
		workers = append(workers, r.Worker)
	}
	switch waited := tick - sc.tick; {
	case workers == nil || !slices.Equal(workers, sc.workers):
		*sc = scaler{loads: sc.loads, workers: workers, tick: tick}
		return false
	case sc.readings == nil && waited >= warmUp:
		sc.readings, sc.tick = [][]*control.Report{reports}, tick
		return false
	case sc.readings == nil || waited < Ticks(readEvery):
		return false
	}
	start := sc.readings[len(sc.readings)-1]
	interval, usage := between(t, start, reports)
	roots := max(usage.Load.Offered, usage.Load.Finished) * usage.Span.Seconds()
	if interval == nil || usage.Span < longestRead && (roots < enoughRoots || outdated(start, reports)) {
		return false
	}
	sc.loads = keepLast(append(sc.loads, usage.Load), 2*int(advisor.Recall/readEvery))
	sc.readings = keepLast(append(sc.readings, reports), costIntervals+1)
	sc.age, sc.tick = sc.age+usage.Span, tick
	return true
}

func keepLast[E any](s []E, n int) []E { return s[max(0, len(s)-n):] }

// decide returns the command that the latest interval calls for, or nil.
func (sc *scaler) decide(s *state.Cluster, t *state.Topology) *state.Scale {
	kept := state.Scale{Step: t.Step(time.Time{}), After: t.Scaling.Revision, Memory: t.Scaling.Memory, Asks: t.Share.Asked}
	if t.Rebalance.ID != t.Scaling.Seen && (!t.Autoscaled() || t.Rebalance.Failure != nil) {
		sc.age = 0 // the same workers may have run on
		return afterRebalance(t, kept)
	}
	situation := advisor.Situation{
		Survey: sc.survey(s, t), Loads: sc.loads, Age: sc.age, Memory: kept.Memory,
		Asks: advisor.Size{Workers: kept.Asks.Workers, Slots: kept.Asks.Slots},
	}
	if t.Rebalance.ID != t.Scaling.Seen { // its own latest size has started
		situation.Memory.Failures = 0
	}
	if planner.WhyFixedWidth(t) == "" {
		for _, candidate := range situation.Supervisors {
			if supervisor := s.Supervisors[candidate.Name]; supervisor != nil {
				situation.Slots = append(situation.Slots, supervisor.Slots)
			}
		}
	}
	d, c := advisor.Decide(situation), kept
	c.Action, c.Reason, c.Size, c.Memory = d.Action, d.Reason, (*control.Size)(d.Size), d.Memory
	c.Asks = control.Width{Workers: d.Asks.Workers, Slots: d.Asks.Slots}
	if reflect.DeepEqual(c, kept) {
		return nil
	}
	return &c
}

// afterRebalance completes the command that takes in an operator's rebalance, or one of its own that has failed.
func afterRebalance(t *state.Topology, c state.Scale) *state.Scale {
	c.Action = advisor.Hold
	switch failure := t.Rebalance.Failure; {
	case !t.Autoscaled():
		c.Reason = "an operator has rebalanced it, so nothing is given back for five minutes"
		c.Memory, c.Workers = advisor.Memory{Keep: operatorsKeep}, t.AskedWidth().Workers
	case failure.Worker == control.WorkerID{}: // no worker has failed, so another topology was quicker to take the room
		c.Reason, c.Memory.Trial = "there was no room for the new size after all: "+control.Clip(failure.Text, maxReason), nil
	default:
		c.Reason = "it could not start at another size: " + control.Clip(failure.Text, maxReason)
		c.Memory = c.Memory.Failed(advisor.Size(t.Size()), c.Reason)
	}
	return &c
}

const maxReason = 400

// survey returns what the advisor needs to know, with the costs of the latest intervals.
func (sc *scaler) survey(s *state.Cluster, t *state.Topology) *advisor.Survey {
	pressed, readings := sc.loads[len(sc.loads)-1].Pressed(), sc.readings
	if pressed {
		readings = keepLast(readings, pressedIntervals+1)
	}
	start, end := readings[0], readings[len(readings)-1]
	survey := planner.Survey(s, t)
	interval, usage := between(t, start, end)
	survey.Limits, survey.Usage = advisor.LimitsOf(&t.Spec), usage
	flows, weights := interval.Sample(rates.Production).Flows, weights(&t.Spec, spoutLoads(t, start, end))
	for i := range survey.Job.Components {
		c := &survey.Job.Components[i]
		if flow := flows[c.Name]; flow > 0 && interval.Roots >= enoughRoots && rates.HasRate(&t.Spec.Components[i]) {
			c.PerRoot = flow
		}
		if pressed {
			c.PerRoot *= weights[i]
		}
	}
	return survey
}

// scaleOrTune returns the autoscaler's command, if it has one that is due, and otherwise the tuner's.
func (r reconciler) scaleOrTune() []state.Command {
	sc := r.v.scalers[r.t.ID]
	if sc == nil || sc.decision == nil || !r.isDue(sc.decision) {
		return r.tune()
	}
	c := *sc.decision
	c.At = r.now
	return []state.Command{c}
}

// isDue reports whether a decision still applies, and need not wait. The next interval brings a new one.
func (r reconciler) isDue(c *state.Scale) bool {
	t, latest := r.t, keepLast(r.t.Scaling.Decisions, 1)
	switch {
	case c.After != t.Scaling.Revision || c.Generation != t.Generation || !r.s.Steady(t) || t.Rebalance.Pending || whyNotScaled(t) != "":
		return false
	case c.Size != nil: // the slots of a topology that is between two generations only look free
		return !slices.ContainsFunc(r.s.OldestFirst(), func(other *state.Topology) bool { return other.Live() && !other.Placed() && other.Waiting == "" })
	case c.Action == advisor.Hold && c.Memory.Limit != "" && t.Scaling.Memory.Limit != "" && len(latest) > 0:
		return r.now.Sub(latest[0].At) >= holdEvery
	}
	return true
}
