package appcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/topology"
)

// execute runs the command that args name. It returns that command's name too.
func (p *process) execute(args []string) (string, error) {
	app := p.app
	if app.Name == "" || app.Build == nil {
		return "", errors.New("gale.App needs a Name and a Build function")
	}
	command := func(name, short string, run func(args []string) error) *cobra.Command {
		return &cobra.Command{
			Use: strings.TrimSpace(name + " " + app.Usage), Short: short, Args: p.checkArgs,
			RunE: func(_ *cobra.Command, args []string) error { return run(args) },
		}
	}
	root := command(app.Name, app.Summary, p.run)
	graph := command("graph", "Print the fork graph, with lengths, delays and budgets", p.graph)
	submit := command("submit", "Send the topology, with this program, to a cluster", p.submit)
	root.AddCommand(command("run", "Run the topology on a cluster inside this process (the default)", p.run), graph, submit, p.resultsCommand())
	if err := p.flags.define(root, graph, submit, app.Flags); err != nil {
		return "", err
	}

	root.SilenceErrors, root.SilenceUsage, root.CompletionOptions.DisableDefaultCmd = true, true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.SetOut(p.stdout)
	root.SetErr(p.console)
	root.SetArgs(append([]string{}, args...)) // to cobra, nil means those of the process
	ran, err := root.ExecuteC()
	return ran.CommandPath(), err
}

func (p *process) checkArgs(_ *cobra.Command, args []string) error {
	if p.app.Usage == "" && len(args) > 0 {
		return Usagef("%.80q is not a command, and this program takes no arguments", args[0])
	}
	return nil
}

// assemble returns the app's topology.
func (p *process) assemble(args []string) (*topology.Topology, error) {
	settings, err := p.flags.settings()
	if err != nil {
		return nil, err
	}
	var appErr error
	t, err := topology.Build(p.app.Name, func(b *topology.Builder) { appErr = p.app.Build(b, args) }, settings...)
	return t, cmp.Or(appErr, err)
}

// build returns the app's topology, and warns of deadlines that its declared lengths cannot meet.
func (p *process) build(args []string) (*topology.Topology, error) {
	t, err := p.assemble(args)
	if err != nil {
		return nil, err
	}
	if running := p.app.Running; running != nil && p.flags.json {
		running(p.console)
	} else if running != nil {
		running(p.stdout)
	}
	s := specOf(t)
	for _, w := range s.NewDeadlineBolt().Warnings() {
		p.console.warn(w.String())
	}
	return t, nil
}

func (p *process) graph(args []string) error {
	format := p.flags.format
	if p.flags.json {
		format = "json"
	}
	write, known := graphFormats[format]
	if !known {
		return Usagef("--format is %.80q; choose text, dot or json", format)
	}
	t, err := p.build(args)
	if err != nil {
		return err
	}
	return write(newGraph(new(specOf(t))), p.stdout)
}

func (p *process) run(args []string) error {
	if p.assigned != nil {
		return p.assigned(args)
	}
	t, err := p.build(args)
	if err != nil {
		return err
	}
	report, err := p.runUntilSignal(t)
	if report == nil {
		return err
	}
	return p.conclude(report, nil)
}

// conclude prints the results. It returns why they cannot be taken as they are, if the report or
// the flaw says so.
func (p *process) conclude(r *Report, flaw error) error {
	withheld := r.withheld()
	if err := errors.Join(flaw, r.faults, p.print(r), p.capture(r)); err != nil || withheld == nil {
		return errors.Join(err, withheld)
	}
	return onlyWithheld{withheld}
}

func (p *process) runUntilSignal(t *topology.Topology) (*Report, error) {
	workers := specOf(t).Workers
	own := options{slots: defaultSlots(workers)}
	for _, opt := range p.app.Options {
		opt(&own)
	}
	slots := cmp.Or(p.flags.slots, own.slots)
	p.tune(new(specOf(t)), workers*slots)

	// The cluster's folder is inside one that is known here, to be removed on a second signal.
	signals := p.signals()
	dir, err := os.MkdirTemp("", "gale-")
	if err != nil {
		return nil, fmt.Errorf("nimbus needs a temporary folder: %w", err)
	}
	defer removeAll(dir)
	ctx, stop := p.onSignal(signals, sayDraining, func() { removeAll(dir) })
	defer stop()

	last := &Report{Level: 1}
	report, err := Run(ctx, t, func(o *options) { *o = own },
		Slots(slots), Logger(p.logger()), p.dashboard(), StateIn(cmp.Or(p.flags.state, own.stateDir)), DropState(p.flags.dropState...),
		func(o *options) { o.tempDir, o.fresh = dir, o.fresh || p.flags.fresh },
		Progress(func(r *Report) {
			last = r
			p.progress(r)
		}))
	p.progress(cmp.Or(report, last))
	p.console.show("")
	return report, err
}

const sayDraining = "draining: finishing what has been read"

// onSignal returns a context that ends on the first signal, and says what follows from that. On the
// second it cleans up and exits, unless stop has been called.
func (p *process) onSignal(signals <-chan os.Signal, follows string, cleanUp func()) (_ context.Context, stop func()) {
	ctx, drain := context.WithCancelCause(context.Background())
	stopped := make(chan struct{})
	signalled := func() bool {
		select {
		case <-signals:
			return true
		case <-stopped:
			return false
		}
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		if signalled() {
			drain(errors.New("interrupted"))
			p.console.say("%s; interrupt again to exit at once", follows)
		}
		if signalled() {
			p.console.show("")
			p.console.say("interrupted")
			cleanUp()
			p.exit(exitError)
		}
	})
	return ctx, func() {
		close(stopped)
		watching.Wait()
		drain(nil)
	}
}

// removeAll is for a temporary folder that nothing more can be done about.
func removeAll(dir string) { _ = os.RemoveAll(dir) }

func (p *process) logger() *slog.Logger {
	level := slog.LevelWarn
	if p.flags.verbose {
		level = slog.LevelInfo
	}
	return slog.New(slog.NewTextHandler(p.console, &slog.HandlerOptions{Level: level}))
}

func (p *process) progress(r *Report) {
	if p.app.Progress != nil {
		p.app.Progress(r)
	} else {
		p.console.show(progressLine(r))
	}
	for _, warning := range r.Warnings {
		p.console.warn(warning)
	}
}

func (p *process) print(r *Report) error {
	switch {
	case p.app.Print != nil:
		return p.app.Print(p.stdout, r, p.flags.json)
	case p.flags.json:
		return writeJSON(p.stdout, r)
	default:
		_, err := r.WriteTo(p.stdout)
		return err
	}
}
