package core

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

const (
	// stallAfter is how long a topology may stand still before it is said to have stalled. A task has
	// the length of an epoch besides.
	stallAfter = 10 * time.Second
	// absentAfter is how many ticks make a worker absent. An idle one reports in every fourth.
	absentAfter = 12
)

// stallDetector follows one generation's progress through the epochs. Like all of the view it counts the
// leader's own ticks, so a leader that is new or was frozen raises no alarm over what it has not seen.
type stallDetector struct {
	generation, now uint64
	// tasks is by component, and workers by index.
	tasks   []slowestTask
	workers []watchedWorker
	commit  progressTimer
}

// progressTimer measures for how long a task, a save or a commit has stayed at one point.
type progressTimer struct {
	epoch, work uint64
	// since is the tick in which it got there, or 0 if it has nothing to do.
	since uint64
}

// observe notes the point that has been reached, and reports whether work was done. A work of 0 means that
// nothing is known.
func (s *progressTimer) observe(now, epoch, work uint64) (worked bool) {
	worked = work != 0 && work != s.work
	if worked || epoch != s.epoch || s.since == 0 {
		s.epoch, s.work, s.since = epoch, cmp.Or(work, s.work), now
	}
	return worked
}

// slowestTask is the task of a component that is furthest behind.
type slowestTask struct {
	progressTimer
	// progress is nil if the component has no unfinished task in a worker that is present.
	progress *stats.TaskProgress
	worker   int
}

type watchedWorker struct {
	// heard is the tick of its latest report since it opened.
	heard uint64
	save  progressTimer
}

// mustAdvance reports whether t's epochs are expected to end. A drain overrides a pause.
func mustAdvance(t *state.Topology) bool {
	return t.Flowing() && (!t.Paused || t.Draining())
}

// detectStalls lets a tick pass for the detector of each topology that must advance.
func (v *View) detectStalls(s *state.Cluster) {
	maps.DeleteFunc(v.stallDetectors, func(id control.ID, d *stallDetector) bool {
		t := s.Topologies[id]
		return !mustAdvance(t) || t.Generation != d.generation
	})
	for id, t := range s.Topologies {
		if !mustAdvance(t) {
			continue
		}
		if v.stallDetectors[id] == nil {
			v.stallDetectors[id] = &stallDetector{
				generation: t.Generation, tasks: make([]slowestTask, len(t.Spec.Components)),
				workers: slices.Repeat([]watchedWorker{{heard: v.ticks}}, len(t.Workers)),
			}
		}
		v.stallDetectors[id].tick(v, t)
	}
}

func (d *stallDetector) tick(v *View, t *state.Topology) {
	d.now = v.ticks
	for i := range d.tasks {
		d.tasks[i].progress = nil
	}
	// A task that waits for others in this epoch or a later one has not stalled: another task is still
	// working through the epoch, or a worker is absent.
	excusedFrom := uint64(math.MaxUint64)
	var reports []*control.Report
	for i := range d.workers {
		if r := d.presentReport(v, t, i); r != nil {
			d.note(i, &r.Progress)
			reports = append(reports, r)
		} else {
			d.workers[i].save, excusedFrom = progressTimer{}, 0
		}
	}
	for i := range d.tasks {
		if task := &d.tasks[i]; task.progress == nil {
			task.progressTimer = progressTimer{}
		} else if task.observe(d.now, task.progress.Epoch, task.progress.Work) {
			excusedFrom = min(excusedFrom, task.epoch)
		}
	}
	for i := range d.tasks {
		if task := &d.tasks[i]; task.progress != nil && task.progress.Wait.OnOthers() && task.epoch >= excusedFrom {
			task.since = d.now
		}
	}
	if len(reports) == len(d.workers) && allHaveSaves(reports, t.Checkpoint.Epoch) {
		d.commit.observe(d.now, t.Checkpoint.Epoch+1, 0)
	} else {
		d.commit = progressTimer{}
	}
}

// presentReport returns a worker's latest report, or nil if the worker is absent.
func (d *stallDetector) presentReport(v *View, t *state.Topology, index int) *control.Report {
	id, w := t.WorkerID(index), &d.workers[index]
	if !v.reached(id, control.Opened) {
		return nil
	}
	w.heard = max(w.heard, v.workers[id].tick)
	if d.now-w.heard > absentAfter {
		return nil
	}
	return v.report(id)
}

func (d *stallDetector) note(worker int, progress *stats.Progress) {
	for i := range progress.Tasks {
		p := &progress.Tasks[i]
		if max(p.Component, p.Receiver) >= len(d.tasks) {
			continue
		}
		if slowest := &d.tasks[p.Component]; slowest.progress == nil || p.Behind(slowest.progress) {
			slowest.progress, slowest.worker = p, worker
		}
	}
	if w, save := &d.workers[worker], progress.Save; save != nil {
		w.save.observe(d.now, save.Epoch, save.Chunks)
	} else {
		w.save = progressTimer{}
	}
}

// allHaveSaves reports whether every worker has a save that could be part of a commit after the given one.
func allHaveSaves(reports []*control.Report, committed uint64) bool {
	later := false
	for _, r := range reports {
		var latest checkpoint.Save
		if len(r.Saves) > 0 {
			latest = r.Saves[len(r.Saves)-1]
		}
		if latest.Epoch <= committed && !latest.Last {
			return false
		}
		later = later || latest.Epoch > committed
	}
	return later
}

