package core

import (
	"slices"

	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// round is a placement, with the pairs that it tries for the first time.
type round struct {
	scheduler.Placement
	tried []scheduler.Pair
}

// trial returns the next round of measuring t, which may use credit besides what is free. There is none if
// it would try nothing. Unless a trial has begun, the pairs that t is on now are no reason for one.
func (p planner) trial(t *Topology, credit slots, begun bool) (r round) {
	candidates := p.candidates(&t.Submission, credit)
	wanted := p.untried(t, candidates)
	if !begun {
		wanted = without(wanted, t.pairs())
	}
	if len(wanted) == 0 {
		return round{}
	}
	job := p.job(&t.Submission, candidates)
	job.Colocate = t.Stage.Established()
	p.s.profile(t.Spec.Name).Bar(&job, wanted)
	if r.Placement = scheduler.Trial(candidates, &job, wanted); r.Obstacle != "" {
		return round{}
	}
	var placed []scheduler.Pair
	supervisors := r.Supervisors()
	for id, task := range t.Spec.Tasks() {
		if c := &job.Components[task.Component]; c.Fraction(task.Index) > 0 {
			placed = append(placed, scheduler.Pair{Component: c.Name, Class: p.s.Supervisors[supervisors[id]].Class})
		}
	}
	if r.tried = without(wanted, without(wanted, placed)); len(r.tried) == 0 {
		return round{}
	}
	return r
}

// untried returns the pairs that t could be measured on. A benchmark wants them all, and an exploration
// only those that have tuples and no rate.
func (p planner) untried(t *Topology, candidates []scheduler.Supervisor) (pairs []scheduler.Pair) {
	known, job := p.s.profile(t.Spec.Name), t.Spec.Job()
	benchmark := t.Course.Trial.Active && t.Course.Trial.ID != ""
	for i := range job.Components {
		c, classes := &job.Components[i], map[string]bool{}
		if !rates.Timed(&t.Spec.Components[i]) || !benchmark && known.Rates[c.Name] == nil {
			continue
		}
		for _, s := range candidates {
			if _, rated := known.Rates[c.Name][s.Class]; (benchmark || !rated) && !classes[s.Class] && s.Free >= t.Slots && c.Accepts(&s) {
				classes[s.Class], pairs = true, append(pairs, scheduler.Pair{Component: c.Name, Class: s.Class})
			}
		}
	}
	return without(pairs, t.Course.Tried)
}

func without(pairs, others []scheduler.Pair) []scheduler.Pair {
	set := map[scheduler.Pair]bool{}
	for _, pair := range others {
		set[pair] = true
	}
	return slices.DeleteFunc(slices.Clone(pairs), func(pair scheduler.Pair) bool { return set[pair] })
}
