package node

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/state/store"
)

// A node looks after the cluster once in a period, and in a hurry while that can speed a change.
const (
	period = time.Second
	hurry  = 100 * time.Millisecond
)

// sweepPeriod is the time between two looks for blobs that nothing refers to.
const sweepPeriod = 5 * time.Minute

// startChores starts what the node does again and again, and waits until it is ready.
func (d *Daemon) startChores(ctx context.Context) error {
	ready := make(chan struct{})
	d.chores.Go(func() { d.halt(d.tendMembership(ctx, ready)) })
	d.chores.Go(func() { d.tendStore(ctx) })
	d.chores.Go(func() { d.tendBlobs(ctx) })
	d.chores.Go(func() { d.tendCheckpoints(ctx) })
	keeper := &keeper{Daemon: d}
	d.chores.Go(func() { keeper.tend(ctx) })
	d.chores.Go(func() { d.halt(keeper.serve(ctx)) })
	d.chores.Go(func() {
		if err := d.store.Relay(ctx, d.conn); err != nil {
			d.halt(err)
		}
	})
	select {
	case <-ready:
		d.log.Info("the node is ready", "node", d.record().ID.name(), "address", d.advertise.String())
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// tendMembership keeps the node a member, and its cluster files current. It closes ready when it
// has first written them.
func (d *Daemon) tendMembership(ctx context.Context, ready chan<- struct{}) error {
	var written access.File
	for began := time.Now(); ; {
		settled, err := d.watch(ctx)
		if err = cmp.Or(err, d.mesh()); err != nil {
			return err
		}
		starting := written.NATS == nil
		if f := d.File(); settled && d.copies() > 0 && !reflect.DeepEqual(f, written) {
			if err := d.publish(f); err != nil {
				return err
			}
			if written = f; starting {
				close(ready)
			}
		}
		members := d.members()
		calm := !starting && voters(members) == len(members)
		if err := d.view().Err(); err == nil {
			began = time.Now()
		} else if time.Since(began) > 3*period {
			d.note("there is no leader", err)
			// On machines that are too busy to hold an election, hurrying would prolong it.
			calm = true
		}
		if !wait.For(ctx, pace(calm)) {
			return context.Cause(ctx)
		}
	}
}

// publish writes the cluster files.
func (d *Daemon) publish(f access.File) error {
	monitor, err := f.ForMonitor()
	if err != nil {
		return err
	}
	return errors.Join(monitor.Write(filepath.Join(d.cfg.Dir, MonitorFile)), f.Write(filepath.Join(d.cfg.Dir, ClusterFile)))
}

func (d *Daemon) tendStore(ctx context.Context) {
	for failing := time.Now(); ; {
		err := d.keepStore(ctx)
		if err == nil || ctx.Err() != nil || d.view().Leader == "" {
			failing = time.Now()
		} else if time.Since(failing) > store.Patience/2 {
			d.note("the store of binaries is not in order", err)
		}
		if !wait.For(ctx, pace(err == nil && d.copies() > 0 && !d.changing())) {
			return
		}
	}
}

func (d *Daemon) tendBlobs(ctx context.Context) {
	for wait.For(ctx, sweepPeriod) {
		if !d.leads() {
			continue
		}
		if err := d.sweep(ctx, time.Now().Add(-store.Grace)); err != nil && ctx.Err() == nil {
			d.note("old binaries were not deleted", err)
		}
	}
}

func pace(calm bool) time.Duration {
	if calm {
		return period
	}
	return hurry
}
