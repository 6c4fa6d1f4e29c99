// Package appcmd is the command line of a user's program: its commands run, graph, submit and results,
// and the role of a worker. Package gale calls it, and documents it.
package appcmd

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/control/local"
	"github.com/gale-stream/gale/internal/control/worker"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/topology"
)

// App is a gale.App, with closures in place of the types of package gale.
type App struct {
	Name, Usage, Summary string
	Flags                func(*flag.FlagSet)
	Build                func(b *topology.Builder, args []string) error
	Running              func(io.Writer)
	Serve                func(context.Context, *local.Handle) error
	// Options applies the program's options for a local run.
	Options func(*local.Options)
	// Report makes the report of a status.
	Report func(*spec.Spec, *control.Status) Report
	// Tune, if set, fits the Go runtime to a topology that has so many workers in this process, with so many slots each.
	Tune func(s *spec.Spec, workers, slots int) (undo func())
}

// Report is a gale.Report, as far as the commands use it.
type Report struct {
	Warnings []string
	// Withheld is set if results were withheld, and Faults if anything else is wrong with the results.
	Withheld, Faults error
	// Progress passes the report to the program's own function. It is nil if the program has none.
	Progress func()
	Print    func(w io.Writer, asJSON bool) error
	Scenario func() ([]byte, error)
}

// process is an app with all that it touches outside itself.
type process struct {
	app App
	// ctx carries the system. Its end has the effect of a first signal.
	ctx     context.Context
	stdout  io.Writer
	console *console
	// signals starts to catch the signals that end a run.
	signals func() <-chan os.Signal
	exit    func(status int)
	// alive ends when a simulated process is dead. In a real one it never ends.
	alive context.Context
	// ticket is set in a worker, whose run command plays that role.
	ticket *launch.Ticket

	flags flags
}

func newProcess(ctx context.Context, app App, stdout, stderr io.Writer) *process {
	return &process{
		app: app, ctx: ctx, stdout: stdout, console: &console{name: app.Name, out: stderr},
		signals: func() <-chan os.Signal { return nil }, alive: context.Background(),
	}
}

// Main runs the process's own command line, and exits.
func Main(app App) {
	p := newProcess(context.Background(), app, os.Stdout, os.Stderr)
	p.exit = os.Exit
	p.signals = func() <-chan os.Signal {
		signals := make(chan os.Signal, 2)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		return signals
	}
	launch.RunIfWorker(p.work)
	if fd := int(os.Stderr.Fd()); term.IsTerminal(fd) && os.Getenv("TERM") != "dumb" {
		p.console.width = func() int {
			width, _, _ := term.GetSize(fd) // 0 if unknown
			return width
		}
	}
	os.Exit(p.main(os.Args[1:]))
}

// Simulated is a process of a simulation. It is its own [system.System].
type Simulated interface {
	system.System
	Signals() <-chan os.Signal
	Exit(status int)
	// Work plays the worker's role as [launch.RunIfWorker] does, but returns the exit status.
	Work(work func(context.Context, launch.Ticket) int) int
}

// Run runs a command line, and returns the exit status. The end of ctx has the effect of a first signal.
// But if the system in ctx is [Simulated], signals come from there, and the end of ctx is the process's death.
func Run(ctx context.Context, app App, args []string, stdout, stderr io.Writer) int {
	p := newProcess(ctx, app, stdout, stderr)
	if on, ok := system.From(ctx).(Simulated); ok {
		p.ctx, p.alive, p.signals, p.exit = context.WithoutCancel(ctx), ctx, on.Signals, on.Exit
		if len(args) > 0 && args[0] == launch.Role {
			return on.Work(p.work)
		}
	}
	return p.main(args)
}

// main returns the exit status.
func (p *process) main(args []string) int {
	name, err := p.execute(args)
	if err != nil {
		p.console.say("%s", table.SafeLines(err.Error(), "  "))
	}
	status := exit.Status(err)
	if status == exit.Usage {
		fmt.Fprintf(p.console, "Run '%s --help' for usage.\n", name)
	}
	return status
}

// work plays the worker's role, and returns the exit status. It parses the submitter's arguments
// as a local run would, so that Build sees what it saw there.
func (p *process) work(ctx context.Context, ticket launch.Ticket) int {
	p.ctx, p.ticket = ctx, &ticket
	return p.main(append([]string{"run"}, ticket.Assignment.Program.Args...))
}

func (p *process) runWorker(args []string) error {
	program, err := p.assemble(args)
	if err != nil {
		return err
	}
	if p.app.Tune != nil {
		defer p.app.Tune(new(program.Spec()), 1, p.ticket.Assignment.Slots)()
	}
	return worker.RunTicket(p.ctx, *p.ticket, program, p.console, p.flags.verbose)
}
