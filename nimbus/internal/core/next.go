// Package core makes the decisions of nimbus's leader, with the I/O taken out.
//
// It works on two things. A [state.Cluster] is what raft replicates. A [View] is what the leader has heard
// besides, which a new leader learns again from the next heartbeats and reports.
//
//   - [Admit] and [Decide] turn a client's request into a single command.
//   - [Next] derives all that follows from the state and the view, so any leader takes an operation up where
//     another left it.
//   - [View.Announce] turns the outcome into messages.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O.
package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

const (
	// growEvery is how many ticks pass between looks at the topologies that are short of slots.
	growEvery = 4
	// recordEvery is how many ticks pass between records of counts that no client asks for.
	recordEvery = 20

	// A topology that has ended is remembered for keepEnded. If there are more than maxEnded, the oldest go
	// after keepEndedAtLeast, by when whoever waits for them has had time to hear.
	keepEnded, keepEndedAtLeast = time.Hour, time.Minute
	maxEnded                    = 100
	// keepUnfinished is how long a checkpoint that is still needed waits for a version that goes on from it.
	keepUnfinished = 30 * 24 * time.Hour
)

// Plan is all that [Next] has decided: commands for the state, and notes for the view.
type Plan struct {
	// Commands are to be applied in order. Each of them changes the state.
	Commands []state.Command

	// started holds the timers that start in this tick.
	started map[timer]bool
	// reviews holds the new review of each topology whose measurements were looked at.
	reviews map[control.ID]review
	// retried says, for each suppressed command that was tried on a copy of the state, whether it works now.
	retried map[CommandKey]bool
	// judgements holds the verdict on each live topology, or is nil if the pass did not get to them.
	judgements map[control.ID]judgement
}

// Next returns the plan that brings s a step closer to what v has heard. It changes neither of them.
//
// The leader passes the plan to [View.Accept], commits its commands, and asks again until there are none.
// Should a command change nothing after all, the leader calls [View.Suppress].
func Next(s *state.Cluster, v *View, now time.Time) Plan {
	if v.upToDate(s) {
		return Plan{}
	}
	plan := &Plan{started: map[timer]bool{}, reviews: map[control.ID]review{}, retried: map[CommandKey]bool{}}
	plan.Commands = pass{s, v, now, plan}.commands()
	return *plan
}

// Accept takes a plan's notes into the view. Nothing may have changed the view since [Next] made the plan.
func (v *View) Accept(plan Plan) {
	for key := range plan.started {
		v.timers[key] = v.ticks
	}
	for id, r := range plan.reviews {
		v.gauges[id].review = r
	}
	if plan.judgements != nil {
		v.judgements = plan.judgements
	}
	for key, works := range plan.retried {
		if works {
			delete(v.suppressed, key)
		} else {
			v.suppressed[key] = v.ticks
		}
	}
}

// pass is one call of [Next]. It reads s and v, and writes only to plan.
type pass struct {
	s    *state.Cluster
	v    *View
	now  time.Time
	plan *Plan
}

// commands returns the most urgent kind of work that there is. Each kind relies on the kinds before it
// having been committed.
func (p pass) commands() []state.Command {
	if commands := p.unsuppressed(p.membership()); len(commands) > 0 {
		return commands
	}
	topologies := p.s.OldestFirst()
	if commands := p.lifecycles(topologies); len(commands) > 0 {
		return commands
	}
	if commands := p.placements(topologies); len(commands) > 0 {
		return commands
	}
	if p.v.ticks%growEvery == 0 {
		if commands := planner.Tend(p.s, topologies, p.now, p.allowed); len(commands) > 0 {
			return commands
		}
	}
	commands := p.verdicts(topologies)
	if p.v.ticks%recordEvery == 0 {
		commands = append(commands, p.v.RecordCounts(topologies...)...)
	}
	return p.unsuppressed(append(commands, forgetEnded(p.s, topologies, p.now)...))
}

// allowed returns the commands that may be committed now, or nil if there are none.
func (p pass) allowed(commands []state.Command) []state.Command {
	return p.unsuppressed(p.calm(commands))
}

