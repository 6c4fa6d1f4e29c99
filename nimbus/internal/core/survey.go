package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Survey returns what a client needs to plan for t, or nil unless all its workers have a supervisor.
func (v *View) Survey(s *State, t *Topology) *advisor.Survey {
	if !t.active() || t.vacant() {
		return nil
	}
	survey := s.survey(t)
	if g := v.gauges[t.ID]; g != nil && g.workers[0].Generation == t.Generation {
		survey.Usage = g.usage
	}
	return survey
}

func (s *State) survey(t *Topology) *advisor.Survey {
	p := s.planner()
	survey := &advisor.Survey{Name: t.Spec.Name, Supervisors: p.candidates(&t.Submission, t.held()), Placement: t.placement()}
	for _, w := range t.Workers {
		if !slices.ContainsFunc(survey.Supervisors, func(s scheduler.Supervisor) bool { return s.Name == w.Host.Name }) {
			survey.Supervisors = append(survey.Supervisors, scheduler.Supervisor{Name: w.Host.Name, Class: w.Class})
		}
	}
	survey.Job = p.job(&t.Submission, survey.Supervisors)
	survey.Job.Current, survey.Job.Colocate = survey.Placement.Supervisors(), true
	for i := range t.Spec.Components {
		survey.Splits = append(survey.Splits, rates.Split(&t.Spec.Components[i]))
	}
	return survey
}

// forecasts returns that of t's placement, and that of the one it would get now. They are the same if it
// would get none.
func (s *State) forecasts(t *Topology) (now, next scheduler.Forecast) {
	survey := s.survey(t)
	now = scheduler.Predict(survey.Supervisors, &survey.Job, survey.Placement)
	if p := scheduler.Place(survey.Supervisors, &survey.Job); p.Obstacle == "" {
		return now, scheduler.Predict(survey.Supervisors, &survey.Job, p)
	}
	return now, now
}

// wouldMove reports whether a running topology would be placed otherwise under a policy, or its own if
// that is empty, and for more than noise.
func (s *State) wouldMove(t *Topology, policy scheduler.Policy) bool {
	own := cmp.Or(t.Steering.Policy, scheduler.Fastest)
	if policy != "" && policy != own {
		return true
	}
	if !t.active() || t.vacant() || own != scheduler.Fastest {
		return false
	}
	now, next := s.forecasts(t)
	return now.Late && !next.Late || next.PerSecond > 1.02*now.PerSecond
}

// mostRates is how many a status holds.
const mostRates = 8192

func (s *State) placementStatus(t *Topology) control.Placement {
	course := &t.Course
	status := control.Placement{
		Policy: cmp.Or(t.Steering.Policy, scheduler.Fastest), Anchor: t.anchor(), Moves: course.Moves, Reason: course.Reason,
		Settled: !course.Trial.Active && !course.Moving && !course.Probe, Trial: course.Trial, Rates: []control.Rate{},
	}
	if t.short() && t.live() {
		status.Has, status.Asked = t.Width(), t.asked()
	}
	if course.Trial.Active && t.live() {
		p := s.planner()
		status.Trial.Left = len(p.untried(t, p.candidates(&t.Submission, t.held())))
	}
	known := s.profile(t.Spec.Name)
	for i := 0; i < len(t.Spec.Components) && len(status.Rates) < mostRates; i++ {
		name := t.Spec.Components[i].Name
		for _, class := range slices.Sorted(maps.Keys(known.Rates[name])) {
			rate := known.Rates[name][class]
			status.Rates = append(status.Rates, control.Rate{Component: name, Class: class, PerSecond: rate.PerSecond, Source: string(rate.Source)})
		}
	}
	return status
}
