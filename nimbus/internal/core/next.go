package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
)

const (
	// A topology that has ended is remembered for an hour. Of more than keptEnded, the oldest go
	// as soon as whoever waits for them has had time to hear.
	remembered, rememberedAtLeast = time.Hour, time.Minute
	keptEnded                     = 100
	// One whose checkpoint is still needed waits this long for a version that goes on from it.
	rememberedUnfinished = 30 * 24 * time.Hour
	// recordEvery is how many ticks pass between records of ledgers that nobody asks for.
	recordEvery = 20
)

// Plan is all that [Next] has decided: commands for the state, and notes for the view.
type Plan struct {
	// Commands are to be applied in order. Each of them changes the state.
	Commands []Command

	// started holds the timers that start in this tick.
	started map[stage]bool
	// reviews holds the new review of each topology whose measurements were looked at.
	reviews map[control.ID]review
	// retried says, for each suppressed command that was tried on a copy of the state, whether it works now.
	retried map[Purpose]bool
}

// Next returns the plan that brings s a step closer to what v has heard. It changes neither of them.
//
// The leader passes the plan to [View.Accept], commits its commands, and asks again until there are none.
// Should a command change nothing after all, the leader calls [View.Futile].
func Next(s *State, v *View, now time.Time) Plan {
	if v.calm(s) {
		return Plan{}
	}
	plan := &Plan{started: map[stage]bool{}, reviews: map[control.ID]review{}, retried: map[Purpose]bool{}}
	plan.Commands = pass{s, v, now, plan}.commands()
	return *plan
}

// Accept takes a plan's notes into the view. Nothing may have changed the view since [Next] made the plan.
func (v *View) Accept(plan Plan) {
	for key := range plan.started {
		v.stages[key] = v.ticks
	}
	for id, r := range plan.reviews {
		v.gauges[id].review = r
	}
	for key, works := range plan.retried {
		if works {
			delete(v.futile, key)
		} else {
			v.futile[key] = v.ticks
		}
	}
}

// pass is one call of [Next]. It reads s and v, and writes only to plan.
type pass struct {
	s    *State
	v    *View
	now  time.Time
	plan *Plan
}

func (p pass) commands() []Command {
	s, v, now := p.s, p.v, p.now
	if commands := p.useful(membership(s, v, now)); len(commands) > 0 {
		return commands
	}
	topologies := s.oldestFirst()
	var commands []Command
	moved := map[control.ID]bool{}
	for _, t := range topologies {
		// Two versions move in turn, since what either does depends on the other.
		if t.live() && !moved[t.Predecessor] {
			if steps := p.useful(judge{p, t, Step{t.ID, t.Generation, now}}.steps()); steps != nil {
				commands, moved[t.ID] = append(commands, steps...), true
			}
		}
	}
	if len(commands) > 0 {
		return commands
	}
	if commands := placements(p, topologies); len(commands) > 0 {
		return commands
	}
	if v.ticks%shareEvery == 0 {
		if commands := regrowth(p, topologies); len(commands) > 0 {
			return commands
		}
	}
	if v.ticks%recordEvery == 0 {
		commands = v.Record(topologies...)
	}
	return p.useful(append(commands, forgetEnded(s, topologies, now)...))
}

// since returns the tick in which a timer started. One that has not started does so now.
func (p pass) since(of control.WorkerID, state control.State) uint64 {
	key := stage{of, state}
	if tick, running := p.v.stages[key]; running {
		return tick
	}
	p.plan.started[key] = true
	return p.v.ticks
}

// age returns for how many ticks this leader has seen t in its state.
func (p pass) age(t *Topology) uint64 {
	return p.v.ticks - p.since(control.WorkerID{Submission: t.ID, Generation: t.Generation, Index: wholeGeneration}, t.Stage.Public())
}

// membership makes the state's supervisors those that are heard.
func membership(s *State, v *View, now time.Time) (commands []Command) {
	var gone, come []Offer
	for name, supervisor := range s.Supervisors {
		if h := v.heartbeats[name]; h == nil || h.Host != supervisor.Host {
			gone = append(gone, supervisor.Offer)
		}
	}
	for name, h := range v.heartbeats {
		if !s.joined(h.Host) || h.supersedes(s.Supervisors[name].Offer) {
			come = append(come, h.Offer)
		}
	}
	byName := func(a, b Offer) int { return cmp.Compare(a.Host.Name, b.Host.Name) }
	for _, o := range slices.SortedFunc(slices.Values(gone), byName) {
		commands = append(commands, Leave{Host: o.Host, At: now})
	}
	for _, o := range slices.SortedFunc(slices.Values(come), byName) {
		commands = append(commands, Join{o})
	}
	return append(amnesty(s, now), commands...)
}