// membership makes the state's supervisors the same as those that send heartbeats, and clears old losses.
func (p pass) membership() (commands []state.Command) {
	for _, name := range slices.Sorted(maps.Keys(p.s.Losses)) {
		if p.now.Sub(p.s.Losses[name].Last) > state.FlappingPeriod {
			commands = append(commands, state.ClearLosses{Name: name})
		}
	}
	var gone, come []state.Offer
	for name, supervisor := range p.s.Supervisors {
		if h := p.v.heartbeats[name]; h == nil || h.Host != supervisor.Host {
			gone = append(gone, supervisor.Offer)
		}
	}
	for name, h := range p.v.heartbeats {
		if !p.s.Joined(h.Host) || h.Supersedes(p.s.Supervisors[name].Offer) {
			come = append(come, h.Offer)
		}
	}
	byName := func(a, b state.Offer) int { return cmp.Compare(a.Host.Name, b.Host.Name) }
	for _, o := range slices.SortedFunc(slices.Values(gone), byName) {
		commands = append(commands, state.Leave{Host: o.Host, At: p.now})
	}
	for _, o := range slices.SortedFunc(slices.Values(come), byName) {
		commands = append(commands, state.Join{Offer: o})
	}
	return commands
}

// lifecycles takes each live topology a step further. Two versions of a topology take turns, since what
// either does depends on the other.
func (p pass) lifecycles(topologies []*state.Topology) (commands []state.Command) {
	changed := map[control.ID]bool{}
	for _, t := range topologies {
		if t.Live() && !changed[t.Predecessor] {
			steps := p.allowed(p.reconciler(t).next())
			commands, changed[t.ID] = append(commands, steps...), steps != nil
		}
	}
	return commands
}

// placements finds slots for the generations and the workers whose back-off is over.
func (p pass) placements(topologies []*state.Topology) (commands []state.Command) {
	var slots *planner.Planner // made only if it is needed, since that counts all slots
	changed := map[control.ID]bool{}
	for _, t := range planner.InTurn(p.s, topologies) {
		due := t.Live() && !t.Placed() && p.age(t) >= backoff(t.Crashes) && !p.awaitsNextGeneration(t)
		vacancies, ahead := p.vacancies(t), p.dueAhead(t)
		if !due && !ahead && vacancies == nil || changed[t.Predecessor] {
			continue
		}
		if slots == nil {
			slots = planner.New(p.s)
		}
		var steps []state.Command
		if due || vacancies != nil {
			steps = slots.Place(t, vacancies, p.now, p.allowed)
		}
		if ahead && steps == nil {
			steps = slots.PlaceAhead(t, p.now, p.allowed)
		}
		commands, changed[t.ID] = append(commands, steps...), steps != nil
		if steps != nil && planner.NeedsMemory(t) {
			break
		}
	}
	return commands
}

// vacancies returns the indexes of t's vacant workers whose back-off is over.
func (p pass) vacancies(t *state.Topology) (indexes []int) {
	for i := range t.Workers {
		w := &t.Workers[i]
		if t.Placed() && w.Vacant && p.v.ticks-p.since(timer{t.WorkerID(i), control.Submitted}) >= backoff(w.Crashes) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// since returns the tick in which a timer started. A timer that has not started does so now.
func (p pass) since(key timer) uint64 {
	if tick, running := p.v.timers[key]; running {
		return tick
	}
	p.plan.started[key] = true
	return p.v.ticks
}

// age returns for how many ticks this leader has seen t's generation in its present public state.
func (p pass) age(t *state.Topology) uint64 {
	generation := control.WorkerID{Submission: t.ID, Generation: t.Generation, Index: wholeGeneration}
	return p.v.ticks - p.since(timer{generation, t.Stage.Public()})
}

// forgetEnded forgets the topologies that ended long enough ago.
func forgetEnded(s *state.Cluster, topologies []*state.Topology, now time.Time) (commands []state.Command) {
	newer := 0
	for _, t := range slices.Backward(topologies) {
		age := now.Sub(t.Ended)
		if t.Live() || t.Unfinished() && s.Named(t.Spec.Name) == t && age <= keepUnfinished {
			continue
		}
		if age > keepEnded || age > keepEndedAtLeast && newer >= maxEnded {
			commands = append(commands, state.Forget{ID: t.ID})
		}
		newer++
	}
	return commands
}
