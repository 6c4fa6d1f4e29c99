package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// planner gives out the free slots of one state.
type planner struct {
	s    *State
	free slots
	// desperate counts flapping supervisors in, for a topology that has run and has nowhere else to go.
	desperate bool
	// ahead is set once it has given out commands that the state does not show yet.
	ahead bool
}

func (s *State) planner() planner { return planner{s: s, free: s.free()} }

// candidates returns the supervisors that can run a submission, which may use credit besides what
// is free.
func (p planner) candidates(sub *control.Submission, credit slots) []scheduler.Supervisor {
	candidates, reserved := make([]scheduler.Supervisor, 0, len(p.s.Supervisors)), p.s.reserved(sub.Spec.Name)
	for _, name := range slices.Sorted(maps.Keys(p.s.Supervisors)) {
		o := p.s.Supervisors[name]
		if !PolicyOf(sub).ChoosesSupervisors || !o.Leaving && o.Platform == sub.Program.Platform && o.Protocol == sub.Program.Protocol && (p.desperate || !p.s.flapping(name)) {
			candidates = append(candidates, scheduler.Supervisor{
				Name: name, Class: o.Class, Tags: o.Tags, Free: p.free[o.Host] + credit[o.Host], Memory: max(0, o.Memory-reserved[o.Host]),
			})
		}
	}
	return candidates
}

// job returns a submission with what is known of it on the supervisors' classes.
func (p planner) job(sub *control.Submission, supervisors []scheduler.Supervisor) scheduler.Job {
	classes := map[string]bool{}
	for _, s := range supervisors {
		classes[s.Class] = true
	}
	job := p.s.profile(sub.Spec.Name).Job(&sub.Spec, slices.Collect(maps.Keys(classes)))
	job.Slots, job.Policy = sub.Slots, sub.Steering.Policy
	return job
}

// plan places a whole generation. With crowd, a supervisor may get several of its workers. current holds
// the supervisor that each task has had, or is nil.
func (p planner) plan(sub *control.Submission, credit slots, crowd bool, current []string) scheduler.Placement {
	candidates := p.candidates(sub, credit)
	placement := p.place(sub, candidates, crowd, current)
	if placement.Obstacle == "" || !PolicyOf(sub).ChoosesSupervisors {
		return placement
	}
	if misfit := p.misfit(sub.Program); misfit != "" && len(candidates) < sub.Spec.Workers {
		placement.Obstacle = fmt.Sprintf("too few supervisors can run it (%d needed, %d found): %s", sub.Spec.Workers, len(candidates), misfit)
	}
	for _, name := range slices.Sorted(maps.Keys(p.s.Losses)) {
		if p.s.flapping(name) && p.s.Supervisors[name] != nil && !p.desperate {
			placement.Obstacle += fmt.Sprintf("; %s is flapping, and gets no work until it has stayed for %v", name, probation)
			break
		}
	}
	return placement
}

