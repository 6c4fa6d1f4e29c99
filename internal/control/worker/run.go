// Package worker runs one assignment: it gives an engine its links, steers it toward the goal that
// nimbus sets, and reports how far it has come. It knows the rest of the cluster only through NATS.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/observe/profile"
	"github.com/gale-stream/gale/internal/observe/worklog"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/store"
	"github.com/gale-stream/gale/internal/wire/link"
	"github.com/gale-stream/gale/tracing"
)

// Config is all that a worker needs. All but Redact, Store, Transient, Moving, Credit and Responder are required.
type Config struct {
	control.Assignment
	// Program is what the worker's own code has built. It takes the assignment's name and size.
	Program *engine.Program
	// Redact is applied to each error text that goes to nimbus.
	Redact func(string) string
	// Store keeps a local run's checkpoints, and may be nil. On a cluster, nimbus does.
	Store checkpoint.Store
	// Transient says that no later run goes on from Store.
	Transient bool
	// Moving and Credit are as in [engine.Config].
	Moving func() bool
	Credit int
	// Connect returns a new connection, which the worker closes.
	Connect func(name string) (*nats.Conn, error)
	// Responder is Connect for the requests of callers in other processes. A local run has none.
	Responder func(name string) (*nats.Conn, error)
	Log       *slog.Logger
}

// RunTicket is [Run] in a process that a supervisor has started, on the system in ctx. It logs to stderr.
func RunTicket(ctx context.Context, ticket launch.Ticket, program *engine.Program, stderr io.Writer, verbose bool) error {
	a := ticket.Assignment
	var secrets []string
	for _, name := range a.Program.Secrets {
		secrets = append(secrets, os.Getenv(name))
	}
	level := slog.LevelInfo
	if a.Wait && !verbose { // a waiting submitter prints the log
		level = slog.LevelWarn
	}
	cfg := ConfigOf(ticket, system.From(ctx))
	cfg.Program, cfg.Redact = program, worklog.Redactor(secrets)
	cfg.Log = slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	return Run(ctx, cfg)
}

// ConfigOf returns the part of a config that a ticket gives, for a process on a system.
func ConfigOf(ticket launch.Ticket, on system.System) Config {
	cfg := Config{Assignment: ticket.Assignment}
	cfg.Connect = func(name string) (*nats.Conn, error) { return ticket.Cluster.Connect(on, name) }
	if ticket.Responder != nil {
		cfg.Responder = func(name string) (*nats.Conn, error) { return ticket.Responder.Connect(on, name) }
	}
	return cfg
}

