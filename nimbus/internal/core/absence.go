package core

import (
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

const (
	// A worker that has not asked for its permit for more than frozenAfter ticks counts as frozen.
	frozenAfter = 3
	// keptAbsences is how many are kept for one topology.
	keptAbsences = 32
)

// attendance records when a topology's workers did not run, so that what misses meanwhile is charged to them.
type attendance struct {
	// restarts is the topology's count of deaths, as of the latest tick.
	restarts int
	absences []absence
}

// absence is a [trace.Absence] in ticks.
type absence struct {
	worker   int
	from, to uint64
	over     bool
	// died is set once the worker has been given up, and timedOut if its silence was long enough for that.
	died, timedOut bool
}

// takeAttendance brings the absences of all topologies up to this tick.
func (v *View) takeAttendance(s *state.Cluster) {
	maps.DeleteFunc(v.attendances, func(id control.ID, _ *attendance) bool { return s.Topologies[id] == nil })
	for id, t := range s.Topologies {
		if !t.Live() || t.Started.IsZero() {
			continue
		}
		if v.attendances[id] == nil {
			v.attendances[id] = &attendance{restarts: t.Restarts}
		}
		v.attendances[id].tick(v, t)
	}
}

func (a *attendance) tick(v *View, t *state.Topology) {
	if t.Restarts > a.restarts && t.RestartCause != nil {
		a.lasting(t.RestartCause.Worker.Index, v.ticks-1).died = true
	}
	a.restarts = t.Restarts
	silent := map[int]bool{}
	for i := range t.Workers {
		id := t.WorkerID(i)
		switch seen := v.workers[id]; {
		case !t.Flowing():
		case t.Workers[i].Vacant:
			a.lasting(i, v.ticks-1).died = true
		case seen != nil && seen.heard > 0 && v.timedOut(seen.heard, frozenAfter) && !v.reached(id, control.Done):
			silent[i] = true
			a.lasting(i, seen.heard).timedOut = v.timedOut(seen.heard, v.timeout+workerGrace)
		}
	}
	for i := range a.absences {
		if b := &a.absences[i]; !b.over {
			replacing := !t.Flowing() || b.worker < len(t.Workers) && v.workerStatus(t, b.worker).State != control.WorkerRunning
			b.to, b.over = v.ticks, !silent[b.worker] && (!b.died || !replacing)
		}
	}
}

// lasting returns a worker's absence that is not over. If it has none, one begins at the given tick.
func (a *attendance) lasting(worker int, from uint64) *absence {
	i := slices.IndexFunc(a.absences, func(b absence) bool { return b.worker == worker && !b.over })
	if i < 0 {
		a.absences = append(a.absences[max(len(a.absences)+1-keptAbsences, 0):], absence{worker: worker, from: from})
		i = len(a.absences) - 1
	}
	return &a.absences[i]
}

// dateBlame adds to a topology's counts of misses what only nimbus knows: the time, and when workers did not run.
func (v *View) dateBlame(t *state.Topology, b *trace.Blame, now time.Time) {
	b.At, b.Ended = now, !t.Live()
	a := v.attendances[t.ID]
	if a == nil {
		return
	}
	timeOf := func(tick uint64) time.Time { return now.Add(-duration(v.ticks - tick)) }
	isSpout := func(c int) bool { return t.Spec.Components[c].Kind == spec.Spout }
	components := t.ComponentsByWorker()
	for _, away := range a.absences {
		told := trace.Absence{Worker: away.worker, Kind: trace.Frozen, From: timeOf(away.from), To: timeOf(away.to)}
		if away.died && !away.timedOut {
			told.Kind = trace.Dead
		}
		ranSpout := away.worker < len(components) && slices.ContainsFunc(components[away.worker], isSpout)
		told.Spouts = away.died && (ranSpout || t.Spec.Recovery == spec.Rewind)
		b.Absences = append(b.Absences, told)
	}
}

// recallDeaths adds an absence for each recent death that only an earlier leader has seen. The events are oldest first.
func recallDeaths(b *trace.Blame, events []history.Event) {
	const slack = time.Second
	for i, e := range events {
		seen := func(a trace.Absence) bool {
			return a.Worker == *e.Worker && !e.At.Before(a.From.Add(-slack)) && !e.At.After(a.To.Add(slack))
		}
		if e.Kind != history.WorkerDied || e.Worker == nil || slices.ContainsFunc(b.Absences, seen) {
			continue
		}
		a := trace.Absence{Worker: *e.Worker, Kind: trace.Dead, From: e.At.Add(-slack), To: b.At, Spouts: len(e.Uncounted) > 0}
		back := slices.IndexFunc(events[i:], func(later history.Event) bool {
			return later.Kind == history.Started || later.Kind == history.Restarted && later.Worker != nil && *later.Worker == a.Worker
		})
		if back >= 0 {
			a.To = events[i+back].At.Add(slack)
		}
		b.Absences = append(b.Absences, a)
	}
}
