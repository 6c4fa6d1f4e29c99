// Package gale runs stream topologies whose results arrive by a deadline, with a stated lower bound
// on how complete they are.
//
// Package topology builds a topology. [Run] runs it on a cluster inside this process and returns a
// [Report]. [Main] makes a whole command of it, with flags, signals and exit statuses.
package gale

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/local"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
	"github.com/gale-stream/gale/topology"
)

// ErrWithheld is the error of a run in which a result did not reach its guarantee.
var ErrWithheld = errors.New("a result was withheld")

// Option changes how [Run] runs a topology.
type Option func(*options)

type options struct {
	slots    int
	tcp      bool
	tempDir  string
	log      *slog.Logger
	progress func(*Report)
	ui       *UI
	stateDir string
	dropped  []string
	fresh    bool
	classes  []string
	policy   scheduler.Policy
	// transient is set if the state is kept only for moves.
	transient bool
}

// Slots sets how many executors each worker has. By default the workers share the CPUs out between
// them, and each has at least one.
func Slots(n int) Option { return func(o *options) { o.slots = n } }

// Logger sets the log of the cluster, which is also the one that tasks are given. By default
// nothing is logged.
func Logger(l *slog.Logger) Option { return func(o *options) { o.log = l } }

// Progress calls f with the figures so far, a few times a second, on the goroutine that called
// [Run]. f may keep the report.
func Progress(f func(*Report)) Option { return func(o *options) { o.progress = f } }

// OverTCP makes the workers reach NATS over TCP, as they do in a real cluster. The server then
// listens on a free loopback port, and admits only those who know a random token.
func OverTCP() Option { return func(o *options) { o.tcp = true } }

// StateIn keeps the run's checkpoints in a folder, which is made if need be. A run with the same
// folder goes on from the last of them, with its keyed state and its spouts' positions.
func StateIn(dir string) Option { return func(o *options) { o.stateDir = dir } }

// DropState goes on without what the named components have in the folder of [StateIn]. Without it, a
// run is refused if it has no place for some of the state, or if empty state would lack records that a spout
// has acknowledged. A name of the form COMPONENT:FIELD gives up only a stored field that the component's types now lack.
func DropState(components ...string) Option {
	return func(o *options) { o.dropped = append(o.dropped, components...) }
}

// Fresh gives up all that is in the folder of [StateIn]. With or without a folder, a spout that feeds keyed
// state then reads its source from the start, and not from what it has acknowledged.
func Fresh() Option { return func(o *options) { o.fresh = true } }

func defaultSlots(workers int) int { return max(1, runtime.NumCPU()/workers) }

// Run runs t until its spouts end, on a cluster of its own: an embedded NATS server, a nimbus, and
// a supervisor for each worker. It leaves nothing behind unless told to, and any number of runs may overlap.
//
// When ctx ends the topology drains, which is no error: the spouts stop, all that they emitted is
// finished, and [Report.Drained] is set. If the tasks are not all open by then, nothing runs.
//
// If a spout fails, or a task cannot open or close, Run stops all at once and returns that error
// and no report. It returns both a report and an error if the topology ended but its results cannot
// be taken as they are: an [ErrWithheld], or one that names a component with
// [ComponentReport.Spoiled] work, or an application of a pool that failed while the others ran on.
// Roots that missed are in the report, and are no error. A topology that stops rather than withhold a
// result (see [topology.Guarantee]) also returns its report and an [ErrWithheld].
func Run(ctx context.Context, t *topology.Topology, opts ...Option) (*Report, error) {
	if t == nil {
		return nil, errors.New("there is no topology to run; make one with topology.Build")
	}
	s := control.Submission{ID: control.NewID(), Spec: specOf(t)}
	o := options{slots: defaultSlots(max(1, s.Spec.Workers))}
	for _, opt := range opts {
		opt(&o)
	}
	s.Slots, s.Fresh, s.DropState = o.slots, o.fresh, o.dropped
	if err := errors.Join(o.steer(&s), s.Validate()); err != nil {
		return nil, err
	}
	status, err := o.run(ctx, (*engine.Program)(t), s)
	if err != nil && !status.Failure.Withholding() {
		return nil, err
	}
	r := newReport(&s.Spec, &status)
	return r, errors.Join(r.faults, r.withheld())
}

func (o *options) run(ctx context.Context, program *engine.Program, s control.Submission) (status control.Status, err error) {
	if ctx.Err() != nil {
		return control.Status{State: control.Finished, Drained: true}, nil
	}
	if o.log == nil {
		o.log = slog.New(slog.DiscardHandler)
	}
	remove, err := o.stateForMoves(&s.Spec)
	if err != nil {
		return status, err
	}
	defer remove()
	if o.stateDir == "" {
		return o.follow(ctx, program, s, nil)
	}
	if !s.Spec.Checkpoints() {
		return status, errors.New("the topology has no keyed state, and no spout that can resume, so there is nothing to keep in a folder")
	}
	state, err := local.OpenState(o.stateDir, o.fresh)
	if err != nil {
		return status, err
	}
	s.From = new(state.Checkpoint())
	status, err = o.follow(ctx, program, s, state)
	neverStarted := status.State.Ended() && status.Started.IsZero()
	return status, errors.Join(err, state.Close(!neverStarted, err == nil))
}

func (o *options) follow(ctx context.Context, program *engine.Program, s control.Submission, state *local.StateFolder) (status control.Status, err error) {
	cluster, err := local.Start(local.Config{
		Program: program, Supervisors: max(s.Spec.Workers, len(o.classes)), Classes: o.classes, Slots: s.Slots, TCP: o.tcp,
		TempDir: o.tempDir, State: state, Transient: o.transient, Log: o.log,
	})
	if err != nil {
		return status, err
	}
	defer func() {
		closeErr := cluster.Close()
		if status.Failure != nil {
			err = cluster.Cause(status.Failure)
		}
		if err != nil && closeErr != nil {
			err = errors.Join(err, closeErr)
		} else if closeErr != nil { // which is no reason to lose the results
			o.log.Warn("the local cluster did not stop cleanly", "error", closeErr)
		}
	}()
	alive, client := cluster.Client()
	var running atomic.Bool
	stopUI, err := o.serveUI(client, running.Load)
	if err != nil {
		return status, err
	}
	defer stopUI()
	return client.Follow(alive, s, control.Submitter{
		Receive:        program.Receive,
		Drain:          ctx.Done(),
		FinalStatsOnly: o.progress == nil,
		Seen: func(status control.Status) {
			running.Store(status.State == control.Running || status.State == control.Paused)
			if o.progress != nil {
				o.progress(newReport(&s.Spec, &status))
			}
		},
	})
}

func specOf(t *topology.Topology) spec.Spec { return (*engine.Program)(t).Spec() }
