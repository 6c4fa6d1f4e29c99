// Package worker runs one assignment: it gives an engine its links, steers it toward the goal that
// nimbus sets, and reports how far it has come. It knows the rest of the cluster only through NATS.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/link"
	"github.com/gale-stream/gale/internal/stats"
)

// Config is all that a worker needs. All but Redact are required.
type Config struct {
	control.Assignment
	// Program is what the worker's own code has built. It takes the assignment's name and size.
	Program *engine.Program
	// Redact is applied to each error text that goes to nimbus.
	Redact func(string) string
	// Connect returns a new connection, which the worker closes.
	Connect func(name string) (*nats.Conn, error)
	Log     *slog.Logger
}

// Run runs a worker until ctx ends, even if it has finished or failed by then: the other workers
// may need it, and nimbus may not have heard it yet. It returns why it failed, if it did.
func Run(ctx context.Context, cfg Config) error {
	// Each kind of traffic has a connection of its own, so that none waits behind another.
	var conn, urgent, data *nats.Conn
	for name, c := range map[string]**nats.Conn{"control": &conn, "urgent": &urgent, "data": &data} {
		var err error
		if *c, err = cfg.Connect(fmt.Sprintf("worker %v %s", cfg.Worker, name)); err != nil {
			return err
		}
		defer (*c).Close()
	}
	log := cfg.Log.With("worker", cfg.Worker.Index)
	mesh, err := link.Open(link.Config{
		Data: data, Control: urgent, Subject: cfg.Worker.LinkSubject(), Self: cfg.Worker.Index, Peers: cfg.Workers, Log: log,
	})
	if err != nil {
		return err
	}
	defer mesh.Close()

	w := &worker{id: cfg.Worker, conn: conn, rejections: rejections{conn: conn, worker: cfg.Worker}, garbled: make(chan error, 1)}
	w.engine, err = engine.New(engine.Config{
		Program: cfg.Program, Placement: cfg.Placement, Self: cfg.Worker.Index, Slots: cfg.Slots, Network: mesh,
		Deliver: control.NewSender(conn, cfg.Worker, 0).Send, Rejected: w.rejections.add, Log: log,
	})
	if err != nil {
		return err
	}
	defer w.engine.Close()
	if err := mesh.Listen(w.receive); err != nil {
		return err
	}
	return w.run(ctx)
}

type worker struct {
	id         control.WorkerID
	conn       *nats.Conn
	engine     *engine.Worker
	rejections rejections
	// garbled holds the error of the first message that the engine could not take.
	garbled chan error

	// The rest belongs to the goroutine in run.
	goal, obeyed control.Goal
	opened, done bool
	failure      error
}

func (w *worker) receive(from int, msg []byte) {
	if err := w.engine.Receive(from, msg); err != nil {
		select {
		case w.garbled <- fmt.Errorf("a message from worker %d: %w", from, err):
		default:
		}
	}
}

func (w *worker) run(ctx context.Context) error {
	goals := make(chan *nats.Msg, 16)
	sub, err := w.conn.ChanSubscribe(w.id.GoalSubject(), goals)
	if err != nil {
		return err
	}
	defer control.Unsubscribe(sub)

	ctx, cancel := context.WithCancel(ctx)
	opened := make(chan error, 1)
	var opening sync.WaitGroup
	opening.Go(func() { opened <- w.engine.Open(ctx) })
	defer opening.Wait()
	defer cancel()

	ticker := time.NewTicker(control.Period)
	defer ticker.Stop()
	for done := w.engine.Done(); ; {
		var err error
		before, beat := w.phase(), false
		select {
		case <-ctx.Done():
		case <-ticker.C:
			beat = true
		case err = <-opened:
			w.opened = true
		case <-done:
			w.done, done = true, nil
		case err = <-w.garbled:
		case msg := <-goals:
			var goal control.Goal
			goal, err = control.Decode[control.Goal](msg.Data)
			w.goal = max(w.goal, goal)
		}
		if ctx.Err() != nil { // what fails now only follows from that
			return w.failure
		}
		w.failure = cmp.Or(w.failure, w.engine.Err(), err)
		w.obey()
		if beat || w.phase() != before {
			if err := w.report(); err != nil {
				return errors.Join(w.failure, err)
			}
		}
	}
}

// obey takes the engine through each goal up to the latest, also those that were never heard.
func (w *worker) obey() {
	for w.opened && w.failure == nil && w.obeyed < min(w.goal, control.Conclude) {
		switch w.obeyed++; w.obeyed {
		case control.Run:
			w.engine.Start()
		case control.Drain:
			w.engine.Drain()
		}
	}
}

func (w *worker) phase() control.Phase {
	switch {
	case w.failure != nil:
		return control.Broken
	case !w.opened:
		return control.Opening
	case !w.done || w.obeyed == control.Open:
		return control.Opened
	case w.obeyed < control.Conclude:
		return control.Done
	default:
		return control.Concluded
	}
}

func (w *worker) report() error {
	r := control.Report{Worker: w.id, Goal: w.goal, Phase: w.phase(), Stats: w.engine.Snapshot()}
	if w.failure != nil {
		r.Error = control.Clip(w.failure.Error(), control.MaxText)
	}
	clipErrors(&r.Stats)
	return errors.Join(w.rejections.repeat(), control.Publish(w.conn, w.id.ReportSubject(), r))
}

// clipErrors shortens users' errors, so that the figures fit in a message whatever they say, also
// when they are summed over workers and every byte has to be escaped.
func clipErrors(s *stats.Snapshot) {
	const room = control.MaxMessage / 12
	limit := min(control.MaxText, room/max(1, len(s.Components)*stats.MaxErrors))
	for i := range s.Components {
		c := &s.Components[i]
		texts := c.Errors
		c.Errors = nil
		for _, text := range texts {
			c.NoteError(control.Clip(text, limit))
		}
	}
}
