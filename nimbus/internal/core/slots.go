package core

import (
	"maps"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// slots counts them by supervisor.
type slots map[control.Host]int

// held returns the slots of t's workers.
func (t *Topology) held() slots {
	if !t.active() {
		return nil
	}
	held := make(slots, len(t.Workers))
	for i := range t.Workers {
		held[t.Workers[i].Host] += t.Slots
	}
	return held
}

// spare returns the slots that partner has and t has not. Two versions of a topology never run at
// once, so they share their slots, and a replacement needs no room for both.
func spare(t, partner *Topology) slots {
	spare, own := partner.held(), t.held()
	for host, n := range spare {
		spare[host] = max(0, n-own[host])
	}
	return spare
}

// use calls f with each share of a supervisor's slots that is in use.
func (s *State) use(f func(host control.Host, n int)) {
	for _, t := range s.Topologies {
		switch {
		case !t.active():
		case s.standsBy(t):
			for host, n := range spare(s.partner(t), t) {
				f(host, n)
			}
		default:
			for i := range t.Workers {
				f(t.Workers[i].Host, t.Slots)
			}
		}
	}
}

// free returns the slots that no worker has. It may also list supervisors that are gone.
func (s *State) free() slots {
	free := make(slots, len(s.Supervisors))
	for _, supervisor := range s.Supervisors {
		free[supervisor.Host] = supervisor.Slots
	}
	s.use(func(host control.Host, n int) { free[host] -= n })
	return free
}

// hasRoom reports whether t can have a further worker on each of hosts.
func (s *State) hasRoom(t *Topology, hosts ...control.Host) bool {
	room, credit := slots{}, spare(t, s.partner(t))
	for _, host := range hosts {
		if !s.joined(host) {
			return false
		}
		room[host] = s.Supervisors[host.Name].Slots + credit[host]
	}
	s.use(func(host control.Host, n int) {
		if _, asked := room[host]; asked {
			room[host] -= n
		}
	})
	for _, host := range hosts {
		if room[host] -= t.Slots; room[host] < 0 {
			return false
		}
	}
	return true
}

// reserved returns the bytes of memory that tasks have, by supervisor, leaving out the topologies of one name.
func (s *State) reserved(but string) map[control.Host]int64 {
	reserved := map[control.Host]int64{}
	for _, t := range s.Topologies {
		if t.active() && t.Spec.Name != but && t.needsMemory() {
			for id, task := range t.Spec.Tasks() {
				reserved[t.Workers[t.Placement[id]].Host] += t.Spec.Components[task.Component].Needs.Memory
			}
		}
	}
	return reserved
}

// furtherMemory returns the bytes that t's tasks would reserve in a placement beyond what they do now, by supervisor.
func (t *Topology) furtherMemory(at scheduler.Placement) map[string]int64 {
	further := map[string]int64{}
	for id, task := range t.Spec.Tasks() {
		bytes := t.Spec.Components[task.Component].Needs.Memory
		if further[at.Workers[at.Tasks[id]]] += bytes; t.active() {
			further[t.Workers[t.Placement[id]].Host.Name] -= bytes
		}
	}
	maps.DeleteFunc(further, func(_ string, bytes int64) bool { return bytes <= 0 })
	return further
}

func (t *Topology) needsMemory() bool {
	return slices.ContainsFunc(t.Spec.Components, func(c spec.Component) bool { return c.Needs.Memory > 0 })
}