func (p planner) place(sub *control.Submission, supervisors []scheduler.Supervisor, crowd bool, current []string) scheduler.Placement {
	job := p.job(sub, supervisors)
	if job.Colocate = crowd; len(current) == job.Tasks() {
		job.Current = current
	}
	return scheduler.Place(supervisors, &job)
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

// placements finds slots for the generations and workers that wait.
func placements(in pass, topologies []*Topology) (commands []Command) {
	s, now := in.s, in.now
	p := planner{s: s}
	moved := map[control.ID]bool{}
	for _, t := range s.byClaim(topologies) {
		due := t.Stage.Public() == control.Submitted && in.age(t) >= backoff(t.Crashes)
		vacancies := in.vacancies(t)
		if !due && vacancies == nil || moved[t.Predecessor] {
			continue
		}
		if p.free == nil {
			p.free = s.free()
		}
		var planned []Command
		free := maps.Clone(p.free)
		if step := (Step{t.ID, t.Generation, now}); due {
			planned = p.generation(t, step)
		} else {
			planned = p.fill(t, step, vacancies)
		}
		steps := in.useful(planned)
		if len(steps) < len(planned) && steps == nil { // what is held back takes no slots
			p.free = free
		}
		commands, moved[t.ID] = append(commands, steps...), steps != nil
		p.ahead = p.ahead || slices.ContainsFunc(steps, func(c Command) bool { return c.kind() != Hold{}.kind() })
		if steps != nil && t.needsMemory() { // which the next topology must see taken
			break
		}
	}
	return commands
}

// byClaim returns the order in which topologies get free slots. One that nimbus is moving gets its own
// back. Then those that ask for least go first, and of those the oldest.
func (s *State) byClaim(oldestFirst []*Topology) []*Topology {
	claim := func(t *Topology) int {
		if s.standsBy(t) { // so that it follows the version before it
			t = s.partner(t)
		}
		if t.Course.Moving {
			return 0
		}
		return t.Spec.Workers * t.Slots
	}
	return slices.SortedStableFunc(slices.Values(oldestFirst), func(a, b *Topology) int { return cmp.Compare(claim(a), claim(b)) })
}

// vacancies returns t's vacant places whose back-off is over.
func (p pass) vacancies(t *Topology) (indexes []int) {
	for i := range t.Workers {
		if w := &t.Workers[i]; t.active() && w.Vacant && p.v.ticks-p.since(t.worker(i), control.Submitted) >= backoff(w.Crashes) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// generation places all of t's workers. It crowds them only to keep a topology going.
func (p planner) generation(t *Topology, step Step) []Command {
	if former := p.retreat(t); former != nil {
		allot := Allot{Move: Move{Step: step, Reason: "it cannot start where it was moved to"}, Width: former.Width()}
		return append([]Command{allot}, p.generation(former, step)...)
	}
	credit := spare(t, p.s.partner(t))
	placement := p.next(t, credit)
	switch {
	case placement.Obstacle == "":
		assign := Assign{Step: step, Placement: placement.Tasks, Tried: placement.tried}
		for _, name := range placement.Workers {
			assign.Hosts = append(assign.Hosts, p.take(t, name, credit))
		}
		return []Command{assign}
	case t.Fallback != nil:
		return []Command{Retire{Step: step, Cause: &control.Failure{Text: placement.Obstacle}, Revert: true}}
	}
	return p.wait(t, step, placement.Obstacle)
}

// wait has others make room for t, or narrows it. Failing that it waits on, if it has ever run.
func (p planner) wait(t *Topology, step Step, obstacle string) []Command {
	if p.ahead {
		return nil
	}
	commands, why, ok := p.relieve(t, step, obstacle)
	if !ok && !t.Stage.Established() && t.Policy().NeedsRoom {
		return []Command{End{Step: step, Failure: &control.Failure{Text: why}}}
	}
	return append(commands, hold(t, step, why)...)
}

// next returns where t's next generation goes.
func (p planner) next(t *Topology, credit slots) round {
	origin := t.Course.Origin
	if t.stranded() && p.hasRoomFor(t, origin) {
		return round{Placement: origin}
	}
	if t.Share.Keep != nil {
		kept := t.kept(p.candidates(&t.Submission, credit))
		if placement := p.place(&t.Submission, kept, true, origin.Supervisors()); placement.Obstacle == "" {
			return round{Placement: placement}
		}
	}
	if t.Course.Trial.Active {
		if r := p.trial(t, credit, true); r.tried != nil {
			return r
		}
	}
	placement := p.plan(&t.Submission, credit, t.Stage.Established(), origin.Supervisors())
	if p.desperate = true; placement.Obstacle != "" && t.Stage.Established() {
		placement = p.plan(&t.Submission, credit, true, origin.Supervisors())
	}
	return round{Placement: placement}
}

// refuge returns a supervisor for one of t's workers, or else why there is none.
func (p planner) refuge(t *Topology, credit slots, at scheduler.Placement, worker int) (name, obstacle string) {
	for _, p.desperate = range []bool{false, true} {
		candidates := p.candidates(&t.Submission, credit)
		if name, obstacle = scheduler.Relocate(candidates, new(p.job(&t.Submission, candidates)), at, worker); name != "" {
			break
		}
	}
	return name, obstacle
}

// fill starts each worker again where it was, or else on another supervisor.
func (p planner) fill(t *Topology, step Step, vacancies []int) (commands []Command) {
	credit := spare(t, p.s.partner(t))
	at, reason := t.placement(), ""
	for _, i := range vacancies {
		host := t.Workers[i].Host
		if !p.s.joined(host) || p.s.leaving(host) {
			name, obstacle := p.refuge(t, credit, at, i)
			if at.Workers[i] = name; name == "" {
				reason = cmp.Or(reason, fmt.Sprintf("worker %d has lost its supervisor, and %s", i, obstacle))
				continue
			}
			host = p.take(t, name, credit)
		}
		commands = append(commands, Launch{Worker: t.worker(i), Host: host})
	}
	if commands != nil {
		return commands
	}
	return p.wait(t, step, reason)
}

func hold(t *Topology, step Step, reason string) []Command {
	if t.Waiting == reason {
		return nil
	}
	return []Command{Hold{Step: step, Reason: reason}}
}
