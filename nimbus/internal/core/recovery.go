package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

const (
	// A worker has its earlier crashes forgotten once it has run for stableAfter ticks, or for productiveAfter
	// if roots have been committed meanwhile.
	stableAfter, productiveAfter = 20, 2
	// maxBackoff is in ticks.
	maxBackoff = 40
	// maxCrashes in a row end a topology whose submitter waits for it.
	maxCrashes = 10
	// A worker that runs its tasks may be silent for workerGrace ticks longer than a supervisor, which would report its
	// death anyway. Any worker may go without a report for reportTimeoutFactor times as long as that supervisor.
	workerGrace, reportTimeoutFactor = 4, 3
	// A supervisor has this many times [control.StartTimeout] to fetch a program and start it.
	fetchTimeoutFactor = 10
)

// backoff returns how many ticks a restart waits: none after one crash, then 1, 2, 4 and so on.
func backoff(crashes int) uint64 {
	if crashes < 2 {
		return 0
	}
	return min(uint64(1)<<min(crashes-2, 32), maxBackoff)
}

// death is the end of one worker.
type death struct {
	control.Failure
	// crashes counts the crashes in a row, with this one. It is 0 if the worker was lost with its supervisor.
	crashes int
	// reported is set if the worker itself said that it had failed.
	reported bool
}

// deaths returns the workers that have died, and that the state does not yet show as vacant.
func (r reconciler) deaths() (deaths []death) {
	for i := range r.t.Workers {
		w, id := &r.t.Workers[i], r.t.WorkerID(i)
		if w.Vacant {
			continue
		}
		seen, launched := cmp.Or(r.v.workers[id], &workerView{}), r.since(timer{id, control.Running})
		d := death{Failure: control.Failure{Worker: id, Output: seen.process.Output}, crashes: w.Crashes + 1}
		if r.stable(r.v.ticks - launched) {
			d.crashes = 1
		}
		switch {
		case seen.report != nil && seen.report.Phase == control.Broken:
			d.Text, d.Halt, d.reported = r.failureText(seen.report), seen.report.Halt, true
		case seen.exit != nil:
			d.Failure = *seen.exit
		case !r.s.Joined(w.Host):
			d.Text, d.Output, d.crashes = fmt.Sprintf("worker %d was lost with the supervisor %s", i, w.Host.Name), "", 0
		default:
			d.Text = cmp.Or(r.timeoutText(i, seen, launched), r.deafText(i, seen.report))
			if d.Text == "" {
				continue
			}
		}
		d.Text, d.Output = control.Clip(d.Text, control.MaxText), control.Clip(d.Output, control.MaxOutput)
		deaths = append(deaths, d)
	}
	return deaths
}

// stable reports whether a worker that dies after so many ticks is not in a loop of crashes. Only under rewind do
// the books hold nothing from before its start.
func (r reconciler) stable(age uint64) bool {
	return age >= stableAfter || age >= productiveAfter && r.t.Spec.Recovery == spec.Rewind && r.t.Books.Ledger.Complete > 0
}

func (r reconciler) failureText(report *control.Report) string {
	if report.Built == nil {
		return report.Error
	}
	return fmt.Sprintf("worker %d built another graph than the one submitted; the graph may depend only on the program's "+
		"arguments and on what --env and --file carry. In the worker's:%s", report.Worker.Index, control.Difference(&r.t.Spec, report.Built))
}

// timeoutText says how a worker has been silent for too long, or returns "". A worker that keeps reporting
// may take any time to open.
func (r reconciler) timeoutText(index int, seen *workerView, launched uint64) string {
	limit, lapse := reportTimeoutFactor*r.v.timeout, "has sent no report for"
	if silence := r.v.timeout + workerGrace; seen.heard > 0 && r.v.timedOut(seen.heard, silence) {
		limit, lapse = silence, "has been silent for"
	}
	if seen.report == nil {
		limit, lapse = Ticks(control.StartTimeout), "did not report to nimbus within"
		if seen.process.PID == 0 {
			limit, lapse = fetchTimeoutFactor*limit, "was not started within"
		}
	}
	if !r.t.Policy().TimesOut || !r.v.timedOut(max(seen.tick, launched), limit) {
		return ""
	}
	return fmt.Sprintf("worker %d on %s %s %v", index, r.t.Workers[index].Host.Name, lapse, duration(limit))
}

