package core

import (
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
)

// Record returns the command, if one is needed, that brings the ledgers of some topologies up to
// date. A client is shown only what has been recorded, so no leader shows less than another has.
func (v *View) Record(topologies ...*Topology) []Command {
	var record Record
	for _, t := range topologies {
		if !t.flowing() || !t.Policy().LogsCounts {
			continue
		}
		for i := range t.Workers {
			if r := v.report(t.worker(i)); r != nil && countOf(&r.Stats).after(t.Workers[i].Count) {
				record.Counts = append(record.Counts, WorkerCount{r.Worker, countOf(&r.Stats)})
			}
		}
	}
	if record.Counts == nil {
		return nil
	}
	return []Command{record}
}

// RecordAll is [View.Record] for all topologies.
func (v *View) RecordAll(s *State) []Command { return v.Record(s.oldestFirst()...) }

// last returns a copy of the latest figures of one of t's workers.
func (v *View) last(t *Topology, index int) (figures stats.Snapshot) {
	if r := v.report(t.worker(index)); r != nil {
		figures.Add(&r.Stats)
	}
	if recorded := t.Workers[index].Count; recorded.after(countOf(&figures)) {
		recorded.overwrite(&figures)
	}
	return figures
}

// final returns the figures with which a worker goes. What it has not finished is lost.
func (v *View) final(t *Topology, index int) stats.Snapshot {
	figures := v.last(t, index)
	if t.flowing() && !t.Workers[index].Vacant && !v.came(t.worker(index), control.Done) {
		figures.Bury(&t.Spec, t.components()[index])
	}
	return figures
}

// buried sums the figures with which all of t's workers go.
func (v *View) buried(t *Topology) (sum stats.Snapshot) {
	for i := range t.Workers {
		sum.Add(new(v.final(t, i)))
	}
	return sum
}

// finals is buried without the roots that will be read again.
func (v *View) finals(t *Topology) stats.Snapshot {
	sum := v.buried(t)
	if t.rewinds() && t.flowing() && !v.reached(t, control.Done) {
		sum.Rewind(&t.Spec, &t.Books)
	}
	return sum
}

// count returns all that has been recorded of t.
func (t *Topology) count() Count {
	sum := countOf(&t.Past).snapshot()
	for i := 0; t.active() && i < len(t.Workers); i++ {
		sum.Add(t.Workers[i].Count.snapshot())
	}
	return countOf(sum)
}

// components returns, for each worker, those of which it has a task.
func (t *Topology) components() [][]int {
	byWorker := make([][]int, len(t.Workers))
	tasks := t.Spec.Tasks()
	for id, w := range t.Placement {
		if c, n := tasks[id].Component, len(byWorker[w]); n == 0 || byWorker[w][n-1] != c {
			byWorker[w] = append(byWorker[w], c)
		}
	}
	return byWorker
}

// Status returns what a client is told of t.
func (v *View) Status(s *State, t *Topology, now time.Time) control.Status {
	status := v.summary(s, t, now)
	var figures stats.Snapshot
	figures.Add(&t.Past)
	for i, components := range t.components() {
		if r := v.report(t.worker(i)); r != nil && t.active() {
			figures.Add(&r.Stats)
		}
		for _, c := range components {
			status.Workers[i].Components = append(status.Workers[i].Components, t.Spec.Components[c].Name)
		}
	}
	if t.Policy().LogsCounts {
		t.count().overwrite(&figures)
	}
	status.Stats, status.Applications = figures, t.applications(status.State, &figures)
	status.Placement, status.Rewinds = s.placementStatus(t), t.Rewinds
	return status
}

func (v *View) summary(s *State, t *Topology, now time.Time) control.Status {
	count := t.count()
	status := control.Status{
		ID: t.ID, Name: t.Spec.Name, Version: t.Version, State: t.Stage.Public(), Revision: s.Revision, Waiting: t.Waiting,
		Generation: t.Generation, Slots: t.Slots, Started: t.Started, Drained: t.Stage.StopRequested(), Cut: t.Stage == CutShort,
		Replaces: t.Predecessor, Gap: t.Gap, GapCut: t.GapCut, Rebalance: t.Rebalance,
		Stats:      stats.Snapshot{Ledger: count.Ledger, Tally: count.Tally},
		Checkpoint: control.Checkpoint{Epoch: t.Checkpoint.Epoch, At: t.Checkpoint.At},
		Restarts:   t.Restarts, Setback: t.Setback, Failure: t.Failure, Stall: v.stall(t),
	}
	if t.Stage == Running && t.Paused {
		status.State = control.Paused
	}
	if next := s.Topologies[t.Successor]; next != nil && next.Stage.Established() {
		status.ReplacedBy = next.ID
	}
	if t.Stage.Public().Ended() {
		now = t.Ended
	}
	if !t.Started.IsZero() {
		status.Elapsed = max(0, now.Sub(t.Started))
	}
	for i := range t.Spec.Components {
		c := &t.Spec.Components[i]
		status.Components = append(status.Components, control.Component{Name: c.Name, Parallelism: c.Parallelism})
	}
	for i := range t.Workers {
		status.Workers = append(status.Workers, v.workerStatus(t, i))
	}
	return status
}

func (v *View) workerStatus(t *Topology, index int) control.WorkerStatus {
	w, id := &t.Workers[index], t.worker(index)
	status := control.WorkerStatus{Supervisor: w.Host.Name, Incarnation: w.Incarnation, State: control.WorkerRunning}
	if seen := v.workers[id]; seen != nil && t.active() {
		status.PID = seen.process.PID
	}
	switch {
	case !t.active():
		status.State = control.WorkerStopped
	case w.Vacant:
		status.State = control.WorkerWaiting
	case !v.came(id, control.Opened) && (w.Incarnation > 0 || !t.flowing()):
		status.State = control.WorkerStarting
	case !t.flowing():
		status.State = control.WorkerReady
	}
	return status
}

// Cluster returns what a client is told of the whole, but for the leader's name.
func (v *View) Cluster(s *State, now time.Time) control.Cluster {
	var cluster control.Cluster
	free := s.free()
	for _, name := range slices.Sorted(maps.Keys(s.Supervisors)) {
		o := s.Supervisors[name].Offer
		cluster.Supervisors = append(cluster.Supervisors, control.SupervisorStatus{
			Name: name, Platform: o.Platform, Slots: o.Slots, Free: free[o.Host], Leaving: o.Leaving,
			Flapping: s.flapping(name), Hardware: o.Hardware,
		})
	}
	for _, t := range s.oldestFirst() {
		cluster.Topologies = append(cluster.Topologies, v.summary(s, t, now))
	}
	return cluster
}
