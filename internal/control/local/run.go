// Package local runs one topology on a whole cluster inside this process: a NATS server, a
// one-node nimbus, and supervisors whose workers are goroutines.
package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/tuning"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Options say how a topology is run. The options of package gale document them.
type Options struct {
	Slots int
	// TCP connects the workers over loopback. Otherwise nothing listens.
	TCP bool
	// TempDir is where the run makes its temporary folders. Empty means the system's.
	TempDir string
	Log     *slog.Logger
	// Progress, if set, is called with each status until the end.
	Progress  func(*spec.Spec, *control.Status)
	UI        *UI
	StateDir  string
	DropState []string
	Fresh     bool
	// Classes are dealt out to the supervisors.
	Classes []string
	Policy  scheduler.Policy
	// Tune, if set, fits the Go runtime to the run and its workers and their slots, until undo is called.
	Tune func(s *spec.Spec, workers, slots int) (undo func())
}

// Defaults returns the options with which the workers of a topology divide the CPUs between them.
func Defaults(s *spec.Spec) Options {
	return Options{Slots: max(1, tuning.Cores()/max(1, s.Workers))}
}

// run is one execution of a program.
type run struct {
	Options
	program    *engine.Program
	submission control.Submission
	// state keeps the checkpoints. If it is nil, they hold nothing.
	state *stateFolder
	// transient is set if the state is kept only for moves, and no later run goes on from it.
	transient bool
	// stopping is closed once the run has been told to drain.
	stopping <-chan struct{}
	// seen is called with each status until the end, and with the cluster that gave it.
	seen func(*cluster, *control.Status)
}

// execute runs the program until its spouts end, or until ctx has ended and it has drained, and returns its
// last status. A halt that stands in for a withheld result is in that status, and is no error.
func (r *run) execute(ctx context.Context) (control.Status, error) {
	if err := r.prepare(); err != nil {
		return control.Status{}, err
	}
	if ctx.Err() != nil {
		return control.Status{State: control.Finished, Drained: true}, nil // a drain is no error
	}
	if s := &r.submission.Spec; r.Tune != nil {
		defer r.Tune(s, max(s.Workers, len(r.Classes)), r.Slots)()
	}
	r.stopping = ctx.Done()
	status, err := r.withState(ctx)
	if status.Failure.Withholding() {
		return status, nil
	}
	return status, err
}

// moving reports whether a drain is that of a move, as it is until the run is told to stop.
func (r *run) moving() bool {
	select {
	case <-r.stopping:
		return false
	default:
		return true
	}
}

// prepare makes the submission. A local cluster has no tags or memory to place by, and only with
// classes does it have a reason to pin or move tasks.
func (r *run) prepare() (err error) {
	s := &r.submission
	*s = control.Submission{ID: control.NewID(), Spec: r.program.Spec(), Slots: r.Slots, Fresh: r.Fresh, DropState: r.DropState}
	s.Steering.Policy, s.Spec.Components = r.Policy, slices.Clone(s.Spec.Components)
	if len(r.Classes) == 0 {
		s.Steering.Moves = control.MovesNever
	}
	for i := range s.Spec.Components {
		needs := &s.Spec.Components[i].Needs
		needs.Tags, needs.Memory = nil, 0
		if len(r.Classes) == 0 {
			needs.Pins = nil
		}
		if needs.Unaware && r.StateDir != "" { // every drain of such a run may be its end
			needs.Movable, needs.Reason = false, "may take a move for the end of a run that has a state folder"
		}
	}
	for _, class := range r.Classes {
		if !spec.ValidName(class) {
			err = errors.Join(err, fmt.Errorf("the class %.80q is not allowed; %s", class, spec.NameRule))
		}
	}
	return errors.Join(err, s.Validate())
}

// withState runs the topology with its state folder open, if it has one. A topology that may be moved
// gets a temporary folder if it has no other.
func (r *run) withState(ctx context.Context) (status control.Status, err error) {
	checkpoints := r.submission.Spec.Checkpoints()
	r.transient = len(r.Classes) > 0 && r.StateDir == "" && (checkpoints || r.submission.Spec.Replays())
	switch {
	case r.transient:
		if r.StateDir, err = os.MkdirTemp(r.TempDir, "gale-"); err != nil {
			return status, fmt.Errorf("moving state needs a temporary folder: %w", err)
		}
		defer func() { _ = os.RemoveAll(r.StateDir) }() // which is no reason to lose the results
	case r.StateDir == "":
		return r.follow(ctx)
	case !checkpoints:
		return status, errors.New("the topology has no keyed state, and no spout that can resume, so there is nothing to keep in a folder")
	}
	if r.state, err = openState(r.StateDir, r.Fresh); err != nil {
		return status, err
	}
	r.submission.From = new(r.state.Checkpoint())
	status, err = r.follow(ctx)
	neverStarted := status.State.Ended() && status.Started.IsZero()
	return status, errors.Join(err, r.state.Close(!neverStarted, err == nil))
}

// follow starts the cluster, submits the topology, and stops the cluster once the topology has ended.
func (r *run) follow(ctx context.Context) (status control.Status, err error) {
	c, err := startCluster(r)
	if err != nil {
		return status, err
	}
	defer func() {
		closeErr := c.close()
		if status.Failure != nil {
			err = c.cause(status.Failure)
		}
		if err != nil && closeErr != nil {
			err = errors.Join(err, closeErr)
		} else if closeErr != nil { // which is no reason to lose the results
			r.Log.Warn("the local cluster did not stop cleanly", "error", closeErr)
		}
	}()
	var running atomic.Bool
	if r.UI != nil {
		stop, err := r.UI.serve(c.client.Conn, running.Load, r.Log)
		if err != nil {
			return status, err
		}
		defer stop()
	}
	return c.client.Follow(c.alive, r.submission, control.Submitter{
		Receive:        r.program.Receive,
		Drain:          ctx.Done(),
		FinalStatsOnly: r.Progress == nil,
		Seen: func(status control.Status) {
			running.Store(status.State == control.Running || status.State == control.Paused)
			r.seen(c, &status)
			if r.Progress != nil {
				r.Progress(&r.submission.Spec, &status)
			}
		},
	})
}
