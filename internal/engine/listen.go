package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/gale-stream/gale/internal/engine/task"
)

// Listen has the spouts take traffic, which waits for [Worker.Start]. A worker that starts with its topology does
// so at the end of Open, and any other at Start, unless Listen is called sooner. A drain stops the traffic, and
// finishes all that was taken. Listen does not block, and any goroutine may call it once the worker is open.
func (w *Worker) Listen() { w.changeTraffic(func(t *traffic) { t.wanted = true }) }

// SuspendTraffic keeps the spouts from taking traffic, or lets them go on. Any goroutine may call it.
func (w *Worker) SuspendTraffic(suspended bool) {
	w.changeTraffic(func(t *traffic) { t.suspended = suspended })
}

// traffic says whether the spouts are to listen.
type traffic struct {
	mu                sync.Mutex
	wanted, suspended bool
}

func (w *Worker) changeTraffic(change func(*traffic)) {
	w.traffic.mu.Lock()
	defer w.traffic.mu.Unlock()
	change(&w.traffic)
	for l := range w.listeners {
		l.Listen(w.traffic.wanted && !w.traffic.suspended)
	}
}

// AwaitListening returns after [Worker.Listen], once each spout takes traffic or waits for an address that is still
// taken. It returns the worker's error if a spout cannot listen, or cannot be opened: on standby, Open may have left that.
func (w *Worker) AwaitListening(ctx context.Context) error {
	for l := range w.listeners {
		select {
		case <-l.Tried():
		case <-w.Context().Done():
		case <-ctx.Done():
		}
	}
	return cmp.Or(w.Err(), w.Context().Err(), ctx.Err())
}

// standBy tells the spouts that the version before still runs. One that has no Listen method may take traffic in
// Open, so it is opened as late as can be. But no spout is to listen for a version whose others may yet fail to
// open, so that is done only if none of them listens.
func (w *Worker) standBy(p *Program) {
	listens := slices.ContainsFunc(p.parts, func(part task.Part) bool {
		s, ok := part.(task.SpoutPart)
		return ok && s.TakesTraffic()
	})
	for l := range w.listeners {
		l.StandBy(!listens)
	}
}

func (w *Worker) listeners(yield func(task.Listener) bool) {
	for _, t := range w.tasks {
		if t.Can.Listener != nil && !yield(t.Can.Listener) {
			return
		}
	}
}
