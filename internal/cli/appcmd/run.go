package appcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/local"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
)

// run is the command that runs the topology in this process.
func (p *process) run(args []string) error {
	if p.ticket != nil {
		return p.runWorker(args)
	}
	program, err := p.build(args)
	if err != nil {
		return err
	}
	run, err := p.runUntilSignal(program)
	if run == nil {
		return err
	}
	status, failure := run.Wait()
	if failure != nil {
		return errors.Join(failure, err)
	}
	return p.conclude(p.app.Report(run.Spec(), &status), err)
}

// runUntilSignal returns the run once it has ended, and the error of the app's Serve. If there was no run, it
// returns nil and the reason.
func (p *process) runUntilSignal(program *engine.Program) (*local.Handle, error) {
	s := new(program.Spec())
	o := p.localOptions(s)

	// The cluster's folders go inside this one, so that a second signal can remove them.
	signals := p.signals()
	dir, err := os.MkdirTemp("", "gale-")
	if err != nil {
		return nil, fmt.Errorf("nimbus needs a temporary folder: %w", err)
	}
	remove := func() { _ = os.RemoveAll(dir) } // nothing more can be done about it
	defer remove()
	ctx, stop := p.onSignal(signals, sayDraining, remove)
	defer stop()

	o.TempDir, o.Progress = dir, p.progress
	run := local.New(program, o)
	if p.app.Serve == nil {
		run.Execute(ctx)
	} else {
		err = run.ExecuteWith(ctx, func(ctx context.Context) error { return p.app.Serve(ctx, run) })
	}
	p.progress(s, run.Status())
	p.console.show("")
	return run, err
}

// localOptions returns the program's options, overridden by the flags.
func (p *process) localOptions(s *spec.Spec) local.Options {
	o, f := local.Defaults(s), &p.flags
	o.Tune = p.app.Tune
	p.app.Options(&o)
	o.Slots, o.StateDir = cmp.Or(f.slots, o.Slots), cmp.Or(f.state, o.StateDir)
	o.DropState, o.Fresh = append(o.DropState, f.dropState...), o.Fresh || f.fresh
	level := slog.LevelWarn
	if f.verbose {
		level = slog.LevelInfo
	}
	o.Log = slog.New(slog.NewTextHandler(p.console, &slog.HandlerOptions{Level: level}))
	if f.ui.Address != "" {
		o.UI = &f.ui
		o.UI.Started = func(link string) { p.console.say("the dashboard is at %s", link) }
	}
	return o
}

const sayDraining = "draining: finishing what has been read"

// onSignal returns a context that ends on the first signal, and then prints what follows from that. On the
// second signal it cleans up and exits, unless stop has been called.
func (p *process) onSignal(signals <-chan os.Signal, follows string, cleanUp func()) (_ context.Context, stop func()) {
	ctx, drain := context.WithCancelCause(p.ctx)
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
			p.exit(exit.Error)
		}
	})
	return ctx, func() {
		close(stopped)
		watching.Wait()
		drain(nil)
	}
}

// progress shows the figures so far, and the warnings that are new.
func (p *process) progress(s *spec.Spec, status *control.Status) {
	r := p.app.Report(s, status)
	if r.Progress != nil {
		r.Progress()
	} else {
		p.console.show(progressLine(status))
	}
	for _, warning := range r.Warnings {
		p.console.warn(warning)
	}
}

// conclude prints the results. It returns an error if the report, or flaw, shows that they cannot be
// taken as they are.
func (p *process) conclude(r Report, flaw error) error {
	if err := errors.Join(flaw, r.Faults, r.Print(p.stdout, p.flags.json), p.capture(r)); err != nil {
		return errors.Join(err, r.Withheld)
	}
	return exit.With(exit.Withheld, r.Withheld)
}

// capture writes the scenario that --capture asks for, if it was given.
func (p *process) capture(r Report) error {
	if p.flags.capture == "" {
		return nil
	}
	scenario, err := r.Scenario()
	if err == nil {
		err = os.WriteFile(p.flags.capture, scenario, 0o666)
	}
	if err != nil {
		return fmt.Errorf("--capture: %w", err)
	}
	return nil
}
