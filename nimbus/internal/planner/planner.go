// Package planner turns the cluster's state into placement commands. It decides which supervisors a topology
// may use, how slots are shared among topologies, which rounds a trial has, and whether a move would pay.
// Package scheduler does the search for each single placement.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O, and it never changes the state.
package planner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Planner gives out the free slots of one state, to one topology after another.
//
// Many of its methods take own: slots that are not free, but that the topology in question may use, since it
// or its other version holds them.
type Planner struct {
	s    *state.Cluster
	free state.Slots
	// useFlapping admits flapping supervisors, for a topology that has run and has nowhere else to go.
	useFlapping bool
	// tolerated is how many of the supervisors that a topology avoids are admitted all the same.
	tolerated int
	// pending is set once it has returned commands that the state does not show yet.
	pending bool
}

// New returns a planner that has given out nothing.
func New(s *state.Cluster) *Planner { return &Planner{s: s, free: s.FreeSlots()} }

// Tend returns the next step towards a better use of the cluster, when no topology is in need of a place.
func Tend(s *state.Cluster, topologies []*state.Topology, now time.Time, keep Filter) []state.Command {
	if commands := keep(pardons(s, topologies, now)); commands != nil {
		return commands
	}
	if commands := grow(s, topologies, now, keep); commands != nil {
		return commands
	}
	return spread(s, topologies, now, keep)
}

// candidates returns the supervisors that can run a submission, with the room that each has for it.
func (p Planner) candidates(sub *control.Submission, own state.Slots) []scheduler.Supervisor {
	candidates, reserved := make([]scheduler.Supervisor, 0, len(p.s.Supervisors)), reservedMemory(p.s, sub.Spec.Name)
	chooses, shunned := state.PolicyOf(sub).ChoosesSupervisors, p.shunned(sub)
	for _, name := range slices.Sorted(maps.Keys(p.s.Supervisors)) {
		o := p.s.Supervisors[name]
		unreliable := shunned[o.Host] || !p.useFlapping && p.s.Flapping(name)
		if chooses && (o.Leaving || o.Platform != sub.Program.Platform || o.Protocol != sub.Program.Protocol || unreliable) {
			continue
		}
		candidates = append(candidates, scheduler.Supervisor{
			Name: name, Class: o.Class, Tags: o.Tags, Free: p.free[o.Host] + own[o.Host], Memory: max(0, o.Memory-reserved[o.Host]),
		})
	}
	return candidates
}

// job returns a submission as the scheduler sees it, with its rates on the supervisors' classes.
func (p Planner) job(sub *control.Submission, supervisors []scheduler.Supervisor) scheduler.Job {
	classes := map[string]bool{}
	for _, s := range supervisors {
		classes[s.Class] = true
	}
	job := p.s.Profile(sub.Spec.Name).Job(&sub.Spec, slices.Collect(maps.Keys(classes)))
	job.Slots, job.Policy = sub.Slots, sub.Steering.Policy
	return job
}

// scheduleOn places a whole generation on some supervisors. With colocate, a supervisor may get several of
// its workers. current holds the supervisor that each task has had, or is nil.
func (p Planner) scheduleOn(sub *control.Submission, supervisors []scheduler.Supervisor, colocate bool, current []string) scheduler.Placement {
	job := p.job(sub, supervisors)
	job.Colocate = colocate
	if len(current) == job.Tasks() {
		job.Current = current
	}
	return scheduler.Place(supervisors, &job)
}

// schedule is scheduleOn for all the candidates. Its obstacle also says why other supervisors were left out.
func (p Planner) schedule(sub *control.Submission, own state.Slots, colocate bool, current []string) scheduler.Placement {
	candidates := p.candidates(sub, own)
	placement := p.scheduleOn(sub, candidates, colocate, current)
	if placement.Obstacle == "" || !state.PolicyOf(sub).ChoosesSupervisors {
		return placement
	}
	if why := p.whyIncompatible(sub.Program); why != "" && len(candidates) < sub.Spec.Workers {
		placement.Obstacle = fmt.Sprintf("too few supervisors can run it (%d needed, %d found): %s", sub.Spec.Workers, len(candidates), why)
	}
	for _, name := range slices.Sorted(maps.Keys(p.s.Losses)) {
		if p.s.Flapping(name) && p.s.Supervisors[name] != nil && !p.useFlapping {
			placement.Obstacle += fmt.Sprintf("; %s is flapping, and gets no work until it has stayed for %v", name, state.FlappingPeriod)
			break
		}
	}
	return placement
}

// whyIncompatible says why some supervisors cannot run a program. It returns "" if all can.
func (p Planner) whyIncompatible(program *control.Program) string {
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

// CheckFit returns why a submission cannot be placed on the free slots and its own, or nil if it can.
func CheckFit(s *state.Cluster, sub *control.Submission, own state.Slots) error {
	quick := *sub // any placement will do
	quick.Steering.Policy = scheduler.RoundRobin
	if obstacle := New(s).tolerant().schedule(&quick, own, false, nil).Obstacle; obstacle != "" {
		return errors.New(obstacle)
	}
	return nil
}

// reservedMemory returns the bytes that tasks have reserved, by supervisor. It leaves out the topologies
// with one name. A topology that is moving keeps room for whichever of its two generations remains.
func reservedMemory(s *state.Cluster, except string) map[control.Host]int64 {
	reserved := map[control.Host]int64{}
	for _, t := range s.Topologies {
		if !t.Placed() || t.Spec.Name == except || !NeedsMemory(t) {
			continue
		}
		most := memoryByHost(t)
		if t.Next != nil {
			for host, bytes := range memoryByHost(t.Upcoming()) {
				most[host] = max(most[host], bytes)
			}
		}
		for host, bytes := range most {
			reserved[host] += bytes
		}
	}
	return reserved
}

func memoryByHost(t *state.Topology) map[control.Host]int64 {
	bytes := map[control.Host]int64{}
	for id, task := range t.Spec.Tasks() {
		bytes[t.Workers[t.Placement[id]].Host] += t.Spec.Components[task.Component].Needs.Memory
	}
	return bytes
}

// NeedsMemory reports whether any of t's tasks reserves memory. A planner does not count the memory that it
// has given out, so once it has placed such a topology, the next needs a new state and a new planner.
func NeedsMemory(t *state.Topology) bool {
	return slices.ContainsFunc(t.Spec.Components, func(c spec.Component) bool { return c.Needs.Memory > 0 })
}

// only returns the supervisors with the given names.
func only(supervisors []scheduler.Supervisor, names []string) []scheduler.Supervisor {
	return slices.DeleteFunc(slices.Clone(supervisors), func(s scheduler.Supervisor) bool { return !slices.Contains(names, s.Name) })
}
