package planner

import (
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// A trial measures a topology's components on classes, with one generation for each round. A benchmark is a
// trial that a client asks for, and visits every pair. An exploration is a trial that nimbus begins by itself,
// and visits only the pairs that have no rate.

// round is a placement, with the pairs that it tries for the first time.
type round struct {
	scheduler.Placement
	tried []scheduler.Pair
}

// ShouldExplore reports whether a move would measure a pair that t may be moved for, and is not on now.
func ShouldExplore(s *state.Cluster, t *state.Topology) bool {
	return mayExplore(t) && New(s).trialRound(t, t.HeldSlots(), t.Pairs()).tried != nil
}

// HasNextRound reports whether t's trial has a pair left that can be placed.
func HasNextRound(s *state.Cluster, t *state.Topology) bool {
	return New(s).trialRound(t, t.HeldSlots(), nil).tried != nil
}

// PairsLeft returns how many pairs t's trial has yet to place.
func PairsLeft(s *state.Cluster, t *state.Topology) int {
	p := New(s)
	return len(p.untried(t, p.candidates(&t.Submission, t.HeldSlots())))
}

// mayExplore reports whether t may be moved only to measure it. A live source's tuples would expire in the
// gap, or on a slow class.
func mayExplore(t *state.Topology) bool {
	return t.Steering.Moves == control.MovesExplore ||
		!slices.ContainsFunc(t.Spec.Components, func(c spec.Component) bool { return c.Source.Live && c.Source.Deadline > 0 })
}

// trialRound returns the next round for t, or the zero round if that would try no pair besides those in skip.
func (p Planner) trialRound(t *state.Topology, own state.Slots, skip []scheduler.Pair) round {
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
	var placed []scheduler.Pair
	supervisors := placement.Supervisors()
	for id, task := range t.Spec.Tasks() {
		if c := &job.Components[task.Component]; c.Fraction(task.Index) > 0 {
			placed = append(placed, scheduler.Pair{Component: c.Name, Class: p.s.Supervisors[supervisors[id]].Class})
		}
	}
	if tried := without(wanted, without(wanted, placed)); len(tried) > 0 {
		return round{placement, tried}
	}
	return round{}
}

// untried returns the pairs on which t could still be measured. An exploration leaves out the pairs that
// have a rate, and the components that have never had a tuple.
func (p Planner) untried(t *state.Topology, candidates []scheduler.Supervisor) (pairs []scheduler.Pair) {
	known, job, benchmark := p.s.Profile(t.Spec.Name), t.Spec.Job(), t.Movement.Benchmarking()
	for i := range job.Components {
		c, classes := &job.Components[i], map[string]bool{}
		if !rates.HasRate(&t.Spec.Components[i]) || !benchmark && known.Rates[c.Name] == nil {
			continue
		}
		for _, s := range candidates {
			if _, rated := known.Rates[c.Name][s.Class]; (benchmark || !rated) && !classes[s.Class] && s.Free >= t.Slots && c.Accepts(&s) {
				classes[s.Class], pairs = true, append(pairs, scheduler.Pair{Component: c.Name, Class: s.Class})
			}
		}
	}
	return without(pairs, t.Movement.Tried)
}

func without(pairs, others []scheduler.Pair) []scheduler.Pair {
	set := map[scheduler.Pair]bool{}
	for _, pair := range others {
		set[pair] = true
	}
	return slices.DeleteFunc(slices.Clone(pairs), func(pair scheduler.Pair) bool { return set[pair] })
}
