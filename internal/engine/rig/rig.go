// Package rig runs all the workers of a topology in one process, with no nimbus and no ports. It is
// the real engine with a stand-in for the cluster around it, and is meant for tests.
package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/tracing"
)

// Network connects one worker to the others.
type Network interface {
	wire.Network
	Listen(receive func(from int, msg []byte)) error
	Close()
}

// Rig is a running topology.
type Rig struct {
	program  *engine.Program
	tune     func(*engine.Config)
	networks []Network
	workers  []*engine.Worker
	// configs holds what each worker was started with.
	configs []engine.Config
	// buried holds the outcomes that dead workers had counted.
	buried stats.Snapshot
	// receiving is not a mutex, which would stop a fake clock while user code sleeps.
	receiving chan struct{}
	*Committer
}

// Start opens and starts a worker on each network. tune may change each worker's configuration.
func Start(p *engine.Program, networks []Network, tune func(*engine.Config)) (*Rig, error) {
	n := len(networks)
	r := &Rig{
		program: p, tune: tune, networks: slices.Clone(networks),
		workers: make([]*engine.Worker, n), configs: make([]engine.Config, n), receiving: make(chan struct{}, 1),
	}
	if err := r.launch(r.everyone(), func(*engine.Config) {}); err != nil {
		r.Close()
		return nil, err
	}
	r.Committer = commit(r.workers)
	return r, nil
}

func (r *Rig) everyone() []int {
	indexes := make([]int, len(r.workers))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// launch opens and starts the workers of some indexes. adjust has the last word on their configuration.
func (r *Rig) launch(indexes []int, adjust func(*engine.Config)) error {
	run := rand.Text()
	for _, i := range indexes {
		cfg := engine.Config{Program: r.program, Placement: place(r.program.Spec()), Self: i, Slots: 1, Network: r.networks[i], Deliver: r.deliver, Run: run}
		cfg.Tracer = tracing.Current()
		r.tune(&cfg)
		adjust(&cfg)
		w, err := engine.New(cfg)
		if err != nil {
			return err
		}
		r.workers[i], r.configs[i] = w, cfg
		// A message that makes no sense fails the worker, which Wait reports.
		if err := r.networks[i].Listen(func(from int, msg []byte) { _ = w.Receive(from, msg) }); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(context.Background())
	for _, i := range indexes {
		group.Go(func() error { return r.workers[i].Open(ctx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, i := range indexes {
		r.workers[i].Start()
	}
	return nil
}

func (r *Rig) deliver(_ context.Context, v outbox.Value) error {
	r.receiving <- struct{}{}
	defer func() { <-r.receiving }()
	return r.program.Receive(v.Outbox, v.Data)
}

// Workers returns the living workers, by index.
func (r *Rig) Workers() []*engine.Worker { return slices.Clone(r.workers) }

// Placement returns the worker of each task, by its id. The caller must not change it.
func (r *Rig) Placement() []int { return r.configs[0].Placement }

// place deals tasks out in turn, so that most edges cross between workers.
func place(s spec.Spec) []int {
	placement := make([]int, len(s.Tasks()))
	for id := range placement {
		placement[id] = id % s.Workers
	}
	return placement
}

// Drain stops the spouts.
func (r *Rig) Drain() {
	for _, w := range r.workers {
		w.Drain()
	}
}

// HandOver is Drain for a topology that another run goes on from.
func (r *Rig) HandOver() {
	for _, w := range r.workers {
		w.HandOver()
	}
}

// Pause stops admitting roots, or starts again.
func (r *Rig) Pause(paused bool) {
	for _, w := range r.workers {
		w.Pause(paused)
	}
}

// Wait returns once all workers are done, one has failed, or ctx has ended.
func (r *Rig) Wait(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range r.workers {
		group.Go(func() error {
			select {
			case <-w.Done():
				return w.Err()
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	}
	return group.Wait()
}

// Finished reports whether all workers are done, or have failed.
func (r *Rig) Finished() bool {
	for _, w := range r.workers {
		select {
		case <-w.Done():
		default:
			return false
		}
	}
	return true
}

// Err returns the failures of the workers so far.
func (r *Rig) Err() error {
	var errs []error
	for _, w := range r.workers {
		errs = append(errs, w.Err())
	}
	return errors.Join(errs...)
}

// Snapshot sums the figures of all workers. Of dead ones it has only the ledgers, tallies and misses.
func (r *Rig) Snapshot() stats.Snapshot {
	sum := r.living()
	sum.Add(&r.buried)
	return sum
}

func (r *Rig) living() stats.Snapshot {
	var sum stats.Snapshot
	for _, w := range r.workers {
		s := w.Snapshot()
		sum.Add(&s)
	}
	return sum
}

// Close stops the workers and their networks.
func (r *Rig) Close() {
	for _, w := range r.workers {
		if w != nil {
			w.Close()
		}
	}
	for _, n := range r.networks {
		n.Close()
	}
}
