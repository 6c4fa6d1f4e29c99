// Package rig runs all the workers of a topology in one process, with no nimbus and no ports. It is
// the real engine with a stand-in for the cluster around it, and is meant for tests.
package rig

import (
	"context"
	"crypto/rand"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/stats"
)

// Network connects one worker to the others.
type Network interface {
	engine.Network
	Listen(receive func(from int, msg []byte)) error
	Close()
}

// Rig is a running topology.
type Rig struct {
	workers  []*engine.Worker
	networks []Network
	*Committer
}

// Start opens and starts a worker on each network. tune may change each worker's configuration.
func Start(p *engine.Program, networks []Network, tune func(*engine.Config)) (*Rig, error) {
	r := &Rig{networks: networks}
	if err := r.open(p, tune); err != nil {
		r.Close()
		return nil, err
	}
	for _, w := range r.workers {
		w.Start()
	}
	r.Committer = Commit(r.workers)
	return r, nil
}

func (r *Rig) open(p *engine.Program, tune func(*engine.Config)) error {
	run := rand.Text()
	receiving := make(chan struct{}, 1) // not a mutex, which would stop a fake clock while user code sleeps
	deliver := func(_ context.Context, outbox string, data []byte) error {
		receiving <- struct{}{}
		defer func() { <-receiving }()
		return p.Receive(outbox, data)
	}
	for i, network := range r.networks {
		cfg := engine.Config{Program: p, Placement: place(p.Spec()), Self: i, Slots: 1, Network: network, Deliver: deliver, Run: run}
		tune(&cfg)
		w, err := engine.New(cfg)
		if err != nil {
			return err
		}
		r.workers = append(r.workers, w)
		// A message that makes no sense fails the worker, which Wait reports.
		if err := network.Listen(func(from int, msg []byte) { _ = w.Receive(from, msg) }); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(context.Background())
	for _, w := range r.workers {
		group.Go(func() error { return w.Open(ctx) })
	}
	return group.Wait()
}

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

// Err returns the failures of the workers so far.
func (r *Rig) Err() error {
	var errs []error
	for _, w := range r.workers {
		errs = append(errs, w.Err())
	}
	return errors.Join(errs...)
}

// Snapshot sums the figures of all workers.
func (r *Rig) Snapshot() stats.Snapshot {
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
		w.Close()
	}
	for _, n := range r.networks {
		n.Close()
	}
}
