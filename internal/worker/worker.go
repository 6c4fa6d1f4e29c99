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
	"github.com/gale-stream/gale/topology/spec"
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

// Run runs a worker until ctx ends or nimbus dismisses it, even if it has finished or failed by
// then: the other workers may need it, and nimbus may not have heard it yet. It returns why it
// failed, if it did.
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
	w := &worker{
		id: cfg.Worker, conn: conn, log: cfg.Log.With("worker", cfg.Worker.Index), redact: cfg.Redact,
		sender: newSender(conn, &cfg.Assignment), rejections: rejections{conn: conn, worker: cfg.Worker},
		directives: make(chan *nats.Msg, 16), garbled: make(chan error, 1), incarnations: make([]uint64, cfg.Workers),
	}
	copy(w.incarnations, cfg.Incarnations)
	sub, err := conn.ChanSubscribe(w.id.GoalSubject(), w.directives)
	if err != nil {
		return err
	}
	defer control.Unsubscribe(sub)

	program, err := fit(cfg.Program, &cfg.Assignment)
	if err != nil {
		return w.refuse(ctx, err, cfg.Program.Spec())
	}
	w.mesh, err = link.Open(link.Config{
		Data: data, Control: urgent, Subject: w.id.LinkSubject(), Self: w.id.Index, Peers: cfg.Workers,
		Incarnation: w.id.Incarnation, Incarnations: w.incarnations, Log: w.log,
	})
	if err != nil {
		return err
	}
	defer w.mesh.Close()
	w.engine, err = engine.New(engine.Config{
		Program: program, Placement: cfg.Placement, Self: w.id.Index, Slots: cfg.Slots, Network: w.mesh,
		Incarnation: w.id.Incarnation, Deliver: w.sender.Send, Rejected: w.rejections.add, Log: w.log,
	})
	if err != nil {
		return err
	}
	defer w.engine.Close()
	if err := w.mesh.Listen(w.receive); err != nil {
		return err
	}
	return w.run(ctx)
}

// fit gives a program the name and size of its assignment, unless it is of another graph.
func fit(program *engine.Program, a *control.Assignment) (*engine.Program, error) {
	built := program.Spec()
	if control.Fingerprint(&built) != a.Graph || len(built.Components) != len(a.Parallelism) {
		return nil, errors.New("the worker built another graph than the one submitted")
	}
	built.Name = a.Name
	return program.Resized(control.Size{Workers: a.Workers, Parallelism: a.Parallelism}.Of(built)), nil
}

func newSender(conn *nats.Conn, a *control.Assignment) *control.Sender {
	if a.Program == nil { // the submitter is this process
		return control.NewSender(conn, a.Worker, 0)
	}
	sender := control.NewSender(conn, a.Worker, control.AnswerTimeout)
	if !a.Wait {
		sender.Abandon()
	}
	return sender
}

type worker struct {
	id         control.WorkerID
	conn       *nats.Conn
	log        *slog.Logger
	redact     func(string) string
	mesh       *link.Mesh
	engine     *engine.Worker
	sender     *control.Sender
	rejections rejections
	directives chan *nats.Msg
	// garbled holds the error of the first message that the engine could not take.
	garbled chan error

	// The rest belongs to the goroutine in run.
	revision                           uint64
	goal, obeyed                       control.Goal
	incarnations                       []uint64
	opened, done, exhausted, dismissed bool
	failure                            error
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
	opened := make(chan error, 1)
	var opening sync.WaitGroup
	opening.Go(func() { opened <- w.engine.Open(ctx) })
	defer opening.Wait()
	defer cancel()

	// A newcomer's first report gets it the incarnations of those who came after its orders.
	if err := w.report(); err != nil {
		return err
	}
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
			w.done, w.exhausted, done = true, w.obeyed < control.Drain, nil
		case err = <-w.garbled:
		case msg := <-w.directives:
			err = w.hear(msg.Data)
		}
		if ctx.Err() != nil || w.dismissed { // what fails now only follows from that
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

// hear takes what is new in a directive.
func (w *worker) hear(data []byte) error {
	d, err := control.Decode[control.Directive](data)
	if err != nil {
		return err
	}
	w.goal, w.dismissed = max(w.goal, d.Goal), d.Dismissed
	if d.Revision > w.revision {
		w.revision = d.Revision
		w.engine.Pause(d.Paused)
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
func (w *worker) obey() {
	for w.opened && w.failure == nil && w.obeyed < min(w.goal, control.Conclude) {
		switch w.obeyed++; w.obeyed {
		case control.Run:
			if w.goal > control.Run { // or a newcomer would begin its input only to stop
				w.engine.Drain()
			}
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
