package gale

import (
	"context"
	"errors"
	"flag"
	"io"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/appcmd"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/local"
	"github.com/gale-stream/gale/internal/engine/tuning"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/topology"
)

// App describes a command that runs a topology. Name and Build are required.
type App struct {
	// Name is the name of the command and of its topology.
	Name string
	// Usage shows the arguments, such as "[FILE...]". If it is empty, the command takes none.
	Usage string
	// Summary is the first line of the help.
	Summary string
	// Flags defines the program's own flags. They are written --name, before or after the arguments.
	// A program that is to be submitted cannot define the flags of submit, such as --name and --file.
	Flags func(*flag.FlagSet)
	// Build adds the components, once the flags are set. It is also called just to print the graph,
	// so leave it to the spouts to open the inputs. For wrong usage it returns a [Usagef].
	Build func(b *topology.Builder, args []string) error
	// Options apply to a local run. Main ignores [Logger] and [Progress], and flags override the others.
	Options []Option
	// Progress, if set, takes the place of the progress line. It is called a few times a second,
	// whether or not there is a terminal, and once more with the last report, before anything else
	// is printed.
	Progress func(*Report)
	// Running, if set, is given the writer for results that are printed while the topology runs. That is
	// standard output, or standard error with --json.
	Running func(w io.Writer)
	// Serve, if set, runs beside a local run, for example to answer HTTP requests. It is called on a goroutine of
	// its own once tuples can flow, and never in a worker of a cluster.
	//
	// ctx ends on the first interrupt, or when the topology drains or stops for another reason. An interrupt
	// leaves the topology running until Serve returns, so the requests in progress can still be answered. When
	// Serve returns, the topology drains. An error, other than that of ctx, makes the command fail.
	Serve func(ctx context.Context, run *Handle) error
	// Print, if set, prints the results in place of the report. It is also called when a result was
	// withheld or work was spoiled. With asJSON it must write one JSON document. If it withholds a result
	// itself, it returns an [ErrWithheld].
	Print func(w io.Writer, r *Report, asJSON bool) error
}

// Usagef is [fmt.Errorf] for an error in how a command was called. [Main] exits with 2 on it.
func Usagef(format string, args ...any) error { return exit.Usagef(format, args...) }

// Main is the whole of a program's main function, and does not return.
//
//	NAME [run] [ARGS]    runs the topology as [Run] does, and prints the results
//	NAME graph [ARGS]    prints its fork graph, with delays and budgets
//	NAME submit [ARGS]   sends it to a cluster; with --wait, prints the results as run does
//	NAME results         prints the results of an earlier submit, once its topology has ended
//
// Submit uploads the program itself. Each worker is a run of it that parses the same arguments and
// calls Build, which must arrive at the same graph.
//
// Beside the program's own flags there are Gale's, such as --workers, --state, --ui and --json, which
// --help lists. A flag that is given overrides what Build has set.
//
// Results go to standard output, and all else to standard error. The first interrupt or SIGTERM
// drains the topology, and a second exits at once. The exit status is 0 when done, also after a
// drain; 1 on an error; 2 on wrong usage; and 3 if a result was withheld.
//
// Main fits the Go runtime to the topology, as [TuneRuntime] describes.
func Main(app App) {
	commands := app.commands()
	commands.Tune = tuning.Apply
	appcmd.Main(commands)
}

// Run runs a command line as [Main] does, and returns the exit status. It is for testing a command, or
// for making it a part of a larger one. args do not include the program's name.
//
// The end of ctx has the effect of a first interrupt. Run catches no signals, tunes the Go runtime only
// with [TuneRuntime], and does not make the process a worker: a program that is submitted must call Main.
func (app App) Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return appcmd.Run(ctx, app.commands(), args, stdout, stderr)
}

func (app App) commands() appcmd.App {
	commands := appcmd.App{
		Name: app.Name, Usage: app.Usage, Summary: app.Summary, Flags: app.Flags, Build: app.Build, Running: app.Running,
		Options: func(o *local.Options) { apply(app.Options, o) },
		Report:  app.report,
	}
	if app.Serve != nil {
		commands.Serve = func(ctx context.Context, run *local.Handle) error { return app.Serve(ctx, &Handle{run}) }
	}
	return commands
}

// report binds the report of a status to the app's functions.
func (app App) report(s *spec.Spec, status *control.Status) appcmd.Report {
	r := newReport(s, status)
	bound := appcmd.Report{
		Warnings: r.Warnings, Withheld: r.withheld(), Faults: r.faults, Scenario: r.Scenario,
		Print: func(w io.Writer, asJSON bool) error { return app.print(w, r, asJSON) },
	}
	if app.Progress != nil {
		bound.Progress = func() { app.Progress(r) }
	}
	return bound
}

func (app App) print(w io.Writer, r *Report, asJSON bool) error {
	switch {
	case app.Print != nil:
		err := app.Print(w, r, asJSON)
		if errors.Is(err, ErrWithheld) {
			return exit.With(exit.Withheld, err)
		}
		return err
	case asJSON:
		return table.WriteJSON(w, r)
	default:
		_, err := r.WriteTo(w)
		return err
	}
}
