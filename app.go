package gale

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go"
	"golang.org/x/term"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/engine/tuning"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/topology"
)

// App describes a command that runs a topology. Name and Build are required.
type App struct {
	// Name is that of the command and of its topology.
	Name string
	// Usage shows the arguments, such as "[FILE...]". If it is empty, the command takes none.
	Usage string
	// Summary opens the help.
	Summary string
	// Flags defines the program's own flags. They are written --name, before or after the arguments.
	// A program that is to be submitted cannot define those of submit, such as --name and --file.
	Flags func(*flag.FlagSet)
	// Build adds the components, once the flags are set. It is also called only to print the graph,
	// so opening the inputs is best left to the spouts. For wrong usage it returns a [Usagef].
	Build func(b *topology.Builder, args []string) error
	// Options apply to a local run. Main keeps its own logger and progress, and flags override the rest.
	Options []Option
	// Progress, if set, takes the place of the progress line. It is called a few times a second,
	// whether or not there is a terminal, and once more with the last report, before anything else
	// is printed.
	Progress func(*Report)
	// Running, if set, is given the writer for results that are printed while the topology runs. That is
	// standard output, unless --json keeps it for the one document.
	Running func(w io.Writer)
	// Print, if set, prints the results in place of the report. It is also called when a result was
	// withheld or work was spoiled. With asJSON it must write one JSON document.
	Print func(w io.Writer, r *Report, asJSON bool) error
}

// The exit statuses of [Main].
const (
	exitDone = iota
	exitError
	exitUsage
	exitWithheld
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef is [fmt.Errorf] for an error in how a command was called. [Main] exits with 2 on it.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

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
// --help lists. Those that are given override what Build has set.
//
// Results go to standard output, and all else to standard error. The first interrupt or SIGTERM
// drains the topology, and a second exits at once. The exit status is 0 when done, also after a
// drain; 1 on an error; 2 on wrong usage; and 3 if a result was withheld.
//
// Main raises GOMAXPROCS above the number of executors, so that messages and timers do not have to
// wait for one of them to be preempted. While the cores are saturated it lowers it again, unless the
// topology has a live source, priorities or a deadline under half a second. Unless GOGC or GOMEMLIMIT
// is set, it also lets the heap grow 32 MiB more between collections.
func Main(app App) {
	signals := make(chan os.Signal, 2)
	p := &process{
		app: app, system: system.Real, stdout: os.Stdout, console: &console{name: app.Name, out: os.Stderr},
		signals: func() <-chan os.Signal {
			signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
			return signals
		},
		tune: tuning.Apply,
		exit: os.Exit,
	}
	if len(os.Args) > 1 && os.Args[1] == launch.Role {
		launch.Work(p.work)
	}
	if fd := int(os.Stderr.Fd()); term.IsTerminal(fd) && os.Getenv("TERM") != "dumb" {
		p.console.width = func() int {
			width, _, _ := term.GetSize(fd) // 0 if unknown
			return width
		}
	}
	os.Exit(p.main(os.Args[1:]))
}

// process is an app with all that it touches outside itself.
type process struct {
	app     App
	system  system.System
	stdout  io.Writer
	console *console
	// signals starts to catch the signals that end a run.
	signals func() <-chan os.Signal
	// tune fits the runtime to a topology with so many executors in this process.
	tune func(s *spec.Spec, executors int)
	exit func(status int)
	// connected, if set, is given a submitter's connection.
	connected func(*nats.Conn)
	// assigned, in a worker, takes the place of a local run.
	assigned func(args []string) error

	flags flags
}

// main returns the exit status.
func (p *process) main(args []string) int {
	name, err := p.execute(args)
	if err == nil {
		return exitDone
	}
	p.console.say("%s", table.SafeLines(err.Error(), "  "))
	if _, wrong := errors.AsType[usageError](err); wrong {
		fmt.Fprintf(p.console, "Run '%s --help' for usage.\n", name)
		return exitUsage
	}
	if _, only := errors.AsType[onlyWithheld](err); only {
		return exitWithheld
	}
	return exitError
}

// onlyWithheld is an [ErrWithheld] of a run in which nothing else went wrong.
type onlyWithheld struct{ error }