// forgetEnded forgets the topologies that ended long enough ago.
func forgetEnded(s *State, topologies []*Topology, now time.Time) (commands []Command) {
	newer := 0
	for _, t := range slices.Backward(topologies) {
		if t.live() || t.unfinished() && s.Named(t.Spec.Name) == t && now.Sub(t.Ended) <= rememberedUnfinished {
			continue
		}
		if age := now.Sub(t.Ended); age > remembered || age > rememberedAtLeast && newer >= keptEnded {
			commands = append(commands, Forget{ID: t.ID})
		}
		newer++
	}
	return commands
}

// judge decides the next step of one live topology.
type judge struct {
	pass
	t    *Topology
	step Step
}

func (j judge) steps() []Command {
	t, v := j.t, j.v
	switch {
	case !t.flowing() && j.superseded():
		return []Command{End{Step: j.step, Yield: true}}
	case (t.Stage == FinalPending || t.Stage == FinalStarting) && j.stuck():
		return []Command{End{Step: j.step, Cut: true}}
	case !t.active():
		return nil
	case v.reached(t, control.Concluded):
		return append(j.glean(), j.conclude(nil)...)
	}
	if commit := v.commit(t, j.step.At); commit != nil {
		return commit
	}
	if deaths := j.deaths(); deaths != nil {
		return append(j.blame(gravest(deaths)), j.recover(deaths)...)
	}
	switch t.Stage.Public() {
	case control.Starting:
		if j.evicted() {
			return []Command{Retire{Step: j.step}}
		}
		if v.reached(t, control.Opened) && !j.s.standsBy(t) {
			return []Command{Start{j.step}}
		}
	case control.Running:
		if t.Wanted != nil || j.evicted() || j.superseded() {
			return []Command{Turn{j.step}}
		}
		return j.steer()
	default:
		return j.boundDrain()
	}
	return nil
}

// superseded reports whether a newer version is ready to take over.
func (j judge) superseded() bool {
	next := j.s.Topologies[j.t.Successor]
	return j.v.reached(next, control.Opened) && (judge{pass: j.pass, t: next}).deaths() == nil
}

// stuck reports whether a last generation cannot start, or has not in the time that the drain has.
func (j judge) stuck() bool {
	t := j.t
	return t.Waiting != "" || t.active() && j.deaths() != nil || t.Policy().TimesOut && j.age(t) > Ticks(t.Within)
}

// evicted reports whether a worker's supervisor is leaving.
func (j judge) evicted() bool {
	return j.t.Policy().ChoosesSupervisors && slices.ContainsFunc(j.t.Workers, func(w Worker) bool { return !w.Vacant && j.s.leaving(w.Host) })
}

// boundDrain cuts a drain short that is out of time, or lacks a worker for which there is no room.
func (j judge) boundDrain() []Command {
	within := cmp.Or(j.t.Within, control.DrainTimeout)
	switch {
	case !j.t.Policy().TimesOut:
		return nil
	case j.t.Waiting != "":
		return j.conclude(&control.Failure{Text: "the drain was cut short, since a worker cannot be placed"})
	case j.t.Course.Moving && j.t.Restarts == j.t.Course.Restarts && !j.t.Stage.StopRequested() && !j.evicted() && !j.superseded():
		return nil // nobody is waiting for it, so it is not worth a tuple
	case j.age(j.t) > Ticks(within):
		return j.conclude(&control.Failure{Text: fmt.Sprintf("the drain was cut short after %v", within)})
	}
	return nil
}

// conclude closes a generation that has finished, or else is cut short for a cause.
func (j judge) conclude(cause *control.Failure) []Command {
	t, final := j.t, j.v.finals(j.t)
	yield := t.Draining() && j.superseded()
	if yield || t.Stage == Stopping || t.Stage.StopRequested() && cause != nil || cause == nil && (t.Stage == Running || j.exhausted()) {
		return []Command{End{Step: j.step, Stats: final, Cut: cause != nil, Yield: yield}}
	}
	return []Command{Retire{Step: j.step, Stats: final, Cause: cause}}
}

// exhausted reports whether the input ended before the drain could stop any spout.
func (j judge) exhausted() bool {
	for i := range j.t.Workers {
		if !j.v.report(j.t.worker(i)).Exhausted {
			return false
		}
	}
	return true
}
