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

// A node checks on the cluster once in each period, or in each fastPeriod while that can speed up a change.
const (
	period     = time.Second
	fastPeriod = 100 * time.Millisecond
)

// sweepPeriod is the time between two sweeps for blobs that nothing refers to.
const sweepPeriod = 5 * time.Minute

// startLoops starts the node's background loops, and waits until the node is ready.
func (d *Daemon) startLoops(ctx context.Context) error {
	ready := make(chan struct{})
	d.loops.Go(func() { d.halt(d.watchMembership(ctx, ready)) })
	d.loops.Go(func() { d.halt(d.watchLinks(ctx)) })
	d.loops.Go(func() { d.watchStore(ctx) })
	d.loops.Go(func() { d.watchDisk(ctx) })
	d.loops.Go(func() { d.collectBlobs(ctx) })
	d.loops.Go(func() { d.collectCheckpoints(ctx) })
	resultServer := &resultServer{Daemon: d}
	d.loops.Go(func() { resultServer.archiveResults(ctx) })
	d.loops.Go(func() { d.halt(resultServer.serve(ctx)) })
	d.loops.Go(func() { d.halt(d.store.Relay(ctx, d.conn)) })
	d.loops.Go(func() { d.halt(d.spool.Run(ctx)) })
	select {
	case <-ready:
		d.log.Info("the node is ready", "node", d.record().ID.name(), "address", d.advertise.String())
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// watchMembership keeps the node a member, and its cluster files current. It closes ready when it
// has first written them.
func (d *Daemon) watchMembership(ctx context.Context, ready chan<- struct{}) error {
	var written access.File
	for began := time.Now(); ; {
		settled, err := d.watch(ctx)
		if err = cmp.Or(d.outlast(err), d.outlast(d.mesh())); err != nil {
			return err
		}
		starting := written.NATS == nil
		if f := d.File(); settled && d.copies() > 0 && !reflect.DeepEqual(f, written) {
			switch err := d.publish(f); {
			case d.outlast(err) != nil:
				return err
			case err == nil:
				if written = f; starting {
					close(ready)
				}
			}
		}
		members := d.members()
		steady := !starting && voters(members) == len(members)
		if err := d.view().Err(); err == nil {
			began = time.Now()
		} else if time.Since(began) > 3*period {
			d.warn("there is no leader", err)
			// On machines that are too busy to hold an election, checking more often would prolong it.
			steady = true
		}
		if !wait.For(ctx, pace(steady)) {
			return context.Cause(ctx)
		}
	}
}

// publish writes the cluster files.
func (d *Daemon) publish(f access.File) error {
	monitor, monitorErr := f.ForMonitor()
	caller, callerErr := f.ForCaller()
	if err := errors.Join(monitorErr, callerErr); err != nil {
		return err
	}
	in := func(name string) string { return filepath.Join(d.cfg.Dir, name) }
	return errors.Join(monitor.Write(in(MonitorFile)), caller.Write(in(CallerFile)), f.Write(in(ClusterFile)))
}

func (d *Daemon) watchStore(ctx context.Context) {
	for failing := time.Now(); ; {
		err := d.syncStore(ctx)
		if err == nil || ctx.Err() != nil || d.view().Leader == "" {
			failing = time.Now()
		} else if time.Since(failing) > store.Patience/2 {
			d.warn("the store of binaries is unhealthy", err)
		}
		if !wait.For(ctx, pace(err == nil && d.copies() > 0 && !d.changing())) {
			return
		}
	}
}

func (d *Daemon) collectBlobs(ctx context.Context) {
	for wait.For(ctx, sweepPeriod) {
		if !d.leads() {
			continue
		}
		if err := d.sweep(ctx, time.Now().Add(-store.Grace)); err != nil && ctx.Err() == nil {
			d.warn("old binaries were not deleted", err)
		}
	}
}

func pace(steady bool) time.Duration {
	if steady {
		return period
	}
	return fastPeriod
}
