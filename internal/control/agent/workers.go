package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
)

// worker is a worker that has been started. It is kept until it is both gone and out of the orders, so
// none runs twice.
type worker struct {
	// slots is 0 while it stands by.
	slots int
	stop  context.CancelFunc
	// process is zero until the worker has a process. since is when that started.
	process Process
	since   time.Time
	// exit is nil until it is gone.
	exit error

	rejections *nats.Subscription
	// rejected holds the calls that have been counted, by component.
	rejected map[string]uint64
}

func (w *worker) output() string {
	if w.process.Output == nil {
		return ""
	}
	return w.process.Output()
}

type start struct {
	worker  control.WorkerID
	process Process
}

type exit struct {
	worker control.WorkerID
	err    error
}

// converge stops the workers that are not in the orders, and starts those that are. A worker waits
// until the ones that had its slots are gone.
func (s *Agent) converge(ctx context.Context) {
	for id, w := range s.workers {
		if slices.ContainsFunc(s.orders.Assignments, func(a control.Assignment) bool { return a.Worker == id }) {
			continue
		}
		w.stop()
		if w.exit != nil {
			control.Unsubscribe(w.rejections)
			delete(s.workers, id)
		}
	}
	for _, a := range s.orders.Assignments {
		if w := s.workers[a.Worker]; w != nil {
			w.slots = slotsOf(a)
		}
	}
	for _, a := range s.orders.Assignments {
		if s.workers[a.Worker] == nil && (a.Standby || s.busy()+a.Slots <= s.cfg.Slots) && ctx.Err() == nil {
			s.launch(ctx, a)
		}
	}
}

func slotsOf(a control.Assignment) int {
	if a.Standby {
		return 0
	}
	return a.Slots
}

// running reports whether any worker is not gone.
func (s *Agent) running() bool {
	for _, w := range s.workers {
		if w.exit == nil {
			return true
		}
	}
	return false
}

// busy returns the slots of the workers that are not gone.
func (s *Agent) busy() (slots int) {
	for _, w := range s.workers {
		if w.exit == nil {
			slots += w.slots
		}
	}
	return slots
}

func (s *Agent) launch(ctx context.Context, a control.Assignment) {
	s.cfg.Log.Debug("starting a worker", "worker", a.Worker, "slots", a.Slots)
	w := &worker{slots: slotsOf(a), rejected: map[string]uint64{}}
	s.workers[a.Worker] = w
	ctx, w.stop = context.WithCancel(ctx)
	var err error
	w.rejections, err = s.cfg.Conn.ChanSubscribe(a.Worker.RejectedSubject(), s.messages)
	go func() {
		if err == nil {
			err = s.cfg.RunWorker(ctx, a, func(p Process) {
				select {
				case s.starts <- start{worker: a.Worker, process: p}:
				case <-ctx.Done():
				}
			})
		}
		s.exits <- exit{worker: a.Worker, err: err}
	}()
}

func (s *Agent) exited(e exit) {
	s.cfg.Log.Debug("a worker is gone", "worker", e.worker, "error", e.err)
	if e.err == nil {
		e.err = errors.New("the worker ended before its topology did")
	}
	s.workers[e.worker].exit = e.err
}

// noteRejections logs and counts what is new in a worker's totals.
func (s *Agent) noteRejections(msg *nats.Msg) error {
	rejections, err := control.Decode[control.Rejections](msg.Data)
	if err != nil {
		return err
	}
	for id, w := range s.workers {
		if w.rejections != msg.Sub {
			continue
		}
		for _, r := range rejections {
			if counted := w.rejected[r.Component]; r.Calls > counted {
				w.rejected[r.Component] = r.Calls
				s.cfg.Log.Info("calls were rejected", "worker", id, "component", r.Component, "task", r.Task,
					"calls", r.Calls-counted, "required", r.Required, "achieved", r.Achieved)
				s.rejected.Add(r.Calls - counted)
			}
		}
	}
	return nil
}
