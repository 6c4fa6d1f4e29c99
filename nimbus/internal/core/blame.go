package core

import (
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

const (
	// maxTries is how many placements in a row may fail before that is taken to be the program's own fault.
	maxTries = 3
	// maxBlameText is the most bytes of a failure that are kept as the reason to avoid a supervisor.
	maxBlameText = 200
)

// afterDeaths notes what the deaths of workers say of their class and their supervisor, and then recovers.
func (r reconciler) afterDeaths(deaths []death) []state.Command {
	cause := rootCause(deaths)
	host := r.t.Workers[cause.Worker.Index].Host
	recovery := r.recover(deaths)
	if slices.ContainsFunc(recovery, ends) && r.mayTryElsewhere(cause, host) {
		recovery = r.tryElsewhere(cause)
	}
	notes := r.markFailedClass(cause)
	if recovery != nil && !slices.ContainsFunc(recovery, ends) {
		notes = append(notes, r.blame(cause, host, r.t.Flowing() && r.v.report(cause.Worker) != nil)...)
	}
	return append(notes, recovery...)
}

func ends(c state.Command) bool {
	_, is := c.(state.End)
	return is
}

// mayTryElsewhere reports whether a crash that would end the topology may be the fault of a supervisor that nimbus
// has chosen, and nothing is lost by trying another.
func (r reconciler) mayTryElsewhere(d death, host control.Host) bool {
	t := r.t
	harmless := !t.Flowing() && !t.TakingOver() || t.Stage == state.Running && t.Movement.TrialRound && t.Spec.Recovery == spec.Rewind
	return harmless && d.crashes > 0 && !d.Halted && t.Policy().Restarts && !t.Stage.StopRequested() &&
		t.Crashes+1 < maxTries && planner.CanStartWithout(r.s, t, host)
}

func (r reconciler) tryElsewhere(d death) []state.Command {
	retire := state.Retire{Step: r.step, Crashes: r.t.Crashes + 1}
	if r.t.Stage.Established() { // otherwise it has not run, so this is no restart
		retire.Cause, retire.Stats = &d.Failure, r.v.finalStats(r.t)
	}
	return []state.Command{retire}
}

// blame counts a crash against the supervisor that it happened on. It spares a supervisor on which the topology
// ran until a move or a rebalance, since that change is the likelier cause.
func (r reconciler) blame(d death, host control.Host, started bool) []state.Command {
	t := r.t
	changed := (t.Movement.Moving || t.FormerSize != nil) && t.Crashes == 0 && slices.Contains(t.Movement.Origin.Workers, host.Name)
	text, _, _ := strings.Cut(d.Text, "\n")
	blame := state.Blame{Worker: d.Worker, Host: host, At: r.now, Text: control.Clip(text, maxBlameText), Started: started, Again: d.crashes > 1}
	blame.Elsewhere = slices.ContainsFunc(r.deaths(), func(other death) bool {
		return other.crashes > 0 && t.Workers[other.Worker.Index].Host != host
	})
	if d.crashes == 0 || changed || !blame.IsNews(r.s) {
		return nil
	}
	return []state.Command{blame}
}
