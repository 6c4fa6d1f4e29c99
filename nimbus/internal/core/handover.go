package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/outcome"
)

// This file takes a topology through a hand-over. state/handover.go lists the steps.

const (
	// A supervisor that is leaving does not wait for ever. If the next generation has not taken over after
	// evictionPatience, the present one is drained without it.
	evictionPatience = 15 * time.Second
	// listenPatience is how long a worker may take to listen, and openPatience how long its tasks may take to open
	// beside the generation before. Either may be waiting for something that the present workers hold.
	listenPatience, openPatience = 10 * time.Second, 30 * time.Second
	// A drain is stuck once no root has ended for stuckAfter, or for stuckWhileHeldAfter if traffic is held for it.
	stuckAfter, stuckWhileHeldAfter = 10 * time.Second, time.Second
)

// The states that a hand-over's timers measure.
const (
	evicting  control.State = "evicting"
	discarded control.State = "discarded"
	listening control.State = "listening"
	inOpen    control.State = "in open"
	inListen  control.State = "in listen"
)

// handOver returns the next step for a running generation that has a reason to make way.
func (r reconciler) handOver() []state.Command {
	t, incoming := r.t, r.s.Incoming(r.t)
	switch {
	case r.evicted() && r.lasted(evicting) > Ticks(evictionPatience), r.nextIsBlocked():
		return []state.Command{state.Switch{Step: r.step}}
	case r.v.allReached(incoming, control.Opened) && r.reconciler(incoming).deaths() == nil:
		return r.switchTo(incoming)
	case !t.MakingWay:
		return []state.Command{state.HandOver{Step: r.step}}
	}
	return nil
}

// nextIsBlocked reports whether a worker of the next generation takes too long to open its tasks, or to listen.
func (r reconciler) nextIsBlocked() bool {
	if r.t.Next == nil {
		return false
	}
	next := r.t.Upcoming()
	for i := range next.Workers {
		id := next.WorkerID(i)
		outlasts := func(in control.State, limit time.Duration) bool {
			return r.v.ticks-r.since(timer{id, in}) > Ticks(limit)
		}
		switch report := r.v.report(id); {
		case report == nil:
		case report.Succession.InOpen && outlasts(inOpen, openPatience),
			!next.Takeover.Listens.IsZero() && !report.Succession.Listening && outlasts(inListen, listenPatience):
			return true
		}
	}
	return false
}

// exclusive names a component of t that must be closed before the next generation opens, or returns "".
func (v *View) exclusive(t *state.Topology) string {
	for i := range t.Workers {
		if r := v.report(t.WorkerID(i)); r != nil && r.Succession.Exclusive != "" {
			return r.Succession.Exclusive
		}
	}
	return ""
}

// switchTo has workers that are ready listen, and then drains the present ones. So traffic always finds a listener.
func (r reconciler) switchTo(incoming *state.Topology) []state.Command {
	all := r.v.successions(incoming)
	switch {
	case !all[0].Able:
	case incoming.Takeover.Listens.IsZero():
		return []state.Command{state.Listen{Step: r.step, Holds: all[0].Holds}}
	case slices.ContainsFunc(all, func(s control.Succession) bool { return !s.Listening }):
		return nil
	}
	present := r.v.report(r.t.WorkerID(0))
	paused := r.t.Paused || len(r.t.PausedApplications) > 0 // a newer version inherits that only at the end
	return []state.Command{state.Switch{Step: r.step, Overlap: all[0].Overlaps && present != nil && present.Succession.Overlaps && !paused}}
}

// successions returns that of each of t's workers. All must have reported.
func (v *View) successions(t *state.Topology) []control.Succession {
	all := make([]control.Succession, len(t.Workers))
	for i := range all {
		all[i] = v.report(t.WorkerID(i)).Succession
	}
	return all
}

// discardNext gives up the next generation if it cannot take over.
func (r reconciler) discardNext() []state.Command {
	if r.t.Next == nil {
		return nil
	}
	next := reconciler{r.pass, r.t.Upcoming(), r.step}
	discard, deaths := state.Discard{Step: r.step, Discarded: r.t.Discarded}, next.deaths()
	if deaths == nil {
		if next.evicted() && !next.t.TakingOver() {
			return []state.Command{discard}
		}
		return nil
	}
	cause := rootCause(deaths)
	discard.Cause, discard.Stats = &cause.Failure, r.v.finalStats(next.t)
	if report := r.v.report(cause.Worker); report != nil && r.mayBeInTheWay(&report.Succession) {
		return []state.Command{discard, state.Switch{Step: r.step}} // it may open once the present workers are gone
	}
	discard.Abandon = cause.crashes > 0
	return slices.Concat(next.markFailedClass(cause), next.blame(cause, next.t.Workers[cause.Worker.Index].Host, false), []state.Command{discard})
}

// mayBeInTheWay reports whether the present workers may be why one of the next has failed. Not every lock's error can be
// told from others, so that is also assumed if an operator's rebalance fails in Open, and is not the first to fail.
func (r reconciler) mayBeInTheWay(failed *control.Succession) bool {
	t := r.t
	return t.Stage == state.Running && (failed.Occupied || failed.InOpen && t.Discarded > 0 && t.Next.Size != nil && !t.Autoscaled())
}

