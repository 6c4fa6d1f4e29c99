package topotest

import (
	"context"
	"errors"
	"slices"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/topology"
)

// Checkpoint moves the clock forward until a checkpoint that covers all roots so far has committed. Checkpoints
// also commit by themselves, whenever time passes the end of an epoch.
func (h *Harness) Checkpoint() {
	h.t.Helper()
	h.settle()
	if !h.spec.Checkpoints() {
		h.t.Fatal("topotest: the topology makes no checkpoints, since it has neither keyed state nor a spout that can resume")
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, errors.New("ten minutes have passed; does a call or a sink hold the epoch up?"))
	defer cancel()
	if err := h.rig.Checkpoint(ctx); err != nil {
		h.t.Fatalf("no checkpoint has committed: %v", err)
	}
	h.settle()
}

// WorkerOf returns the index of the worker that runs a task of a component. Tasks are assigned to the workers in
// turn, in the order in which their components were added.
func (h *Harness) WorkerOf(component string, task int) int {
	h.t.Helper()
	id := slices.Index(h.spec.Tasks(), spec.Task{Component: h.index(component), Index: task})
	if id < 0 {
		h.t.Fatalf("topotest: %q has no task %d", component, task)
	}
	return h.rig.Placement()[id]
}

// Kill kills a worker, and returns once the topology has recovered as it would on a cluster, by
// [topology.Continue] or [topology.Rewind].
//
// Nothing more from the dead worker reaches the others. Its tasks are still closed, so that their goroutines
// end. Up to two seconds pass if a task is in a call that ignores its context.
func (h *Harness) Kill(worker int) {
	h.t.Helper()
	h.settle()
	if worker < 0 || worker >= h.spec.Workers {
		h.t.Fatalf("topotest: there is no worker %d; the topology has %d", worker, h.spec.Workers)
	}
	if err := h.rig.Kill(worker); err != nil {
		h.t.Fatalf("the topology did not recover: %v", err)
	}
	h.settle()
}

// Restart starts a new run from the last checkpoint, as running a program again with --state does.
// Workers that still run are killed first; call [Harness.Drain] for a clean stop. The ledger starts at
// zero, while feeds and taps keep what they hold.
func (h *Harness) Restart() {
	h.t.Helper()
	h.restart(h.built)
}

// RestartAs is [Harness.Restart] with another topology, such as the next version or the same with more
// tasks. Components find their state by their names.
func (h *Harness) RestartAs(build func(*topology.Builder), settings ...topology.Setting) {
	h.t.Helper()
	h.restart(h.build(build, settings))
}

func (h *Harness) restart(built *topology.Topology) {
	h.t.Helper()
	h.settle()
	finished := h.rig.Finished()
	h.rig.Crash()
	h.launch(built, h.rig.Latest().Ended(finished).Without(nil))
}
