package core

import (
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

const (
	// maxFirstStarts is how many placements a new submission may try before its failure is taken to be its own.
	maxFirstStarts = 3
	// maxBlameText is the most bytes of a failure that are kept as the reason to avoid a supervisor.
	maxBlameText = 200
)

// afterDeaths notes what the deaths of workers say of their class and their supervisor, and then recovers.
func (r reconciler) afterDeaths(deaths []death) []state.Command {
	cause := rootCause(deaths)
	host := r.t.Workers[cause.Worker.Index].Host
	recovery := r.recover(deaths)
	if r.mayStartElsewhere(cause, host) {
		recovery = []state.Command{state.Retire{Step: r.step}}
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

// mayStartElsewhere reports whether a submission that has never run, and has lost a worker on host, gets another try.
func (r reconciler) mayStartElsewhere(d death, host control.Host) bool {
	t := r.t
	return d.crashes > 0 && !d.Halted && t.Policy().Restarts && !t.Stage.Established() && t.Generation < maxFirstStarts &&
		planner.CanStartWithout(r.s, t, host)
}

// blame counts a crash against the supervisor that it happened on. It spares a supervisor on which the topology
// ran until a move or a rebalance, since that change is the likelier cause.
func (r reconciler) blame(d death, host control.Host, started bool) []state.Command {
	t := r.t
	changed := (t.Movement.Moving || t.FormerSize != nil) && t.Crashes == 0 && slices.Contains(t.Movement.Origin.Workers, host.Name)
	text, _, _ := strings.Cut(d.Text, "\n")
	blame := state.Blame{Worker: d.Worker, Host: host, At: r.now, Text: control.Clip(text, maxBlameText), Started: started}
	if d.crashes == 0 || changed || !blame.IsNews(r.s) {
		return nil
	}
	return []state.Command{blame}
}