// deafText says that a worker has failed to listen in time, or returns "". The time of a next generation counts only
// once the one before is gone.
func (r reconciler) deafText(index int, report *control.Report) string {
	if !r.t.TakingOver() || r.t.Generation > r.s.Topologies[r.t.ID].Generation || report == nil || report.Succession.Listening ||
		r.v.ticks-r.since(timer{r.t.WorkerID(index), listening}) <= Ticks(listenPatience) {
		return ""
	}
	return fmt.Sprintf("worker %d on %s did not begin to listen within %v", index, r.t.Workers[index].Host.Name, listenPatience)
}

// dueAhead reports whether t's next generation is to be placed beside the present one. After failures, only an
// operator's rebalance does not wait for a back-off.
func (p pass) dueAhead(t *state.Topology) bool {
	if t.Stage != state.Running || !t.MakingWay || p.s.Incoming(t) != nil {
		return false
	}
	return t.NextSize != nil || p.reconciler(t).lasted(discarded) >= backoff(int(min(t.Discarded, maxBackoff)))
}

// awaitsNextGeneration reports whether t is a version whose predecessor is handing over to its own next generation.
func (p pass) awaitsNextGeneration(t *state.Topology) bool {
	return p.s.IsStandby(t) && p.s.Topologies[t.Predecessor].Next != nil
}

// lasted returns for how many ticks the generation has been in a state. Each discard starts the state discarded anew.
func (r reconciler) lasted(in control.State) uint64 {
	generation := control.WorkerID{Submission: r.t.ID, Generation: r.t.Generation, Index: wholeGeneration}
	if in == discarded {
		generation.Incarnation = r.t.Discarded
	}
	return r.v.ticks - r.since(timer{generation, in})
}

// stuck reports whether a hand-over's drain has stopped finishing roots that can be read again, while open workers wait
// for it. To cut it short is then a rewind, and must lose nothing else.
func (r reconciler) stuck() bool {
	t, incoming := r.t, r.s.Incoming(r.t)
	if t.Stage != state.HandingOver || t.Spec.Recovery != spec.Rewind || !r.v.allReached(incoming, control.Opened) || r.v.allReached(t, control.Done) {
		return false
	}
	idle, patience := r.age(t), stuckAfter
	if incoming.TakingOver() {
		patience = stuckWhileHeldAfter
	}
	ledgers := make([]outcome.Ledger, len(t.Spec.Components))
	for i := range t.Workers {
		seen := r.v.workers[t.WorkerID(i)]
		if seen == nil || seen.report == nil {
			return false
		}
		for c := range min(len(ledgers), len(seen.report.Stats.Components)) {
			ledgers[c] = ledgers[c].Plus(seen.report.Stats.Components[c].Roots.Ledger)
		}
		idle = min(idle, r.v.ticks-seen.worked)
	}
	return idle > Ticks(patience) && slices.ContainsFunc(ledgers, func(l outcome.Ledger) bool { return l.InFlight() > 0 }) && !wouldLose(t, ledgers)
}

// wouldLose reports whether a rewind would start a spout again, or lose a root that it would not bring back in time: one
// that is in flight, or whose effect no checkpoint has yet. ledgers holds those of the spouts, by component.
func wouldLose(t *state.Topology, ledgers []outcome.Ledger) bool {
	if t.Spec.Replays() { // such a spout keeps its place only by the drain's last checkpoint
		return true
	}
	for i, l := range ledgers {
		c := &t.Spec.Components[i]
		if !c.Source.Rereadable() && (l.InFlight() > 0 || l.Emitted > t.Books.Spouts[i].Ledger.Emitted && leavesEffects(&t.Spec, c.Name)) {
			return true
		}
	}
	return false
}

// leavesEffects reports whether a spout feeds a component that holds something of its roots after they have ended.
func leavesEffects(s *spec.Spec, spout string) bool {
	fed := map[string]bool{spout: true}
	for i := range s.Components { // each comes after those that feed it
		c := &s.Components[i]
		if !slices.ContainsFunc(c.Inputs, func(in spec.Input) bool { return fed[in.From] }) {
			continue
		}
		if c.Calls.Stateful || c.Calls.Shadow > 0 || c.Calls.Gathers {
			return true
		}
		fed[c.Name] = true
	}
	return false
}

// calm returns the commands without the moves of topologies that are in trouble, whose drains might never end. A round of
// a trial may always be left, since its placement may be the cause.
func (p pass) calm(commands []state.Command) (kept []state.Command) {
	for _, c := range commands {
		if move, ok := c.(interface{ Moved() control.ID }); ok {
			if t := p.s.Topologies[move.Moved()]; t.Flowing() && !t.Movement.TrialRound && p.v.troubled(t) {
				continue
			}
		}
		kept = append(kept, c)
	}
	return kept
}

// troubled reports whether t has stalled, or one of its spouts or sinks has an outage.
func (v *View) troubled(t *state.Topology) bool {
	for i := range t.Workers {
		if r := v.report(t.WorkerID(i)); r != nil && slices.ContainsFunc(r.Stats.Components, func(c stats.Component) bool { return c.Outage != "" }) {
			return true
		}
	}
	return v.stall(t) != nil
}
