package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// A move for a topology's own gain waits for Cooldown after the start, or after the move before. The wait
// doubles with each such move in a row, up to MaxCooldown, so that no misjudgement keeps a topology moving.
const (
	Cooldown    = 10 * time.Second
	MaxCooldown = 10 * time.Minute
)

// WhyUnmovable says why nimbus does not move t by itself. It returns "" if nimbus may.
func WhyUnmovable(t *state.Topology) string {
	switch {
	case t.Steering.Moves == control.MovesNever:
		return "it was submitted with --moves never"
	case t.Steering.Policy != "" && t.Steering.Policy != scheduler.Fastest:
		return fmt.Sprint("it has --placement ", t.Steering.Policy)
	}
	return t.Spec.WhyPinned()
}

// SinceMove returns the time since t started or was last moved.
func SinceMove(t *state.Topology, now time.Time) time.Duration {
	return min(now.Sub(t.Started), now.Sub(t.Movement.Moved))
}

// CooledDown reports whether t has waited long enough to be moved for its own gain.
func CooledDown(t *state.Topology, now time.Time) bool {
	return SinceMove(t, now) >= min(Cooldown<<min(t.Movement.Streak, 10), MaxCooldown)
}

// Streak returns how many moves in a row still lengthen t's cooldown.
func Streak(t *state.Topology, now time.Time) int {
	if SinceMove(t, now) > 2*MaxCooldown {
		return 0
	}
	return t.Movement.Streak
}

// Pays reports whether to move a topology from one placement to another, if it is offered so many roots a
// second and the move stops it for the length of gap.
func Pays(from, to scheduler.Forecast, rootsPerSecond float64, gap time.Duration) bool {
	const (
		payback   = time.Minute // the gain must make up for the gap within this time
		minGain   = 0.1         // noise may explain a smaller gain
		saturated = 0.75        // a bottleneck that is less busy than this holds nothing up
	)
	if from.Late != to.Late {
		return from.Late
	}
	gain := to.PerSecond/from.PerSecond - 1
	return from.PerSecond > 0 && rootsPerSecond >= saturated*from.PerSecond && gain >= minGain &&
		gain*payback.Seconds() > (1+gain)*gap.Seconds()
}

// Survey returns all that it takes to plan for a placed topology, apart from its usage.
func Survey(s *state.Cluster, t *state.Topology) *advisor.Survey {
	p := New(s)
	survey := &advisor.Survey{Name: t.Spec.Name, Supervisors: p.candidates(&t.Submission, t.HeldSlots()), Placement: t.CurrentPlacement()}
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

// Forecasts returns the forecasts for t's present placement, and for the placement that it would get now.
// They are the same if it would get none.
func Forecasts(s *state.Cluster, t *state.Topology) (present, best scheduler.Forecast) {
	survey := Survey(s, t)
	present = scheduler.Predict(survey.Supervisors, &survey.Job, survey.Placement)
	if p := scheduler.Place(survey.Supervisors, &survey.Job); p.Obstacle == "" {
		return present, scheduler.Predict(survey.Supervisors, &survey.Job, p)
	}
	return present, present
}

// WouldMove reports whether a rebalance would place a running topology differently, by more than noise. An
// empty policy stands for the topology's own.
func WouldMove(s *state.Cluster, t *state.Topology, policy scheduler.Policy) bool {
	own := cmp.Or(t.Steering.Policy, scheduler.Fastest)
	if policy != "" && policy != own {
		return true
	}
	if !t.Placed() || t.HasVacancy() || own != scheduler.Fastest {
		return false
	}
	present, best := Forecasts(s, t)
	return present.Late && !best.Late || best.PerSecond > 1.02*present.PerSecond
}
