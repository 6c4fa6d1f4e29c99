package gale

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gale-stream/gale/internal/control/local"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/observe/metrics"
	"github.com/gale-stream/gale/topology"
)

// Handle is a topology that runs in this process. Its methods are safe for concurrent use, also after the run has ended.
type Handle struct{ run *local.Handle }

func newHandle(t *topology.Topology, opts []Option) (*Handle, error) {
	if t == nil {
		return nil, errors.New("there is no topology to run; make one with topology.Build")
	}
	program := (*engine.Program)(t)
	o := local.Defaults(new(program.Spec()))
	apply(opts, &o)
	return &Handle{local.New(program, o)}, nil
}

// Wait waits for the run to end, and returns what [Run] would. A task of the run must not call it.
func (h *Handle) Wait() (*Report, error) {
	status, err := h.run.Wait()
	if err != nil {
		return nil, err
	}
	r := newReport(h.run.Spec(), &status)
	return r, errors.Join(r.faults, r.withheld())
}

// Drain stops the spouts, and lets all that they have emitted finish. It returns at once; [Handle.Wait] waits.
func (h *Handle) Drain() { h.run.Drain() }

// Done returns a channel that is closed once the run has ended, for whatever reason.
func (h *Handle) Done() <-chan struct{} { return h.run.Done() }

// Report returns the figures so far. Workers send theirs four times a second, so the latest roots may be missing.
// After the end it returns the last figures, also of a run that failed.
func (h *Handle) Report() *Report { return newReport(h.run.Spec(), h.run.Status()) }

// Lookup returns the value that a component has for a key, and whether it has one. V is the type of the state's
// values. The key's maps and lists are not read.
//
// The task answers between two calls, with a copy of its present value, which may not have been checkpointed yet.
// Lookup fails if that takes more than 10 s, so the component must not look up its own keys. It also fails once the
// run has ended.
func Lookup[V any, K comparable](ctx context.Context, h *Handle, component string, key K) (value V, ok bool, err error) {
	return local.Lookup[V](ctx, h.run, component, key)
}

// Collector returns a Prometheus collector of the topology's metrics, as /metrics has them. They all have the label
// "topology", so runs of different names can share a registry. To register a second run of the same name, unregister
// the first, or give each a label of its own with [prometheus.WrapRegistererWith].
func (h *Handle) Collector() prometheus.Collector {
	return &metrics.Topology{Spec: h.run.Spec(), Status: h.run.Status}
}
