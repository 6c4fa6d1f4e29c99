package engine

import (
	"math"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// Snapshot returns what the worker has counted so far.
func (w *Worker) Snapshot() stats.Snapshot {
	env := w.env
	s := stats.Snapshot{
		Components:   make([]stats.Component, len(env.Graph.Components)),
		Edges:        make([]uint64, len(env.Graph.Edges)),
		Applications: env.Inputs.Applications(),
		Blame:        trace.Blame{At: env.Clock.HostTime().UTC()},
	}
	env.Exchange.Report(&s)
	var handOvers stats.Sketch
	for id, c := range env.Graph.Components {
		task.Report(c, w.byComponent[id], &s, &handOvers)
	}
	s.Hops.HandOver = handOvers.Histogram()
	env.Budgets.Report(&s)
	if env.Graph.Self == 0 {
		s.Warnings = append(s.Warnings, env.Graph.Spec.Warnings()...)
	}
	return s
}

// Load returns what the worker's tasks have done. It is meant to be called four times a second.
func (w *Worker) Load() stats.Load {
	load, keys := stats.Load{At: w.env.Clock.Local()}, exchange.HotKeys{}
	for _, t := range w.tasks {
		t.Lock()
		load.Tasks = append(load.Tasks, stats.Task{ID: int(t.ID), Calls: t.Stats.Calls, Failed: t.Port.Failed(), Busy: t.Stats.Busy})
		keys.Read(&t.Port)
		t.Unlock()
	}
	load.Keys = keys.Commonest()
	return load
}

// Progress returns how far the worker has come through the epochs.
func (w *Worker) Progress() (progress stats.Progress) {
	oldest := uint64(math.MaxUint64)
	for _, tasks := range w.byComponent {
		if p, ok := task.FurthestBehind(tasks); ok {
			progress.Tasks, oldest = append(progress.Tasks, p), min(oldest, p.Epoch)
		}
	}
	if epoch, ok := w.env.Saver.Unsaved(len(progress.Tasks) == 0); ok && epoch < oldest {
		progress.Save = &stats.SaveProgress{Epoch: epoch}
	}
	return progress
}

// Worked reports whether a tuple has been emitted, processed or settled since it was last called.
func (w *Worker) Worked() bool { return w.env.Activity.Report() }

// Exhausted reports whether each of the worker's spouts has come to the end of its input.
func (w *Worker) Exhausted() bool {
	for _, reader := range w.readers {
		if !reader.Exhausted() {
			return false
		}
	}
	return true
}

// measurements is the worker's [timing.Meters].
func (w *Worker) measurements() (all []deadline.Measurement) {
	for _, t := range w.tasks {
		t.Lock()
		if samples := t.Meter.Take(); len(samples) > 0 {
			all = append(all, deadline.Measurement{Node: int(t.Component.ID), Samples: samples})
		}
		t.Unlock()
	}
	return all
}
