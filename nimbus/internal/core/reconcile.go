package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// reconciler decides the next step in the lifecycle of one live topology.
type reconciler struct {
	pass
	t    *state.Topology
	step state.Step
}

func (p pass) reconciler(t *state.Topology) reconciler { return reconciler{p, t, t.Step(p.now)} }

// next returns the commands for that step, or nil if the topology has to wait.
func (r reconciler) next() []state.Command {
	t := r.t
	switch {
	case !t.Flowing() && r.successorReady():
		return []state.Command{state.End{Step: r.step, Yield: true}}
	case (t.Stage == state.FinalPending || t.Stage == state.FinalStarting) && r.finalStartFailed():
		return []state.Command{state.End{Step: r.step, Cut: true}}
	case !t.Placed():
		return nil
	}
	if discard := r.discardNext(); discard != nil {
		return discard
	}
	if r.v.allReached(t, control.Concluded) {
		return append(r.fillRateGaps(), r.conclude(nil)...)
	}
	if commit := r.v.commit(t, r.now); commit != nil {
		return commit
	}
	if deaths := r.deaths(); deaths != nil {
		return r.afterDeaths(deaths)
	}
	switch t.Stage {
	case state.Opening, state.Starting, state.FinalStarting:
		return r.start()
	case state.Running:
		if t.MakingWay || t.NextSize != nil || r.evicted() || r.successorReady() {
			return r.handOver()
		}
		return r.scaleOrTune()
	case state.HandingOver, state.FinalHandOver, state.Stopping:
		return r.limitDrain()
	}
	return nil
}

// start lets tuples flow once the workers are ready for that.
func (r reconciler) start() []state.Command {
	t := r.t
	following := func(s control.Succession) bool { return s.Following }
	switch {
	case r.evicted() && !t.TakingOver():
		return []state.Command{state.Retire{Step: r.step}}
	case r.s.IsStandby(t) || !r.v.allReached(t, control.Opened) || slices.ContainsFunc(r.v.successions(t), following):
		return nil
	}
	return []state.Command{state.Start{Step: r.step, OpensAhead: r.v.successions(t)[0].Able && r.v.exclusive(t) == ""}}
}

// successorReady reports whether a newer version is ready to take over.
func (r reconciler) successorReady() bool {
	next := r.s.Topologies[r.t.Successor]
	return r.v.allReached(next, control.Opened) && r.reconciler(next).deaths() == nil
}

// finalStartFailed reports whether the final generation cannot start, or has not started in the drain's time.
func (r reconciler) finalStartFailed() bool {
	t := r.t
	return t.Waiting != "" || t.Placed() && r.deaths() != nil || t.Policy().TimesOut && r.age(t) > Ticks(t.DrainLimit)
}

// evicted reports whether a worker's supervisor is leaving.
func (r reconciler) evicted() bool {
	return r.t.Policy().ChoosesSupervisors &&
		slices.ContainsFunc(r.t.Workers, func(w state.Worker) bool { return !w.Vacant && r.s.Leaving(w.Host) })
}

// limitDrain cuts a drain short if it is out of time, or lacks a worker for which there is no room.
func (r reconciler) limitDrain() []state.Command {
	t, limit := r.t, cmp.Or(r.t.DrainLimit, control.DrainTimeout)
	switch {
	case !t.Policy().TimesOut:
		return nil
	case t.Waiting != "":
		return r.conclude(&control.Failure{Text: "the drain was cut short, since a worker cannot be placed"})
	case r.stuck():
		return r.conclude(&control.Failure{Text: "the drain was stuck, so the next workers read on from the checkpoint"})
	case r.unhurried():
		return nil
	case r.age(t) > Ticks(limit):
		return r.conclude(&control.Failure{Text: fmt.Sprintf("the drain was cut short after %v", limit)})
	}
	return nil
}

// unhurried reports whether the drain is that of a move which is not worth losing a tuple. It is worth that if live
// input waits, and all other input can be read again.
func (r reconciler) unhurried() bool {
	t := r.t
	if t.Stage != state.HandingOver || !t.Movement.Moving || t.Restarts != t.Movement.Restarts || r.evicted() || r.successorReady() {
		return false
	}
	live := func(c spec.Component) bool { return c.Source.Live }
	readOnce := func(c spec.Component) bool { return c.Kind == spec.Spout && !c.Source.Live && !c.Source.Resumes }
	return !slices.ContainsFunc(t.Spec.Components, live) || slices.ContainsFunc(t.Spec.Components, readOnce)
}

// conclude closes a generation that has finished, or that is cut short for a cause. The topology ends with
// it, unless another generation is to follow.
func (r reconciler) conclude(cause *control.Failure) []state.Command {
	t, final, cut := r.t, r.v.finalStats(r.t), cause != nil
	yield := t.Draining() && r.successorReady()
	stops := t.Stage == state.Stopping || cut && t.Stage.StopRequested()
	inputEnded := !cut && (t.Stage == state.Running || r.exhausted())
	if yield || stops || inputEnded {
		return []state.Command{state.End{Step: r.step, Stats: final, Cut: cut, Cause: cause, Yield: yield}}
	}
	return []state.Command{state.Retire{Step: r.step, Stats: final, Cause: cause}}
}

// exhausted reports whether the input ended before the drain could stop any spout. All workers must have
// reported.
func (r reconciler) exhausted() bool {
	for i := range r.t.Workers {
		if !r.v.report(r.t.WorkerID(i)).Exhausted {
			return false
		}
	}
	return true
}

// commit returns the command for the latest checkpoint that all of t's workers have saved, if it is new.
func (v *View) commit(t *state.Topology, now time.Time) []state.Command {
	if !t.Flowing() {
		return nil
	}
	var saves [][]checkpoint.Save
	for i := range t.Workers {
		r := v.report(t.WorkerID(i))
		if r == nil || len(r.Saves) == 0 {
			return nil
		}
		saves = append(saves, r.Saves)
	}
	record, books, ok := checkpoint.Agree(saves, t.Checkpoint.Epoch)
	if !ok {
		return nil
	}
	record.At = now
	return []state.Command{state.Commit{Step: t.Step(now), Record: record, Books: books}}
}
