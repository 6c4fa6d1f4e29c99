package task

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
)

// Inputs says whether a worker's spouts are to read: for all of them, and for each application of a pool.
// It is safe for concurrent use.
type Inputs struct {
	scheduler    *sched.Scheduler
	all          input
	applications []input
	handsOver    atomic.Bool
}

// input is the state of some spouts.
type input struct {
	name   string
	paused atomic.Bool
	// reading ends when they should stop.
	reading context.Context
	drain   context.CancelFunc
	failure atomic.Pointer[string]
}

// NewInputs returns inputs that are read until ctx ends.
func NewInputs(ctx context.Context, s *spec.Spec, scheduler *sched.Scheduler) *Inputs {
	in := &Inputs{scheduler: scheduler, applications: make([]input, len(s.Applications))}
	in.all.reading, in.all.drain = context.WithCancel(ctx)
	for i := range in.applications {
		a := &in.applications[i]
		a.name = s.Applications[i].Name
		a.reading, a.drain = context.WithCancel(in.all.reading)
	}
	return in
}

// Drain stops the spouts. What they have emitted is finished, even if they are paused.
func (in *Inputs) Drain() {
	in.all.drain()
	in.scheduler.WakeAll()
}

// HandOver is Drain for a worker whose last checkpoint a later one goes on from.
func (in *Inputs) HandOver() {
	in.handsOver.Store(true)
	in.Drain()
}

// Pause stops admitting roots, or starts again. A paused live source sheds what grows too old.
func (in *Inputs) Pause(paused bool) { in.pause(&in.all, paused) }

// PauseApplications pauses the named applications of a pool, and lets the others go on.
func (in *Inputs) PauseApplications(names []string) {
	for i := range in.applications {
		a := &in.applications[i]
		in.pause(a, slices.Contains(names, a.name))
	}
}

func (in *Inputs) pause(of *input, paused bool) {
	was := of.paused.Swap(paused)
	if was != paused {
		in.scheduler.WakeAll()
	}
}

// Applications returns an entry for each application, to which its spouts add their figures.
func (in *Inputs) Applications() (all []stats.Application) {
	for i := range in.applications {
		var entry stats.Application
		if failure := in.applications[i].failure.Load(); failure != nil {
			entry.Failure = *failure
		}
		all = append(all, entry)
	}
	return all
}

func (t *Task) input() *input {
	if app := t.Component.App; app >= 0 {
		return &t.Env.Inputs.applications[app]
	}
	return &t.Env.Inputs.all
}

// Reading ends when the task, if it is a spout, should stop.
func (t *Task) Reading() context.Context { return t.input().reading }

// Draining reports whether Reading has ended.
func (t *Task) Draining() bool { return t.Reading().Err() != nil }

// Paused reports whether the task, if it is a spout, is to admit nothing. A drain ends a pause.
func (t *Task) Paused() bool {
	return (t.Env.Inputs.all.paused.Load() || t.input().paused.Load()) && !t.Draining()
}

// Interrupted reports whether the task, if it is a spout, drains for a reason that leaves its input to a later run.
func (t *Task) Interrupted() bool {
	return t.Env.Inputs.handsOver.Load() || t.input().failure.Load() != nil
}

// Abort fails the worker for an error of the task's user code, and reports whether it did. In a pool
// only the task's application fails: its spouts here drain, and the others run on.
func (t *Task) Abort(err error) (stopped bool) {
	if t.Component.App < 0 {
		t.Env.Life.Fail(err)
		return true
	}
	a, text := t.input(), guard.Text(err)
	if a.failure.CompareAndSwap(nil, &text) {
		t.Env.Life.Log.Error("an application has failed, and drains", "application", a.name, "error", text)
		a.drain()
		t.Env.Scheduler.WakeAll()
	}
	return false
}
