package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Next returns the commands that bring s a step closer to what v has seen. Applied to s in order,
// each of them changes it. The leader applies them and asks again, until there are none.
func Next(s *State, v *View, now time.Time) []Command {
	if commands := membership(s, v); len(commands) > 0 {
		return commands
	}
	if commands := lifecycles(s, v, now); len(commands) > 0 {
		return commands
	}
	return placements(s)
}

// membership makes the state's supervisors those that are heard.
func membership(s *State, v *View) (commands []Command) {
	for _, name := range slices.Sorted(maps.Keys(s.Supervisors)) {
		if h, host := v.heartbeats[name], s.Supervisors[name].Host; h == nil || h.Host != host {
			commands = append(commands, Leave{Host: host})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.heartbeats)) {
		if h := v.heartbeats[name]; !s.joined(h.Host) {
			commands = append(commands, Join{Host: h.Host, Slots: h.Slots})
		}
	}
	return commands
}

// lifecycles moves on the topologies whose workers have all come far enough, or have failed.
func lifecycles(s *State, v *View, now time.Time) (commands []Command) {
	for _, t := range s.oldestFirst() {
		if !t.active() {
			continue
		}
		if v.reached(t, control.Concluded) {
			commands = append(commands, End{ID: t.ID, Generation: t.Generation, At: now, Stats: v.sum(t)})
		} else if failure := failure(s, v, t); failure != nil {
			commands = append(commands, End{ID: t.ID, Generation: t.Generation, At: now, Stats: v.sum(t), Failure: failure})
		} else if t.State == control.Starting && v.reached(t, control.Opened) {
			commands = append(commands, Start{ID: t.ID, Generation: t.Generation, At: now})
		}
	}
	return commands
}

// failure returns why t cannot go on, or nil.
func failure(s *State, v *View, t *Topology) *control.Failure {
	for i, host := range t.Hosts {
		w := t.worker(i)
		if r := v.reports[w]; r != nil && r.Phase == control.Broken {
			return &control.Failure{Worker: w, Text: r.Error}
		}
		if !s.joined(host) {
			return &control.Failure{Worker: w, Text: fmt.Sprintf("worker %d was lost with the supervisor %s", i, host.Name)}
		}
		for _, exit := range v.heartbeats[host.Name].Exited {
			if exit.Worker == w {
				return &exit
			}
		}
	}
	return nil
}

// placements asks the scheduler about the topologies that wait.
func placements(s *State) (commands []Command) {
	waiting := slices.DeleteFunc(s.oldestFirst(), func(t *Topology) bool { return t.State != control.Submitted })
	if len(waiting) == 0 {
		return nil
	}
	var snapshot scheduler.Snapshot
	for host, free := range s.free() {
		snapshot.Supervisors = append(snapshot.Supervisors, scheduler.Supervisor{Name: host.Name, Free: free})
	}
	for _, t := range waiting {
		snapshot.Requests = append(snapshot.Requests, scheduler.Request{Spec: &t.Spec, Slots: t.Slots})
	}
	for i, p := range scheduler.Schedule(snapshot) {
		switch t := waiting[i]; {
		case p.Obstacle == "":
			assign := Assign{ID: t.ID, Generation: t.Generation + 1, Placement: p.Tasks}
			for _, name := range p.Workers {
				assign.Hosts = append(assign.Hosts, s.Supervisors[name].Host)
			}
			commands = append(commands, assign)
		case p.Obstacle != t.Waiting:
			commands = append(commands, Hold{ID: t.ID, Reason: p.Obstacle})
		}
	}
	return commands
}
