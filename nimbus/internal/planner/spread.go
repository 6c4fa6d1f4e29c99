package planner

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Supervisors that are started together join one by one. A topology that had none waits until the first of them
// has run for gatherFor, and workers are spread only once the last has run for settleFor.
const (
	gatherFor = 2 * time.Second
	settleFor = 5 * time.Second
)

// startedWithin reports whether a supervisor has run for less than d. It goes by the supervisor's own clock, so a
// clock that is far off makes nobody wait.
func startedWithin(host control.Host, now time.Time, d time.Duration) bool {
	return now.Sub(time.Unix(0, host.Boot)).Abs() < d
}

// awaitsSupervisors reports whether all supervisors have only just started, and t lacks some that may be about to.
// A topology that has merely lost one supervisor of several does not wait.
func (p Planner) awaitsSupervisors(t *state.Topology, now time.Time) bool {
	if !t.Stage.Established() || !t.Policy().ChoosesSupervisors || len(p.s.Supervisors) == 0 {
		return false
	}
	for _, supervisor := range p.s.Supervisors {
		if !startedWithin(supervisor.Host, now, gatherFor) {
			return false
		}
	}
	return len(p.s.Supervisors) < t.AskedWidth().Workers ||
		slices.ContainsFunc(t.Movement.Origin.Workers, func(name string) bool { return p.s.Supervisors[name] == nil })
}

// spread moves one topology whose workers share a supervisor, and need not.
func spread(s *state.Cluster, topologies []*state.Topology, now time.Time, keep Filter) []state.Command {
	if slices.ContainsFunc(topologies, inTransit) {
		return nil
	}
	for _, supervisor := range s.Supervisors {
		if startedWithin(supervisor.Host, now, settleFor) {
			return nil
		}
	}
	p := New(s)
	for _, t := range topologies {
		if !s.Steady(t) || t.Paused || t.Movement.Trial.Active || t.Movement.TrialRound || !CooledDown(t, now) || WhyUnmovable(t) != "" {
			continue
		}
		if commands := keep(p.spread(t, now)); commands != nil {
			return commands
		}
	}
	return nil
}

// inTransit reports whether t is about to take slots that look free.
func inTransit(t *state.Topology) bool {
	return t.Live() && t.Waiting == "" && (t.Movement.Moving || !t.Placed() || t.HasVacancy())
}

// spread returns the move, if there is one, that gives t's workers more supervisors, or one of them a supervisor to itself.
func (p Planner) spread(t *state.Topology, now time.Time) []state.Command {
	move := state.Move{Step: t.Step(now), Reason: "to spread workers that shared a supervisor", Streak: Streak(t, now) + 1}
	at, held := t.CurrentPlacement().Workers, t.HeldSlots()
	if len(held) < len(at) {
		to := p.anyPlacement(&t.Submission, p.candidates(&t.Submission, held), true).Workers
		if len(slices.Compact(slices.Sorted(slices.Values(to)))) > len(held) {
			return []state.Command{move}
		}
	}
	shares := func(w state.Worker) bool {
		return p.s.Joined(w.Host) && p.free[w.Host]+t.Slots < p.s.Supervisors[w.Host.Name].Slots
	}
	if !slices.ContainsFunc(t.Workers, shares) || !p.hasIdleSupervisor() {
		return nil
	}
	candidates := p.candidates(&t.Submission, held)
	for i, w := range t.Workers {
		// Such a supervisor would have been preferred, had it been there. One of another class is a matter of rates.
		better := slices.DeleteFunc(slices.Clone(candidates), func(s scheduler.Supervisor) bool {
			return s.Class != w.Class || !p.idle(p.s.Supervisors[s.Name]) || s.Free <= p.free[w.Host]+t.Slots
		})
		if name, _ := scheduler.Relocate(better, new(p.job(&t.Submission, better)), t.CurrentPlacement(), i); name != "" && shares(w) {
			at[i] = name
			return []state.Command{state.MoveTo{Move: move, Supervisors: at}}
		}
	}
	return nil
}

func (p Planner) idle(s *state.Supervisor) bool { return p.free[s.Host] == s.Slots }

func (p Planner) hasIdleSupervisor() bool {
	for _, supervisor := range p.s.Supervisors {
		if p.idle(supervisor) {
			return true
		}
	}
	return false
}
