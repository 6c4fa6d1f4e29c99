package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// Follow loads a checkpoint of a version that still runs, into an open worker that stands by. It costs only what has
// changed since the last that was loaded. [checkpoint.ErrMissing] says that the checkpoint has been superseded and
// swept, which does no harm. After any other error, the worker has failed.
func (w *Worker) Follow(ctx context.Context, r checkpoint.Record) error {
	defer w.failWith(ctx)()
	err := w.follow(r)
	if err != nil && !errors.Is(err, checkpoint.ErrMissing) {
		w.env.Life.Fail(err)
	}
	return err
}

// Restore makes an open worker that has not started go on from another checkpoint than that of its [Config]. It costs
// only what has changed since the last [Worker.Follow], and must come after that. After an error, the worker has failed.
func (w *Worker) Restore(ctx context.Context, r checkpoint.Record) error {
	defer w.failWith(ctx)()
	if err := w.restore(r, false); err != nil {
		w.env.Life.Fail(err)
		return err
	}
	w.begin()
	return nil
}

// load loads the checkpoint of the [Config].
func (w *Worker) load() error {
	if !w.standby {
		return w.restore(w.from, false)
	}
	if err := w.follow(w.from); !errors.Is(err, checkpoint.ErrMissing) {
		return err
	}
	return nil
}

func (w *Worker) follow(r checkpoint.Record) error {
	r.Clean = true // as it will be once that version has drained
	return w.restore(r, true)
}

func (w *Worker) restore(r checkpoint.Record, tentative bool) error {
	w.env.Origin.From(r.Epoch)
	w.env.Saver.Commit(r.Epoch)
	if err := w.restoreTasks(&r, tentative); err != nil {
		return fmt.Errorf("loading the checkpoint of epoch %d: %w", r.Epoch, err)
	}
	return nil
}

// loadsAtOnce is how many tasks load side by side, so that their waits for the store overlap.
const loadsAtOnce = 8

func (w *Worker) restoreTasks(r *checkpoint.Record, tentative bool) error {
	ctx := w.env.Context()
	c, err := recovery.Load(ctx, w.env.Graph, w.env.Saver.Store, r, tentative)
	if err != nil {
		return err
	}
	var loads errgroup.Group
	loads.SetLimit(loadsAtOnce)
	errs := make([]error, len(w.tasks))
	for i, t := range w.tasks {
		if t.Can.Checkpointed == nil {
			continue
		}
		loads.Go(func() error {
			w.env.Life.FailOnGoexit(t.Component.Name, func() {
				if err := guard.Call(func() error { return t.Can.Checkpointed.Restore(ctx, c) }); err != nil {
					errs[i] = recovery.RestoreError(t.Component.Name, err)
				}
			})
			return nil
		})
	}
	tables := w.tables.Restore(ctx, w.env.Saver.Store, c, w.env.Clock.HostTime())
	_ = loads.Wait() // the errors are in errs
	return gravest(append(errs, tables))
}

// gravest returns the first error that is not of a missing chunk, after which a task can load again, or else the first.
func gravest(errs []error) error {
	for _, err := range errs {
		if err != nil && !errors.Is(err, checkpoint.ErrMissing) {
			return err
		}
	}
	return cmp.Or(errs...)
}

// begin gives the tasks their first epoch.
func (w *Worker) begin() {
	replaced := w.env.Peers.Begin(func(start recovery.Start) {
		for _, t := range w.tasks {
			t.Lock()
			t.Role.Begin(start)
			t.Unlock()
		}
	})
	for _, peer := range replaced {
		w.resetPeer(peer)
	}
}

// save runs the saver, which counts as one more task until the last save has committed.
func (w *Worker) save() {
	if err := w.env.Saver.Run(w.env.Context(), w.env.Origin.Base); err != nil {
		w.env.Life.Fail(err)
		return
	}
	w.env.Life.Finish()
}

// Saved receives a value when [Worker.Saves] has more.
func (w *Worker) Saved() <-chan struct{} { return w.env.Saver.Saved() }

// Saves returns the worker's parts of the checkpoints that have not committed, in order.
func (w *Worker) Saves() []checkpoint.Save { return w.env.Saver.Saves() }

// Commit tells a worker that has started of the latest checkpoint. Its calls must not overlap.
func (w *Worker) Commit(epoch uint64) {
	if epoch <= w.env.Saver.Committed() {
		return
	}
	w.env.Saver.Commit(epoch)
	w.env.Peers.Commit(epoch)
	for _, t := range w.tasks {
		if t.Can.Checkpointed != nil {
			t.Can.Checkpointed.Committed()
		}
	}
}

// Replaced tells the worker that the network has dropped a dead peer, and now leads to its replacement.
func (w *Worker) Replaced(peer int) {
	w.env.Peers.PeerDied(peer)
	w.env.Budgets.PeerDied(peer)
}

func (w *Worker) resetPeer(peer int) {
	for _, t := range w.tasks {
		t.ResetPeer(peer)
	}
	w.tables.PeerReplaced(peer)
}
