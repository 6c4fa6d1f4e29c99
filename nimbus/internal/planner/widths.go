package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// allocation is a width that a topology can have, once some other topologies have shrunk.
type allocation struct {
	width   control.Width
	shrinks []shrink
}

// shrink gives a donor a smaller width. It ties the donor to some of its supervisors, and to part of their
// memory, so that the donor stays out of the room that it makes.
type shrink struct {
	donor      *state.Topology
	width      control.Width
	keep       []string
	memoryLeft map[string]int64
}

func (a allocation) donorNames() string {
	var names []string
	for _, s := range a.shrinks {
		names = append(names, s.donor.Spec.Name)
	}
	return strings.Join(names, " and ")
}

// allocate returns the best width that t can fairly have. If t runs with all its workers, only a width with
// more slots than it has will do.
func (p Planner) allocate(t *state.Topology, own state.Slots) (allocation, bool) {
	others := slices.DeleteFunc(p.s.OldestFirst(), func(other *state.Topology) bool {
		return !other.Placed() || other.Spec.Name == t.Spec.Name || whyNoDonor(p.s, other) != ""
	})
	if len(others) == 0 && WhyFixedWidth(t) != "" {
		return allocation{}, false
	}
	for _, width := range p.widthsToTry(t) {
		if shrinks, ok := p.shrinksFor(t, width, own, others); ok {
			return allocation{width, shrinks}, true
		}
	}
	return allocation{}, false
}

// widthsToTry returns t's possible widths, in order. Those within its share come first, so that it does not
// take what it would soon have to give up.
func (p Planner) widthsToTry(t *state.Topology) []control.Width {
	if WhyFixedWidth(t) != "" || t.Placed() && t.HasVacancy() {
		return []control.Width{t.Width()}
	}
	total, claims := 0, []deadline.Claim{{Demand: float64(t.AskedWidth().Total()), Weight: 1}}
	for _, supervisor := range p.s.Supervisors {
		total += supervisor.Slots
	}
	for _, other := range p.s.OldestFirst() {
		if other.Live() && other.Spec.Name != t.Spec.Name && !p.s.IsStandby(other) {
			claims = append(claims, deadline.Claim{Demand: float64(other.AskedWidth().Total()), Weight: 1})
		}
	}
	share := deadline.FairShares(float64(total), claims)[0]
	widths := slices.DeleteFunc(widthsUpTo(t.AskedWidth()), func(w control.Width) bool { return t.Placed() && w.Total() <= t.Width().Total() })
	if fair := slices.IndexFunc(widths, func(w control.Width) bool { return float64(w.Total()) <= share }); fair > 0 {
		return slices.Concat(widths[fair:], widths[:fair])
	}
	return widths
}

// widthsUpTo returns the widths up to a limit: the most slots first, and among equals the most workers.
// Large numbers go down by an eighth at a time, so that the list stays short.
func widthsUpTo(limit control.Width) (widths []control.Width) {
	for workers := limit.Workers; workers > 0; workers -= max(1, workers/8) {
		for slots := limit.Slots; slots > 0; slots -= max(1, slots/8) {
			widths = append(widths, control.Width{Workers: workers, Slots: slots})
		}
	}
	slices.SortStableFunc(widths, func(a, b control.Width) int { return cmp.Compare(b.Total(), a.Total()) })
	return widths
}

// shrinksFor returns the shrinks that let t have a width, and leave each donor at least as many slots as t.
func (p Planner) shrinksFor(t *state.Topology, width control.Width, own state.Slots, others []*state.Topology) ([]shrink, bool) {
	need, available := width.Total(), 0
	donors := slices.DeleteFunc(slices.Clone(others), func(other *state.Topology) bool { return other.Width().Total() <= need })
	reachable := state.Slots{}
	reachable.Add(own)
	for _, donor := range donors {
		available += donor.Width().Total() - need
		reachable.Add(donor.HeldSlots())
	}

	if t.Placed() && t.HasVacancy() { // only one worker needs room
		at, lost := t.CurrentPlacement(), slices.IndexFunc(t.Workers, func(w state.Worker) bool { return w.Vacant && p.lost(w.Host) })
		name, _ := p.relocate(t, reachable, at, lost)
		r := p.newReclaim(own, donors)
		if !r.reserve([]string{name}, control.Width{Workers: 1, Slots: t.Slots}) {
			return nil, false
		}
		at.Workers[lost] = name
		return r.shrinks(need, extraMemory(t, at))
	}

	for host, n := range p.free {
		available += max(0, n+own[host])
	}
	if available < need {
		return nil, false
	}
	sub, colocate := t.At(width), t.Stage.Established() && !t.Placed()
	candidates := p.candidates(&sub, reachable)
	anywhere := p.anyPlacement(&sub, candidates, colocate)
	if anywhere.Obstacle != "" {
		return nil, false
	}
	// The supervisors that cost the donors least may not meet t's needs. Those of anywhere do.
	var all []string
	for _, s := range candidates {
		all = append(all, s.Name)
	}
	for _, choices := range [][]string{all, anywhere.Workers} {
		r := p.newReclaim(own, donors)
		if !r.reserve(choices, width) {
			continue
		}
		if at := p.anyPlacement(&sub, only(candidates, r.reserved), colocate); at.Obstacle == "" {
			if shrinks, ok := r.shrinks(need, extraMemory(t, at)); ok {
				return shrinks, true
			}
		}
	}
	return nil, false
}

// anyPlacement returns a quick placement of a submission on some supervisors, with no component on a class
// where it has failed.
func (p Planner) anyPlacement(sub *control.Submission, supervisors []scheduler.Supervisor, colocate bool) scheduler.Placement {
	job := p.job(sub, supervisors)
	job.Policy, job.Colocate = scheduler.RoundRobin, colocate
	p.s.Profile(sub.Spec.Name).ExcludeFailed(&job, nil)
	return scheduler.Place(supervisors, &job)
}

// extraMemory returns, by supervisor, how many more bytes t's tasks would reserve in a placement than now.
func extraMemory(t *state.Topology, at scheduler.Placement) map[string]int64 {
	extra := map[string]int64{}
	for id, task := range t.Spec.Tasks() {
		bytes := t.Spec.Components[task.Component].Needs.Memory
		extra[at.Workers[at.Tasks[id]]] += bytes
		if t.Placed() {
			extra[t.Workers[t.Placement[id]].Host.Name] -= bytes
		}
	}
	maps.DeleteFunc(extra, func(_ string, bytes int64) bool { return bytes <= 0 })
	return extra
}
