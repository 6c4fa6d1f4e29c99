package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/control"
)

const (
	// A worker that has run for steady ticks has its earlier crashes forgotten.
	steady = 20
	// longestBackoff is in ticks.
	longestBackoff = 40
	// mostCrashes in a row end a topology whose submitter waits for it.
	mostCrashes = 10
	// A worker may be silent for this many times as long as a supervisor, which sees it die anyway.
	workerPatience = 3
	// A supervisor has this many times [control.StartTimeout] to fetch a program and start it.
	fetchPatience = 10
)

// backoff returns how many ticks a restart waits: none after one crash, then 1, 2, 4 and so on.
func backoff(crashes int) uint64 {
	if crashes < 2 {
		return 0
	}
	return min(uint64(1)<<min(crashes-2, 32), longestBackoff)
}

// death is the end of one worker.
type death struct {
	control.Failure
	// crashes counts those in a row, with this one. It is 0 if the worker went with its supervisor.
	crashes int
	// broken is set if the worker itself said that it had failed.
	broken bool
}

// deaths returns those of the topology's workers.
func (j judge) deaths() (deaths []death) {
	for i := range j.t.Workers {
		w, id := &j.t.Workers[i], j.t.worker(i)
		if w.Vacant {
			continue
		}
		seen, launched := cmp.Or(j.v.workers[id], &sighting{}), j.since(id, control.Running)
		d := death{Failure: control.Failure{Worker: id, Output: seen.process.Output}, crashes: w.Crashes + 1}
		if j.v.ticks-launched >= steady {
			d.crashes = 1
		}
		switch {
		case seen.report != nil && seen.report.Phase == control.Broken:
			d.Text, d.Halt, d.broken = j.explain(seen.report), seen.report.Halt, true
		case seen.exit != nil:
			d.Failure = *seen.exit
		case !j.s.joined(w.Host):
			d.Text, d.Output, d.crashes = fmt.Sprintf("worker %d was lost with the supervisor %s", i, w.Host.Name), "", 0
		default:
			if d.Text = j.silence(i, seen, launched); d.Text == "" {
				continue
			}
		}
		d.Text, d.Output = control.Clip(d.Text, control.MaxText), control.Clip(d.Output, control.MaxOutput)
		deaths = append(deaths, d)
	}
	return deaths
}

func (j judge) explain(r *control.Report) string {
	if r.Built == nil {
		return r.Error
	}
	return fmt.Sprintf("worker %d built another graph than the one submitted; the graph may depend only on the program's "+
		"arguments and on what --env and --file carry. In the worker's:%s", r.Worker.Index, control.Difference(&j.t.Spec, r.Built))
}

// silence says how a worker has been silent for too long, if it has. One that reports may take any
// time to open.
func (j judge) silence(index int, seen *sighting, launched uint64) string {
	limit, lapse := workerPatience*j.v.patience, "has sent no report for"
	if seen.report == nil {
		limit, lapse = Ticks(control.StartTimeout), "did not report to nimbus within"
		if seen.process.PID == 0 {
			limit, lapse = fetchPatience*limit, "was not started within"
		}
	}
	if !j.t.Policy().TimesOut || !j.v.silent(max(seen.tick, launched), limit) {
		return ""
	}
	return fmt.Sprintf("worker %d on %s %s %v", index, j.t.Workers[index].Host.Name, lapse, span(limit))
}

// recover replaces dead workers one by one if others run on, and otherwise the whole generation.
func (j judge) recover(deaths []death) []Command {
	t, worst := j.t, gravest(deaths)
	switch {
	case j.v.reached(t, control.Done): // nothing is left to do
		return j.conclude(nil)
	case worst.Halted: // its figures stay as they are, to show the miss
		return []Command{End{Step: j.step, Stats: j.v.buried(t), Failure: &worst.Failure}}
	case t.Fallback != nil && worst.crashes > 0:
		return []Command{Retire{Step: j.step, Cause: &worst.Failure, Revert: true}}
	case !t.Policy().Restarts, !t.Stage.Established() && worst.crashes > 0, t.Wait && (worst.broken || worst.crashes >= mostCrashes):
		return []Command{End{Step: j.step, Stats: j.v.finals(t), Failure: &worst.Failure}}
	}
	switch sure, possible := j.survivors(deaths); {
	case sure:
		var commands []Command
		for _, d := range deaths {
			commands = append(commands, Vacate{Cause: d.Failure, Stats: j.v.final(t, d.Worker.Index), Crashes: d.crashes})
		}
		return commands
	case possible:
		return nil // its next report will tell
	case t.Draining():
		return j.conclude(&worst.Failure)
	}
	return []Command{Retire{Step: j.step, Stats: j.v.finals(t), Cause: &worst.Failure, Crashes: worst.crashes}}
}

func gravest(deaths []death) death {
	return slices.MaxFunc(deaths, func(a, b death) int { return a.gravity() - b.gravity() })
}

// gravity ranks deaths by what they explain: the others may only follow from the gravest.
func (d death) gravity() int {
	switch {
	case d.Halted:
		return 1 << 30
	case d.broken:
		return 1 << 29
	}
	return d.crashes
}

// survivors reports whether a worker is left that can bring newcomers in, or may be left for all
// that this leader has heard. It must have the topology's clock, so it cannot be opening itself.
func (j judge) survivors(deaths []death) (sure, possible bool) {
	if j.t.rewinds() { // none runs on
		return false, false
	}
	for i := range j.t.Workers {
		w, id := &j.t.Workers[i], j.t.worker(i)
		if j.t.flowing() && !w.Vacant && !slices.ContainsFunc(deaths, func(d death) bool { return d.Worker == id }) {
			sure = sure || w.Incarnation == 0 || j.v.came(id, control.Opened)
			possible = possible || j.v.report(id) == nil
		}
	}
	return sure, possible
}