// stall returns what holds up t's epochs or commits, or nil if they advance.
func (v *View) stall(t *state.Topology) *control.Stall {
	d := v.stallDetectors[t.ID]
	if d == nil || !mustAdvance(t) || t.Generation != d.generation {
		return nil
	}
	// Tasks come to a stop behind an absent worker or a save, so those two are named first.
	return cmp.Or(d.absentWorker(v, t), d.stalledSave(v, t), d.stalledTask(t), d.stalledCommit())
}

// overdue returns the time since a tick, if that is more than limit, and otherwise 0.
func (d *stallDetector) overdue(since uint64, limit time.Duration) time.Duration {
	if since == 0 || d.now-since <= Ticks(limit) {
		return 0
	}
	return duration(d.now - since)
}

func (d *stallDetector) absentWorker(v *View, t *state.Topology) *control.Stall {
	for i := range d.workers {
		absence := d.overdue(d.workers[i].heard, stallAfter)
		if absence == 0 {
			continue
		}
		why := "does not report"
		if t.Workers[i].Vacant {
			why = "has died, and has not been started again"
		} else if r := v.report(t.WorkerID(i)); r != nil && r.Phase == control.Opening {
			why = "is still opening its tasks"
		}
		return &control.Stall{Worker: &i, Epoch: d.oldestEpoch(), For: absence, Text: fmt.Sprintf("worker %d %s", i, why)}
	}
	return nil
}

// oldestEpoch returns the oldest epoch that a task is known to be in, or 0.
func (d *stallDetector) oldestEpoch() (oldest uint64) {
	for _, task := range d.tasks {
		if task.progress != nil && (oldest == 0 || task.epoch < oldest) {
			oldest = task.epoch
		}
	}
	return oldest
}

// stalledTask names, of the tasks that stand still, the one whose wait is nearest to the cause.
func (d *stallDetector) stalledTask(t *state.Topology) *control.Stall {
	var stalled []*slowestTask
	limit, matters := t.Spec.Epoch+stallAfter, false
	for i := range d.tasks {
		if d.overdue(d.tasks[i].since, limit) > 0 {
			stalled = append(stalled, &d.tasks[i])
			// A gate goes on without the branches that have lost, but a checkpoint needs them all.
			matters = matters || t.Spec.Components[i].Within == spec.Branch{} || t.Spec.Checkpoints()
		}
	}
	if !matters {
		return nil
	}
	task := slices.MaxFunc(stalled, func(a, b *slowestTask) int { return compareByCause(a.progress, b.progress) })
	p, name := task.progress, t.Spec.Components[task.progress.Component].Name
	return &control.Stall{
		Component: name, Task: new(p.Task), Worker: new(task.worker), Epoch: p.Epoch, For: d.overdue(task.since, limit),
		Text: fmt.Sprintf("task %d of %q on worker %d holds epoch %d: %s", p.Task, name, task.worker, p.Epoch, waitText(&t.Spec, p)),
	}
}

// compareByCause orders tasks by how near they are to the cause of a stall. A lack of credit spreads
// upstream, and any other wait spreads downstream. A spec lists a component after the components that feed
// it.
func compareByCause(a, b *stats.TaskProgress) int {
	if a.Wait == stats.WaitCredit && b.Wait == stats.WaitCredit {
		return cmp.Compare(a.Component, b.Component)
	}
	return cmp.Or(cmp.Compare(a.Wait, b.Wait), cmp.Compare(b.Component, a.Component))
}

func waitText(s *spec.Spec, p *stats.TaskProgress) string {
	switch p.Wait {
	case stats.WaitObserve:
		return "its Observe has not returned, so it reads no further"
	case stats.WaitOutage:
		return "its EndEpoch fails, and is tried until it works: " + p.Error
	case stats.WaitCall:
		return "a call has not returned"
	case stats.WaitRetry:
		return "it waits to try a failed call again"
	case stats.WaitTurn:
		return "it has tuples to process, and takes none"
	case stats.WaitCredit:
		return fmt.Sprintf("it waits for credit from %q", s.Components[p.Receiver].Name)
	case stats.WaitBranches:
		return "it waits for its branches"
	case stats.WaitRoots:
		return "it waits for roots in flight"
	}
	if s.Components[p.Component].Kind == spec.Spout {
		return "it does not end the epoch"
	}
	return "the end of the epoch has not reached it"
}

func (d *stallDetector) stalledSave(v *View, t *state.Topology) *control.Stall {
	for i := range d.workers {
		took, r := d.overdue(d.workers[i].save.since, stallAfter), v.report(t.WorkerID(i))
		if took == 0 || r == nil || r.Progress.Save == nil {
			continue
		}
		save, why := r.Progress.Save, "it is still encoding its state"
		if save.Storing {
			why = "the store of checkpoints does not take it: " + cmp.Or(save.Error, "there is no answer")
		}
		return &control.Stall{
			Worker: &i, Epoch: save.Epoch, For: took,
			Text: fmt.Sprintf("nothing commits until worker %d has saved epoch %d, and %s", i, save.Epoch, why),
		}
	}
	return nil
}

func (d *stallDetector) stalledCommit() *control.Stall {
	took := d.overdue(d.commit.since, stallAfter)
	if took == 0 {
		return nil
	}
	return &control.Stall{Epoch: d.commit.epoch, For: took, Text: "nothing commits, since there is no epoch that all workers have saved"}
}
