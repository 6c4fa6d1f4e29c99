package gale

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
	root.AddCommand(command("run", "Run the topology on a cluster inside this process (the default)", p.run), graph)
	if err := p.flags.define(root, graph, app.Flags); err != nil {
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
		return Usagef("%.80q is not a command, and there are no arguments", args[0])
	}
	return nil
}

// build returns the app's topology, and warns of deadlines that its declared lengths cannot meet.
func (p *process) build(args []string) (*topology.Topology, error) {
	settings, err := p.flags.settings()
	if err != nil {
		return nil, err
	}
	var appErr error
	t, err := topology.Build(p.app.Name, func(b *topology.Builder) { appErr = p.app.Build(b, args) }, settings...)
	if err := cmp.Or(appErr, err); err != nil {
		return nil, err
	}
	s := t.Spec()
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
	return write(newGraph(new(t.Spec())), p.stdout)
}

func (p *process) run(args []string) error {
	t, err := p.build(args)
	if err != nil {
		return err
	}
	report, runErr := p.runUntilSignal(t)
	if report == nil {
		return runErr
	}
	if err := p.print(report); err != nil {
		return errors.Join(runErr, err)
	}
	if runErr != nil && report.spoiled() == nil {
		return onlyWithheld{runErr}
	}
	return runErr
}

func (p *process) runUntilSignal(t *topology.Topology) (*Report, error) {
	// A reader of NATS and a timer each need a thread beside the executors'.
	const spare = 2
	workers := t.Spec().Workers
	slots := cmp.Or(p.flags.slots, defaultSlots(workers))
	p.reserve(workers*slots + spare)

	// The cluster's folder is inside one that is known here, to be removed on a second signal.
	signals := p.signals()
	dir, err := os.MkdirTemp("", "gale-")
	if err != nil {
		return nil, fmt.Errorf("nimbus needs a temporary folder: %w", err)
	}
	defer removeAll(dir)

	ctx, drain := context.WithCancel(context.Background())
	defer drain()
	ended := make(chan struct{})
	var watching sync.WaitGroup
	defer watching.Wait()
	defer close(ended)
	watching.Go(func() { p.watch(signals, ended, drain, dir) })

	last := &Report{Level: 1}
	report, err := Run(ctx, t, Slots(slots), Logger(p.logger()), func(o *options) { o.tempDir = dir },
		Progress(func(r *Report) {
			last = r
			p.progress(r)
		}))
	p.progress(cmp.Or(report, last))
	p.console.show("")
	return report, err
}

// watch drains on the first signal and exits on the second, until the run has ended.
func (p *process) watch(signals <-chan os.Signal, ended <-chan struct{}, drain func(), dir string) {
	signalled := func() bool {
		select {
		case <-signals:
			return true
		case <-ended:
			return false
		}
	}
	if signalled() {
		drain()
		p.console.say("draining: finishing what has been read; interrupt again to exit at once")
	}
	if signalled() {
		p.console.show("")
		p.console.say("interrupted")
		removeAll(dir)
		p.exit(exitError)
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
