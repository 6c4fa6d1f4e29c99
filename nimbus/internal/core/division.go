package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// division is a width that a topology can have, once others have made some cuts.
type division struct {
	width control.Width
	cuts  []cut
}

// cut narrows a topology on some of the supervisors that it has, so that it stays out of the room that is made.
type cut struct {
	of     *Topology
	width  control.Width
	keep   []string
	spared map[string]int64
}

func (d division) donors() string {
	var names []string
	for _, c := range d.cuts {
		names = append(names, c.of.Spec.Name)
	}
	return strings.Join(names, " and ")
}

// divide returns the best width that t can fairly have, with credit besides the free slots. If t runs in
// full, that is more than it has.
func (p planner) divide(t *Topology, credit slots) (division, bool) {
	others := slices.DeleteFunc(p.s.oldestFirst(), func(other *Topology) bool {
		return !other.active() || other.Spec.Name == t.Spec.Name || p.s.unyielding(other) != ""
	})
	if len(others) == 0 && t.rigid() != "" {
		return division{}, false
	}
	for _, width := range p.s.wishes(t) {
		if cuts, ok := p.makeRoom(t, width, credit, others); ok {
			return division{width, cuts}, true
		}
	}
	return division{}, false
}

// wishes returns the widths to try for t, in order. Those within its share come first, so that it does
// not take what it would soon have to give up.
func (s *State) wishes(t *Topology) []control.Width {
	if t.rigid() != "" || t.active() && t.vacant() {
		return []control.Width{t.Width()}
	}
	total, claims := 0, []deadline.Claim{{Demand: float64(t.asked().Total()), Weight: 1}}
	for _, supervisor := range s.Supervisors {
		total += supervisor.Slots
	}
	for _, other := range s.oldestFirst() {
		if other.live() && other.Spec.Name != t.Spec.Name && !s.standsBy(other) {
			claims = append(claims, deadline.Claim{Demand: float64(other.asked().Total()), Weight: 1})
		}
	}
	share := deadline.FairShares(float64(total), claims)[0]
	widths := slices.DeleteFunc(within(t.asked()), func(w control.Width) bool { return t.active() && w.Total() <= t.Width().Total() })
	if fair := slices.IndexFunc(widths, func(w control.Width) bool { return float64(w.Total()) <= share }); fair > 0 {
		return slices.Concat(widths[fair:], widths[:fair])
	}
	return widths
}

// within returns the widths up to a limit, those with most slots first, and of those with most workers.
// Large numbers go down by an eighth at a time, so that the list stays short.
func within(limit control.Width) (widths []control.Width) {
	for workers := limit.Workers; workers > 0; workers -= max(1, workers/8) {
		for slots := limit.Slots; slots > 0; slots -= max(1, slots/8) {
			widths = append(widths, control.Width{Workers: workers, Slots: slots})
		}
	}
	slices.SortStableFunc(widths, func(a, b control.Width) int { return cmp.Compare(b.Total(), a.Total()) })
	return widths
}

// makeRoom returns the cuts that let t have a width, and leave each of the others at least as many slots.
func (p planner) makeRoom(t *Topology, width control.Width, credit slots, others []*Topology) ([]cut, bool) {
	need, most := width.Total(), 0
	donors := slices.DeleteFunc(slices.Clone(others), func(other *Topology) bool { return other.Width().Total() <= need })
	reach := slots{}
	maps.Copy(reach, credit)
	for _, donor := range donors {
		most += donor.Width().Total() - need
		for host, n := range donor.held() {
			reach[host] += n
		}
	}
	if t.active() && t.vacant() {
		at, lost := t.placement(), slices.IndexFunc(t.Workers, func(w Worker) bool { return w.Vacant && (!p.s.joined(w.Host) || p.s.leaving(w.Host)) })
		name, _ := p.refuge(t, reach, at, lost)
		c := p.newClearing(credit, donors)
		if !c.seat([]string{name}, control.Width{Workers: 1, Slots: t.Slots}) {
			return nil, false
		}
		at.Workers[lost] = name
		return c.cuts(need, t.furtherMemory(at))
	}
	for host, n := range p.free {
		most += max(0, n+credit[host])
	}
	if most < need {
		return nil, false
	}
	sub := t.At(width)
	suited := func(supervisors []scheduler.Supervisor) scheduler.Placement {
		return p.sketch(&sub, supervisors, t.Stage.Established() && !t.active())
	}
	candidates := p.candidates(&sub, reach)
	anywhere := suited(candidates)
	if anywhere.Obstacle != "" {
		return nil, false
	}
	// The seats that cost others least may not meet its needs. Those of the sketch do.
	var all []string
	for _, s := range candidates {
		all = append(all, s.Name)
	}
	for _, choices := range [][]string{all, anywhere.Workers} {
		c := p.newClearing(credit, donors)
		if !c.seat(choices, width) {
			continue
		}
		if at := suited(only(candidates, c.seats)); at.Obstacle == "" {
			if cuts, ok := c.cuts(need, t.furtherMemory(at)); ok {
				return cuts, true
			}
		}
	}
	return nil, false
}

// sketch returns any placement of a submission on some supervisors, with no component where it has failed.
func (p planner) sketch(sub *control.Submission, supervisors []scheduler.Supervisor, crowd bool) scheduler.Placement {
	job := p.job(sub, supervisors)
	job.Policy, job.Colocate = scheduler.RoundRobin, crowd
	p.s.profile(sub.Spec.Name).Bar(&job, nil)
	return scheduler.Place(supervisors, &job)
}

func only(supervisors []scheduler.Supervisor, names []string) []scheduler.Supervisor {
	return slices.DeleteFunc(slices.Clone(supervisors), func(s scheduler.Supervisor) bool { return !slices.Contains(names, s.Name) })
}