// recover replaces dead workers one by one if others run on, and otherwise the whole generation. It ends a
// topology that is not to be restarted.
func (r reconciler) recover(deaths []death) []state.Command {
	t, cause := r.t, rootCause(deaths)
	switch {
	case r.v.allReached(t, control.Done): // nothing is left to do
		return r.conclude(nil)
	case cause.Halted: // its figures are not rewound, so that they show the miss
		return []state.Command{state.End{Step: r.step, Stats: r.v.statsWithLosses(t), Failure: &cause.Failure}}
	case t.FormerSize != nil && cause.crashes > 0:
		return []state.Command{state.Retire{Step: r.step, Cause: &cause.Failure, Revert: true}}
	case !t.Policy().Restarts, !t.Stage.Established() && cause.crashes > 0, t.Wait && (cause.reported || cause.crashes >= maxCrashes):
		return []state.Command{state.End{Step: r.step, Stats: r.v.finalStats(t), Failure: &cause.Failure}}
	}
	switch sure, possible := r.survivors(deaths); {
	case sure:
		var commands []state.Command
		for _, d := range deaths {
			commands = append(commands, state.Vacate{Cause: d.Failure, Stats: r.v.finalWorkerStats(t, d.Worker.Index), Crashes: d.crashes})
		}
		return commands
	case possible:
		return nil // that worker's next report will tell
	case t.Draining():
		return r.conclude(&cause.Failure)
	}
	return []state.Command{state.Retire{Step: r.step, Stats: r.v.finalStats(t), Cause: &cause.Failure, Crashes: cause.crashes}}
}

// rootCause returns the death that explains most. The others may only follow from it.
func rootCause(deaths []death) death {
	return slices.MaxFunc(deaths, func(a, b death) int { return a.rank() - b.rank() })
}

func (d death) rank() int {
	switch {
	case d.Halted:
		return 1 << 30
	case d.reported:
		return 1 << 29
	}
	return d.crashes
}

// survivors reports whether a worker is left that replacements can join, or may be left for all that this
// leader has heard. That worker must have the topology's clock, so it cannot itself be opening.
func (r reconciler) survivors(deaths []death) (sure, possible bool) {
	if r.t.Spec.Recovery == spec.Rewind { // no worker runs on
		return false, false
	}
	for i := range r.t.Workers {
		w, id := &r.t.Workers[i], r.t.WorkerID(i)
		if r.t.Flowing() && !w.Vacant && !slices.ContainsFunc(deaths, func(d death) bool { return d.Worker == id }) {
			sure = sure || w.Incarnation == 0 || r.v.reached(id, control.Opened)
			possible = possible || r.v.report(id) == nil
		}
	}
	return sure, possible
}

// finalWorkerStats returns the last figures of a worker that goes. What it has not finished counts as lost.
func (v *View) finalWorkerStats(t *state.Topology, index int) (figures stats.Snapshot) {
	w, id := &t.Workers[index], t.WorkerID(index)
	if r := v.report(id); r != nil {
		figures.Add(&r.Stats)
	}
	if w.Count.After(state.CountOf(&figures)) {
		w.Count.CopyTo(&figures)
	}
	if w.Vacant || v.reached(id, control.Done) {
		return figures
	}
	switch components := t.ComponentsByWorker()[index]; {
	case t.Flowing():
		figures.Bury(&t.Spec, components)
	case t.TakingOver(): // it has only held traffic, and a spout that resumes gets that again
		figures.Bury(&t.Spec, slices.DeleteFunc(components, func(c int) bool { return t.Spec.Components[c].Source.Resumes }))
	}
	return figures
}

// statsWithLosses sums the last figures of all of t's workers.
func (v *View) statsWithLosses(t *state.Topology) (sum stats.Snapshot) {
	for i := range t.Workers {
		sum.Add(new(v.finalWorkerStats(t, i)))
	}
	return sum
}

// finalStats is statsWithLosses without the roots that a rewind will read again.
func (v *View) finalStats(t *state.Topology) stats.Snapshot {
	sum := v.statsWithLosses(t)
	if t.Spec.Recovery == spec.Rewind && t.Flowing() && !v.allReached(t, control.Done) {
		sum.Rewind(&t.Spec, &t.Books)
	}
	return sum
}
