package planner

import (
	"slices"

	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// A trial measures a topology's components on classes, with one generation for each round. A benchmark is a
// trial that a client asks for, and visits every combination. An exploration is a trial that nimbus begins by itself,
// and visits only the combinations that have no rate.

// round is a placement, with the combinations that it tries for the first time.
type round struct {
	scheduler.Placement
	tried []scheduler.Combination
}

// ShouldExplore reports whether a move would measure a combination that has no rate, and that t is not on now.
func ShouldExplore(s *state.Cluster, t *state.Topology) bool {
	return New(s).trialRound(t, t.HeldSlots(), t.Combinations()).tried != nil
}

// HasNextRound reports whether t's trial has a combination left that can be placed.
func HasNextRound(s *state.Cluster, t *state.Topology) bool {
	return New(s).trialRound(t, t.HeldSlots(), nil).tried != nil
}

// CombinationsLeft returns how many combinations t's trial has yet to place.
func CombinationsLeft(s *state.Cluster, t *state.Topology) int {
	p := New(s)
	return len(p.untried(t, p.candidates(&t.Submission, t.HeldSlots())))
}

// trialRound returns the next round for t, or the zero round if that would try no combination besides those in skip.
func (p Planner) trialRound(t *state.Topology, own state.Slots, skip []scheduler.Combination) round {
	candidates := p.candidates(&t.Submission, own)
	wanted := without(p.untried(t, candidates), skip)
	if len(wanted) == 0 {
		return round{}
	}
	job := p.job(&t.Submission, candidates)
	job.Colocate = t.Stage.Established()
	p.s.Profile(t.Spec.Name).ExcludeFailed(&job, wanted)
	placement := scheduler.Trial(candidates, &job, wanted)
	if placement.Obstacle != "" {
		return round{}
	}
	var placed []scheduler.Combination
	supervisors := placement.Supervisors()
	for id, task := range t.Spec.Tasks() {
		if c := &job.Components[task.Component]; c.Fraction(task.Index) > 0 {
			placed = append(placed, scheduler.Combination{Component: c.Name, Class: p.s.Supervisors[supervisors[id]].Class})
		}
	}
	if tried := without(wanted, without(wanted, placed)); len(tried) > 0 {
		return round{placement, tried}
	}
	return round{}
}

// untried returns the combinations on which t could still be measured. An exploration leaves out the combinations that
// have a rate, and the components that have never had a tuple.
func (p Planner) untried(t *state.Topology, candidates []scheduler.Supervisor) (combinations []scheduler.Combination) {
	known, job, benchmark := p.s.Profile(t.Spec.Name), t.Spec.Job(), t.Movement.Benchmarking()
	for i := range job.Components {
		c, classes := &job.Components[i], map[string]bool{}
		if !rates.HasRate(&t.Spec.Components[i]) || !benchmark && known.Rates[c.Name] == nil {
			continue
		}
		for _, s := range candidates {
			if _, rated := known.Rates[c.Name][s.Class]; (benchmark || !rated) && !classes[s.Class] && s.Free >= t.Slots && c.Accepts(&s) {
				classes[s.Class], combinations = true, append(combinations, scheduler.Combination{Component: c.Name, Class: s.Class})
			}
		}
	}
	return without(combinations, t.Movement.Tried)
}

func without(combinations, others []scheduler.Combination) []scheduler.Combination {
	set := map[scheduler.Combination]bool{}
	for _, combination := range others {
		set[combination] = true
	}
	return slices.DeleteFunc(slices.Clone(combinations), func(combination scheduler.Combination) bool { return set[combination] })
}
