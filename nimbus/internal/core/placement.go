package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/control"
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

// planner gives out the free slots of one state.
type planner struct {
	s    *State
	free slots
}

// candidates returns the supervisors that can run a submission, which may use credit besides what
// is free.
func (p planner) candidates(sub *control.Submission, credit slots) []scheduler.Supervisor {
	candidates := make([]scheduler.Supervisor, 0, len(p.s.Supervisors))
	for name, o := range p.s.Supervisors {
		if sub.Local() || !o.Leaving && o.Platform == sub.Program.Platform && o.Protocol == sub.Program.Protocol {
			candidates = append(candidates, scheduler.Supervisor{Name: name, Free: p.free[o.Host] + credit[o.Host]})
		}
	}
	return candidates
}

// plan places a whole generation. With crowd, a supervisor may get several of its workers.
func (p planner) plan(sub *control.Submission, credit slots, crowd bool) scheduler.Placement {
	candidates := p.candidates(sub, credit)
	placement := scheduler.Schedule(scheduler.Snapshot{
		Supervisors: candidates, Requests: []scheduler.Request{{Spec: &sub.Spec, Slots: sub.Slots, Crowd: crowd}},
	})[0]
	if placement.Obstacle != "" && len(candidates) < sub.Spec.Workers && !sub.Local() {
		if misfit := p.misfit(sub.Program); misfit != "" {
			placement.Obstacle = fmt.Sprintf("too few supervisors can run it (%d needed, %d found): %s", sub.Spec.Workers, len(candidates), misfit)
		}
	}
	return placement
}

// misfit says why supervisors cannot run a program, if any cannot.
func (p planner) misfit(program *control.Program) string {
	platforms, protocols := map[string]bool{}, map[int]bool{}
	for _, o := range p.s.Supervisors {
		if o.Platform != program.Platform {
			platforms[o.Platform] = true
		} else if o.Protocol != program.Protocol {
			protocols[o.Protocol] = true
		}
	}
	if len(protocols) > 0 {
		return fmt.Sprintf("the program speaks version %d of Gale's protocol, and other supervisors version %d; "+
			"run the same version of Gale everywhere", program.Protocol, slices.Max(slices.Collect(maps.Keys(protocols))))
	}
	if len(platforms) > 0 {
		others := slices.Sorted(maps.Keys(platforms))
		goos, goarch, _ := strings.Cut(others[0], "/")
		return fmt.Sprintf("the binary is for the platform %s, and the others are %s; build it with GOOS=%s GOARCH=%s, and submit that with --binary",
			program.Platform, strings.Join(others, " and "), goos, goarch)
	}
	return ""
}

// take gives a worker of t its slots, from credit first.
func (p planner) take(t *Topology, supervisor string, credit slots) control.Host {
	host := p.s.Supervisors[supervisor].Host
	shared := min(credit[host], t.Slots)
	if shared > 0 {
		credit[host] -= shared
	}
	p.free[host] -= t.Slots - shared
	return host
}

// placements finds slots for the generations and workers that wait, oldest first.
func placements(s *State, v *View, topologies []*Topology, now time.Time) (commands []Command) {
	p := planner{s: s}
	moved := map[control.ID]bool{}
	for _, t := range topologies {
		due := t.State == control.Submitted && v.age(t) >= backoff(t.Crashes)
		vacancies := v.vacancies(t)
		if !due && vacancies == nil || moved[t.Predecessor] {
			continue
		}
		if p.free == nil {
			p.free = s.free()
		}
		var steps []Command
		if step := (Step{t.ID, t.Generation, now}); due {
			steps = p.generation(t, step)
		} else {
			steps = p.fill(t, step, vacancies)
		}
		commands, moved[t.ID] = append(commands, steps...), steps != nil
	}
	return commands
}

// vacancies returns t's vacant places whose back-off is over.
func (v *View) vacancies(t *Topology) (indexes []int) {
	for i := range t.Workers {
		if w := &t.Workers[i]; t.active() && w.Vacant && v.ticks-v.since(t.worker(i), control.Submitted) >= backoff(w.Crashes) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// generation places all of t's workers. It crowds them only to keep a topology going.
func (p planner) generation(t *Topology, step Step) []Command {
	credit := spare(t, p.s.partner(t))
	placement := p.plan(&t.Submission, credit, t.Proven)
	failure := &control.Failure{Text: placement.Obstacle}
	switch {
	case placement.Obstacle == "":
		assign := Assign{Step: step, Placement: placement.Tasks}
		for _, name := range placement.Workers {
			assign.Hosts = append(assign.Hosts, p.take(t, name, credit))
		}
		return []Command{assign}
	case t.Fallback != nil:
		return []Command{Retire{Step: step, Cause: failure, Revert: true}}
	case !t.Proven && !t.Local():
		return []Command{End{Step: step, Failure: failure}}
	}
	return hold(t, step, placement.Obstacle)
}

// fill starts each worker again where it was, or else on another supervisor.
func (p planner) fill(t *Topology, step Step, vacancies []int) (commands []Command) {
	credit := spare(t, p.s.partner(t))
	var peers []string
	for i := range t.Workers {
		peers = append(peers, t.Workers[i].Host.Name)
	}
	for _, i := range vacancies {
		host := t.Workers[i].Host
		if !p.s.joined(host) || p.s.leaving(host) {
			peers[i] = ""
			name := scheduler.Refuge(p.candidates(&t.Submission, credit), t.Slots, peers)
			if name == "" {
				continue
			}
			host, peers[i] = p.take(t, name, credit), name
		}
		commands = append(commands, Launch{Worker: t.worker(i), Host: host})
	}
	if commands != nil {
		return commands
	}
	return hold(t, step, fmt.Sprintf("worker %d has lost its supervisor, and no other has room for it (slots: %d); add a supervisor, or stop a topology",
		vacancies[0], t.Slots))
}

func hold(t *Topology, step Step, reason string) []Command {
	if t.Waiting == reason {
		return nil
	}
	return []Command{Hold{Step: step, Reason: reason}}
}
