package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// This file takes a topology through a hand-over. state/handover.go lists the steps.

const (
	// A supervisor that is leaving does not wait for ever. If the next generation has not taken over after
	// evictionPatience, the present one is drained without it.
	evictionPatience = 15 * time.Second
	// listenPatience is how long a worker may take to listen, while others hold traffic.
	listenPatience = 10 * time.Second
	// A drain is stuck once no root has ended for stuckAfter, or for stuckWhileHeldAfter if traffic is held for it.
	stuckAfter, stuckWhileHeldAfter = 10 * time.Second, time.Second
)

// The states that a hand-over's timers measure.
const (
	evicting  control.State = "evicting"
	discarded control.State = "discarded"
	listening control.State = "listening"
)

// handOver returns the next step for a running generation that has a reason to make way.
func (r reconciler) handOver() []state.Command {
	t, incoming := r.t, r.s.Incoming(r.t)
	switch {
	case r.v.allReached(incoming, control.Opened) && r.reconciler(incoming).deaths() == nil:
		return r.switchTo(incoming)
	case !t.MakingWay:
		return []state.Command{state.HandOver{Step: r.step}}
	case r.evicted() && r.lasted(evicting) > Ticks(evictionPatience):
		return []state.Command{state.Switch{Step: r.step}}
	}
	return nil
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
	if report := r.v.report(cause.Worker); report != nil && report.Succession.Occupied && r.t.Stage == state.Running {
		return []state.Command{discard, state.Switch{Step: r.step}} // it may open once the present workers are gone
	}
	discard.Abandon = cause.crashes > 0
	return slices.Concat(next.markFailedClass(cause), next.blame(cause, next.t.Workers[cause.Worker.Index].Host, false), []state.Command{discard})
}

// deafText says that a worker has failed to listen in time, or returns "".
func (r reconciler) deafText(index int, report *control.Report) string {
	if !r.t.TakingOver() || report == nil || report.Succession.Listening ||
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

// stuck reports whether a hand-over's drain has stopped finishing roots, while open workers wait for it and can read
// again all the roots that are left. To cut it short is then a rewind.
func (r reconciler) stuck() bool {
	t, incoming := r.t, r.s.Incoming(r.t)
	if t.Stage != state.HandingOver || t.Spec.Recovery != spec.Rewind || !r.v.allReached(incoming, control.Opened) || r.v.allReached(t, control.Done) {
		return false
	}
	idle, patience := r.age(t), stuckAfter
	if incoming.TakingOver() {
		patience = stuckWhileHeldAfter
	}
	for i := range t.Workers {
		seen := r.v.workers[t.WorkerID(i)]
		if seen == nil || seen.report == nil || wouldLose(&t.Spec, &seen.report.Stats) {
			return false
		}
		idle = min(idle, r.v.ticks-seen.worked)
	}
	return idle > Ticks(patience)
}

// wouldLose reports whether a worker has a root in flight that a rewind would not bring back in time, or a
// spout that it would start again.
func wouldLose(s *spec.Spec, figures *stats.Snapshot) bool {
	if s.Replays() { // such a spout keeps its place only by the drain's last checkpoint
		return true
	}
	for i := range min(len(s.Components), len(figures.Components)) {
		if !s.Components[i].Source.Rereadable() && figures.Components[i].Roots.Ledger.InFlight() > 0 {
			return true
		}
	}
	return false
}
