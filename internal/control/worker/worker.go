package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/lookup"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire/link"
)

type worker struct {
	id         control.WorkerID
	conn       *nats.Conn
	log        *slog.Logger
	redact     func(string) string
	censor     *censor
	mesh       *link.Mesh
	engine     *engine.Worker
	store      watchedStore
	sender     *control.Sender
	rejections rejections
	stories    stories
	ports      servedPorts
	directives chan *nats.Msg
	// permit is nil in a local run, which needs none.
	permit *permit
	// suspended is set while the permit has lapsed, and permitChanged raised when that changes or it may first run.
	suspended     atomic.Bool
	permitChanged wake.Signal
	// garbled holds the error of the first message that the engine could not take.
	garbled chan error

	// The rest belongs to the goroutine in run.
	revision                           uint64
	goal, obeyed                       control.Goal
	incarnations                       []uint64
	opened, done, exhausted, dismissed bool
	failure                            error

	// skips is how many more periods may pass without a report, if nothing happens.
	skips int

	// mapped is the revision of the priority mappings that it has.
	mapped     uint64
	committed  uint64
	handsOver  bool
	succession succession
	// busy runs what takes long. stepped hears when a step has ended, and afterStep is nil unless one is under way.
	busy      sync.WaitGroup
	stepped   chan error
	afterStep func()
	// stopLookups is nil until the engine has started.
	stopLookups func()
}

func (w *worker) receive(from int, msg []byte) {
	if err := w.engine.Receive(from, msg); err != nil {
		select {
		case w.garbled <- fmt.Errorf("a message from worker %d: %w", from, err):
		default:
		}
	}
}

// refuse shows nimbus the graph that the worker has built, so that it can tell what differs.
func (w *worker) refuse(ctx context.Context, cause error, built spec.Spec) error {
	report := control.Report{Worker: w.id, Phase: control.Broken, Error: cause.Error(), Built: &built}
	for {
		if err := control.Publish(w.conn, w.id.ReportSubject(), report); err != nil {
			return errors.Join(cause, err)
		}
		select {
		case <-ctx.Done():
			return cause
		case <-time.After(control.Period):
		case msg := <-w.directives:
			if d, _ := control.Decode[control.Directive](msg.Data); d.Dismissed {
				return cause
			}
		}
	}
}

func (w *worker) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	w.stepped = make(chan error, 1)
	w.begin(func() error { return w.engine.Open(ctx) }, func() { w.opened, w.succession.Exclusive = true, w.engine.Exclusive() })
	if w.permit != nil {
		w.busy.Go(func() { w.permit.keep(ctx) })
	}
	defer w.busy.Wait()
	defer cancel()
	defer func() {
		if w.stopLookups != nil {
			w.stopLookups()
		}
	}()

	// A replacement's first report gets it the incarnations of the workers that were replaced after its orders.
	if err := w.report(); err != nil {
		return err
	}
	ticker := time.NewTicker(control.Period)
	defer ticker.Stop()
	for done := w.engine.Done(); ; {
		var err error
		before, succession, beat := w.phase(), w.succession.Succession, false
		select {
		case <-ctx.Done():
		case <-ticker.C:
			beat = w.hasNews()
			w.stories.send()
		case <-w.engine.Saved():
			beat = true
		case err = <-w.stepped:
			w.afterStep()
			w.afterStep = nil
		case <-done:
			w.stories.send() // ahead of the news of the end
			w.done, w.exhausted, done = true, w.obeyed < control.Drain || w.engine.Exhausted(), nil
		case <-w.permitChanged:
		case err = <-w.garbled:
		case msg := <-w.directives:
			err, w.skips = w.hear(msg.Data), 0
		}
		if ctx.Err() != nil || w.dismissed { // what fails now only follows from that
			return w.failure
		}
		w.failure = cmp.Or(w.failure, w.engine.Err(), err)
		w.obey(ctx)
		if beat || w.phase() != before || w.succession.Succession != succession {
			if err := w.report(); err != nil {
				return errors.Join(w.failure, err)
			}
		}
	}
}

// begin takes a step that may take long, on a goroutine of its own. The goroutine in run then calls after.
func (w *worker) begin(step func() error, after func()) {
	w.afterStep = after
	w.busy.Go(func() { w.stepped <- step() })
}

// hear takes what is new in a directive.
func (w *worker) hear(data []byte) error {
	d, err := control.Decode[control.Directive](data)
	if err != nil {
		return err
	}
	w.goal, w.dismissed = max(w.goal, d.Goal), d.Dismissed
	w.committed, w.handsOver = max(w.committed, d.Committed), w.handsOver || d.HandOver
	if w.obeyed == control.Open && w.id.Incarnation == 0 {
		w.succession.hear(&d)
	}
	if d.Revision > w.revision {
		w.revision = d.Revision
		w.engine.Pause(d.Paused)
		w.engine.PauseApplications(d.PausedApplications)
	}
	if d.Mapped > w.mapped {
		w.mapped = d.Mapped
		if err := w.engine.Remap(d.Mappings); err != nil {
			return err
		}
	}
	for peer, incarnation := range d.Incarnations[:min(len(d.Incarnations), len(w.incarnations))] {
		if peer != w.id.Index && incarnation > w.incarnations[peer] {
			w.log.Info("another worker has died", "peer", peer)
			w.incarnations[peer] = incarnation
			w.mesh.Replace(peer, incarnation)
			w.engine.Replaced(peer)
		}
	}
	return nil
}

// obey takes the engine through each goal up to the latest, also those that were never heard.
func (w *worker) obey(ctx context.Context) {
	if w.goal >= control.Run && w.permit != nil {
		w.permit.askToRun()
	}
	if w.obeyed >= control.Run || w.succession.Listening {
		w.failure = cmp.Or(w.failure, w.ports.suspend(w.suspended.Load()))
	}
	if w.afterStep != nil || w.failure != nil || w.obeyed == control.Open && w.prepare(ctx) {
		return
	}
	for (w.permit == nil || w.permit.runs.Load()) && w.obeyed < min(w.goal, control.Conclude) {
		switch w.obeyed++; w.obeyed {
		case control.Run:
			if w.goal > control.Run { // or a replacement would begin its input only to stop
				w.drain()
			}
			w.engine.Start()
			w.failure = w.serve()
		case control.Drain:
			w.drain()
		}
	}
	if w.obeyed >= control.Run {
		w.engine.Commit(w.committed)
	}
}

// suspend leaves the traffic to other workers, or undoes that. It does not block, so the ports
// are left to the goroutine in run.
func (w *worker) suspend(suspended bool) {
	w.engine.SuspendTraffic(suspended)
	w.suspended.Store(suspended)
	w.permitChanged.Raise()
}

// serve takes requests for the ports and the state of an engine that has started.
func (w *worker) serve() (err error) {
	if w.stopLookups, err = lookup.Serve(w.conn, w.id, w.engine); err != nil {
		return err
	}
	return w.ports.serve(w.engine)
}

func (w *worker) drain() {
	if w.handsOver {
		w.engine.HandOver()
	} else {
		w.engine.Drain()
	}
}

func (w *worker) phase() control.Phase {
	switch {
	case w.failure != nil:
		return control.Broken
	case !w.opened || !w.succession.caughtUp:
		return control.Opening
	case !w.done || w.obeyed == control.Open:
		return control.Opened
	case w.obeyed < control.Conclude:
		return control.Done
	default:
		return control.Concluded
	}
}