// Run runs a worker until ctx ends or nimbus dismisses it, even if it has finished or failed by
// then: the other workers may need it, and nimbus may not have heard it yet. It returns why it
// failed, if it did.
func Run(ctx context.Context, cfg Config) error {
	// Each kind of traffic has a connection of its own, so that none waits behind another.
	var conn, urgent, data *nats.Conn
	for name, c := range map[string]**nats.Conn{"control": &conn, "urgent": &urgent, "data": &data} {
		var err error
		if *c, err = cfg.connect(ctx, cfg.Connect, name); err != nil {
			return err
		}
		defer (*c).Close()
	}
	var express *nats.Conn
	if built := cfg.Program.Spec(); built.Express() {
		var err error
		if express, err = cfg.connect(ctx, cfg.Connect, "express"); err != nil {
			return err
		}
		defer express.Close()
	}
	w := &worker{
		id: cfg.Worker, conn: conn, log: cfg.Log.With("worker", cfg.Worker.Index), redact: cfg.Redact,
		sender: control.NewSender(conn, cfg.Worker, cfg.route()), rejections: rejections{conn: conn, worker: cfg.Worker},
		directives: make(chan *nats.Msg, 16), garbled: make(chan error, 1), incarnations: make([]uint64, cfg.Workers),
	}
	w.permitChanged, w.censor = wake.NewSignal(), newCensor(&cfg, w.log)
	copy(w.incarnations, cfg.Incarnations)
	w.handsOver = cfg.Store != nil && !cfg.Transient
	if cfg.Assignment.Program != nil {
		cfg.Store = store.Remote{Conn: data, Submission: w.id.Submission, Log: w.log, Retrying: w.store.retrying}
	}
	if cfg.Store != nil {
		w.store.Store, cfg.Store = cfg.Store, &w.store
	}
	sub, err := conn.ChanSubscribe(w.id.GoalSubject(), w.directives)
	if err != nil {
		return err
	}
	defer control.Unsubscribe(sub)
	stopProfiles, err := profile.Serve(conn, w.id)
	if err != nil {
		return err
	}
	defer stopProfiles()

	program, err := fit(cfg.Program, &cfg.Assignment)
	if err != nil {
		return w.refuse(ctx, err, cfg.Program.Spec())
	}
	w.succession = newSuccession(&cfg, program)
	w.mesh, err = link.Open(link.Config{
		Data: data, Control: urgent, Express: express, Subject: w.id.LinkSubject(), Self: w.id.Index, Peers: cfg.Workers,
		Incarnation: w.id.Incarnation, Incarnations: w.incarnations, Log: w.log,
	})
	if err != nil {
		return err
	}
	defer w.mesh.Close()
	if err := w.openPorts(ctx, &cfg, program); err != nil {
		return err
	}
	defer w.ports.close() // after the engine, which answers the last requests
	w.engine, err = engine.New(engine.Config{
		Program: program, Placement: cfg.Placement, Self: w.id.Index, Slots: cfg.Slots, Network: w.mesh,
		Classes: cfg.Classes, Trial: cfg.Trial, Credit: cfg.Credit,
		Incarnation: w.id.Incarnation, Deliver: w.sender.Send, Stamps: cfg.Assignment.Program != nil,
		Rejected: w.rejections.add, Log: w.log, Tracer: tracing.Current(), Excerpt: w.excerptOfRoot,
		Store: cfg.Store, From: cfg.From, Standby: cfg.Standby, Base: cfg.Base,
		Rewound:   cfg.Rewound,
		Transient: cfg.Transient, Moving: cfg.Moving, Fresh: cfg.Fresh, Dropped: cfg.DropState,
		// Nimbus gives out the same id again once it has been restored from a back-up.
		Run: fmt.Sprintf("%v-%016x", w.id, rand.Uint64()),
	})
	if err != nil {
		return err
	}
	if cfg.Assignment.Program != nil {
		w.permit = newPermit(w)
		defer w.permit.surrender()
	}
	defer w.stories.flush() // after the engine, which ends the last roots
	defer w.engine.Close()
	if err := w.stories.open(w); err != nil {
		return err
	}
	if err := w.mesh.Listen(w.receive); err != nil {
		return err
	}
	return w.run(ctx)
}

// connect outlasts a broker's restart, unless the run is local. Nimbus bounds that, as it does for
// any worker that does not report.
func (cfg *Config) connect(ctx context.Context, dial func(name string) (*nats.Conn, error), purpose string) (*nats.Conn, error) {
	for first := true; ; first = false {
		conn, err := dial(fmt.Sprintf("worker %v %s", cfg.Worker, purpose))
		if err == nil || cfg.Assignment.Program == nil {
			return conn, err
		}
		if first {
			cfg.Log.Warn("the worker cannot reach NATS, and keeps trying", "error", err)
		}
		if !wait.For(ctx, control.Period) {
			return nil, err
		}
	}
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

// route returns where the values of outboxes go.
func (cfg *Config) route() control.Route {
	if cfg.Assignment.Program == nil { // the submitter is this process
		return control.Route{Submitter: true}
	}
	return control.Route{Store: true, Log: cfg.Log, Submitter: cfg.Wait, Patience: control.AnswerTimeout}
}
