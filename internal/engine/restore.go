package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/stored"
	"github.com/gale-stream/gale/perfguard"
)

// restorer is a role that has pieces in checkpoints.
type restorer interface {
	// restore replaces all that the task keeps by what the pieces of its component hold for it. It is
	// given those of all components, by name, without the task's lock and before the worker starts.
	restore(ctx context.Context, r *checkpoint.Record, all map[string][]checkpoint.Piece) error
}

// Restore makes an open worker that has not started go on from another checkpoint than that of its
// [Config]. After an error, the worker has failed.
func (w *Worker) Restore(ctx context.Context, r checkpoint.Record) error {
	defer context.AfterFunc(ctx, func() { w.fail(context.Cause(ctx)) })()
	if err := w.restore(r); err != nil {
		w.fail(err)
		return err
	}
	w.begin()
	return nil
}

// rehearse loads the checkpoint of a version that still runs, to learn in time whether it fits.
func (w *Worker) rehearse(r checkpoint.Record) error {
	r.Clean = true // as it will be once that has drained
	if err := w.restore(r); !errors.Is(err, checkpoint.ErrMissing) {
		return err
	}
	return nil // it has been superseded and swept
}

func (w *Worker) restore(r checkpoint.Record) error {
	if !w.newcomer() {
		w.base = r.Epoch
	}
	w.restored = r.Epoch
	w.saver.committed.Store(r.Epoch)
	if err := w.restoreTasks(&r); err != nil {
		return fmt.Errorf("loading the checkpoint of epoch %d: %w", r.Epoch, err)
	}
	return nil
}

func (w *Worker) restoreTasks(r *checkpoint.Record) error {
	pieces, err := r.Pieces(w.ctx, w.saver.store)
	if err != nil {
		return fmt.Errorf("%w; --fresh starts without it", err)
	}
	for _, name := range slices.Sorted(maps.Keys(pieces)) {
		if what := w.orphaned(r, name, pieces[name]); what != "" {
			return fmt.Errorf("it holds %s of %q, for which this topology has no place; keep the component, or give --drop-state %[2]s", what, name)
		}
	}
	w.passDown(pieces)
	for _, t := range w.local {
		if role, ok := t.role.(restorer); ok {
			if err := guard.Call(func() error { return role.restore(w.ctx, r, pieces) }); err != nil {
				return fmt.Errorf("the state of %q: %w; %s", t.c.Name, err, remedy(t.c.Name, err))
			}
		}
	}
	return nil
}

// remedy says how to go on although a component's state has not loaded.
func remedy(component string, err error) string {
	loss, ok := errors.AsType[*stored.LossError](err)
	if !ok {
		return fmt.Sprintf("--drop-state %s starts without it", component)
	}
	var flags []string
	for _, f := range loss.Fields {
		flags = append(flags, fmt.Sprintf("--drop-state %s:%s", component, f.Name))
	}
	return fmt.Sprintf("tag a renamed field with its old name, as in cbor:%q, or give up the values with %s",
		loss.Fields[0].Name, strings.Join(flags, " "))
}

// passDown adds to each component's pieces what follows from those upstream. It lacks the epochs that
// they lack, and it has not finished if they go on, as one that is new or was dropped does.
func (w *Worker) passDown(pieces map[string][]checkpoint.Piece) {
	lost, goesOn := make([]perfguard.Span, len(w.components)), make([]bool, len(w.components))
	for _, c := range w.components {
		goesOn[c.id] = !c.Kind.IsGate() && !allFinished(pieces[c.Name])
		for i := range pieces[c.Name] {
			lost[c.id] = lost[c.id].Cover(pieces[c.Name][i].Lost)
		}
	}
	for _, e := range w.edges {
		from, to := e.from.id, e.to.id
		lost[to], goesOn[to] = lost[to].Cover(lost[from]), goesOn[to] || goesOn[from]
	}
	for _, c := range w.components {
		for i := range pieces[c.Name] {
			p := &pieces[c.Name][i]
			p.Lost, p.Finished = lost[c.id], !goesOn[c.id]
		}
	}
}

func allFinished(pieces []checkpoint.Piece) bool {
	return len(pieces) > 0 && !slices.ContainsFunc(pieces, func(p checkpoint.Piece) bool { return !p.Finished })
}

// orphaned says what the pieces of a component hold that the topology would not take up.
func (w *Worker) orphaned(r *checkpoint.Record, name string, pieces []checkpoint.Piece) string {
	var c spec.Component
	if i := w.program.spec.Index(name); i >= 0 {
		c = w.program.spec.Components[i]
	}
	for i := range pieces {
		switch p := &pieces[i]; {
		case len(p.Layers) > 0 && !c.Calls.Stateful:
			return "the keyed state"
		case len(p.Positions) > 0 && !c.Source.Resumes:
			return "the positions"
		case len(p.Held) > 0 && !r.Clean && c.Calls.Shadow == 0:
			return "unreleased results"
		}
	}
	return ""
}

// hadFinished reports whether a component has come to the end of its input, and has no need to do so
// again. All that may be left is to release what it had emitted.
func hadFinished(r *checkpoint.Record, pieces []checkpoint.Piece) bool {
	return !r.Reopened && allFinished(pieces)
}

// inherits reports whether the task takes over those parts of a piece that belong to no key.
func (t *task) inherits(p *checkpoint.Piece) bool { return p.Task%t.c.Parallelism == t.index }
