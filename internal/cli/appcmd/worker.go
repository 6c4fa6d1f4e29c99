package appcmd

import (
	"context"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/control/worker"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/observe/worklog"
)

// work plays the worker's role, and returns the exit status. It parses the submitter's arguments
// as a local run would, so that Build sees what it saw there.
func (p *process) work(ctx context.Context, ticket launch.Ticket) int {
	p.assigned = func(args []string) error { return p.runWorker(ctx, ticket, args) }
	return p.main(append([]string{"run"}, ticket.Assignment.Program.Args...))
}

func (p *process) runWorker(ctx context.Context, ticket launch.Ticket, args []string) error {
	a := ticket.Assignment
	t, err := p.assemble(args)
	if err != nil {
		return err
	}
	p.tune(new(specOf(t)), a.Slots)
	var secrets []string
	for _, name := range a.Program.Secrets {
		secrets = append(secrets, os.Getenv(name))
	}
	level := slog.LevelInfo // as nobody reads it unasked
	if a.Wait && !p.flags.verbose {
		level = slog.LevelWarn
	}
	return worker.Run(ctx, worker.Config{
		Assignment: a, Program: (*engine.Program)(t), Redact: worklog.Redactor(secrets),
		Connect: func(name string) (*nats.Conn, error) { return ticket.Cluster.Connect(p.system, name) },
		Log:     slog.New(slog.NewTextHandler(p.console, &slog.HandlerOptions{Level: level})),
	})
}
