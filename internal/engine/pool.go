package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
)

// pool holds the applications that share a worker.
type pool struct {
	applications []*application
}

// application is what one worker keeps for an application of a pool.
type application struct {
	spec.Application
	index  int
	paused atomic.Bool
	// reading ends when its spouts should stop.
	reading context.Context
	drain   context.CancelFunc
	failure atomic.Pointer[string]
}

func (p *pool) init(w *Worker) {
	s := &w.program.spec
	for i, plain := range s.Applications {
		a := &application{Application: plain, index: i}
		a.reading, a.drain = context.WithCancel(w.reading)
		p.applications = append(p.applications, a)
	}
	for _, c := range w.components {
		if i := s.ApplicationIndex(c.Application); i >= 0 {
			c.app = p.applications[i]
		}
		for _, source := range c.spouts {
			if within := source.Source.Deadline - source.Source.Margin; within > 0 {
				c.target = min(cmp.Or(c.target, within), within)
			}
		}
	}
}

// PauseApplications pauses the named applications of a pool, and lets the others go on.
func (w *Worker) PauseApplications(names []string) {
	for _, a := range w.pool.applications {
		if paused := slices.Contains(names, a.Name); a.paused.Swap(paused) != paused {
			w.wakeAll()
		}
	}
}

// reading ends when the task, if it is a spout, should stop.
func (t *task) reading() context.Context {
	if t.c.app != nil {
		return t.c.app.reading
	}
	return t.w.reading
}

func (t *task) paused() bool {
	return (t.w.pausing.Load() || t.c.app != nil && t.c.app.paused.Load()) && t.reading().Err() == nil
}

// abort fails the worker for an error of the task's user code, and reports whether it did. In a pool
// only the task's application fails: its spouts here drain, and the others run on.
func (t *task) abort(err error) (stopped bool) {
	a := t.c.app
	if a == nil {
		t.w.fail(err)
		return true
	}
	if text := errorText(err); a.failure.CompareAndSwap(nil, &text) {
		t.w.log.Error("an application has failed, and drains", "application", a.Name, "error", text)
		a.drain()
		t.w.wakeAll()
	}
	return false
}

// report returns an entry for each application, to which its spouts add their figures.
func (p *pool) report() (all []stats.Application) {
	for _, a := range p.applications {
		if all = append(all, stats.Application{}); a.failure.Load() != nil {
			all[a.index].Failure = *a.failure.Load()
		}
	}
	return all
}
