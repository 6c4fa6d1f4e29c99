package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// PlaceAhead returns the commands that place t's next generation beside the present one, whose slots it may use. If
// there is no room for both, they drain the present one first. A size that would not fit even then is given up.
func (p *Planner) PlaceAhead(t *state.Topology, now time.Time, keep Filter) []state.Command {
	step, next, own, free := t.Step(now), t.Upcoming(), t.HeldSlots(), maps.Clone(p.free)
	var planned state.Command
	switch r := p.nextPlacement(next, own); {
	case r.Obstacle == "" && p.hasMemoryForBoth(t, next, r):
		prepare := state.Prepare{Assign: state.Assign{Step: step, Placement: r.Tasks, Tried: r.tried}, Discarded: t.Discarded}
		for _, name := range r.Workers {
			prepare.Hosts = append(prepare.Hosts, p.take(next, name, own))
		}
		planned = prepare
	case p.pending: // the commands before may have taken the room, or may make some
		return nil
	case r.Obstacle != "" && t.NextSize != nil:
		planned = state.Discard{Step: step, Discarded: t.Discarded, Cause: &control.Failure{Text: r.Obstacle}, Abandon: true}
	default:
		planned = state.Switch{Step: step}
	}
	commands := keep([]state.Command{planned})
	if commands == nil {
		p.free = free
	}
	p.pending = p.pending || commands != nil
	return commands
}

// hasMemoryForBoth reports whether the supervisors of a round can hold next's tasks beside those of t.
func (p Planner) hasMemoryForBoth(t, next *state.Topology, r round) bool {
	if !NeedsMemory(t) {
		return true
	}
	reserved, supervisors := reservedMemory(p.s, ""), r.Supervisors()
	for id, task := range next.Spec.Tasks() {
		reserved[p.s.Supervisors[supervisors[id]].Host] += next.Spec.Components[task.Component].Needs.Memory
	}
	return !slices.ContainsFunc(r.Workers, func(name string) bool {
		supervisor := p.s.Supervisors[name]
		return reserved[supervisor.Host] > supervisor.Memory
	})
}
