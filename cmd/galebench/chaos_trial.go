package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/nimbus"
)

// chaosTrial is a cluster, with the two ends of its topology.
type chaosTrial struct {
	*testbed
	feed   *eventFeed
	table  countTable
	epoch  time.Duration
	random *rand.Rand

	// latest is the latest event that has a row, and gap the longest time without a new row since it was last reset.
	latest, gap atomic.Int64
}

func (t *chaosTrial) run(ctx context.Context, busy time.Duration, faults int, progress io.Writer) (*chaosResult, error) {
	if err := t.submit(ctx, t.feed.url, t.table.path, t.epoch.String()); err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go t.watch(watching)
	if err := t.awaitRow(ctx, 1); err != nil {
		return nil, err
	}
	r := &chaosResult{Recoveries: []recovery{}}
	fmt.Fprintln(progress, "saturating the CPUs for", busy)
	var err error
	if r.busyResult, err = t.saturate(ctx, busy); err != nil {
		return nil, fmt.Errorf("with saturated CPUs: %w", err)
	}
	for _, f := range drawFaults(faults, t.random, t.can) {
		took, err := t.strike(ctx, f)
		if err != nil {
			return nil, fmt.Errorf("fault %d (%s, %s): %w", r.Faults+1, f.Victim, f.Blow, err)
		}
		r.add(took)
		fmt.Fprintf(progress, "fault %d of %d: %s %s, recovered in %.1f s\n", r.Faults, faults, f.Victim, f.Blow, took.Seconds)
	}

	events, err := t.feed.stop()
	if err != nil {
		return nil, err
	}
	if err := t.awaitRow(ctx, events); err != nil {
		return nil, err
	}
	ended, err := t.client.Kill(ctx, chaosName, 0)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(ended.Troubles, func(t nimbus.Trouble) bool { return t.Severity != nimbus.Warning }); i >= 0 {
		return nil, errors.New(ended.Troubles[i].Text)
	}
	rows, err := t.table.rows(ctx)
	r.Events = int(events)
	r.Wrong, r.FirstWrong = compareCounts(rows, t.feed.seed, events)
	return r, err
}

// watch follows the table until ctx ends.
func (t *chaosTrial) watch(ctx context.Context) {
	var seen int64
	for grown := time.Now(); connector.Sleep(ctx, 10*time.Millisecond); {
		row, event, err := t.table.after(ctx, seen)
		if err != nil || row == 0 { // the table is missing until the sink has opened
			continue
		}
		t.latest.Store(max(t.latest.Load(), event))
		t.gap.Store(max(t.gap.Load(), int64(time.Since(grown))))
		seen, grown = row, time.Now()
	}
}

// strike deals a fault to a whole cluster, at some point of an epoch, and mends it once the topology has recovered.
func (t *chaosTrial) strike(ctx context.Context, f fault) (r recovery, err error) {
	pause, pick := time.Duration(t.random.Int64N(int64(t.epoch))), t.random.IntN(chaosWorkers)
	if err := t.awaitWhole(ctx); err != nil {
		return r, err
	}
	if !connector.Sleep(ctx, pause) {
		return r, ctx.Err()
	}
	before, err := await(ctx, "the topology runs", t.client.List, allRun)
	if err != nil {
		return r, err
	}
	target, began := t.aim(f, before, pick), time.Now()
	t.gap.Store(0)
	mend, err := t.deal(target)
	if err == nil {
		err = t.awaitNoticed(ctx, target)
	}
	if err == nil {
		err = t.awaitNewRow(ctx)
	}
	if err != nil {
		return r, err
	}
	r = recovery{fault: f, Seconds: time.Since(began).Seconds()}
	if f.Blow != killed && f.Victim != aWorker && !connector.Sleep(ctx, lasts-time.Since(began)) {
		return r, ctx.Err()
	}
	if err := errors.Join(mend(), t.awaitWhole(ctx), t.awaitNewRow(ctx)); err != nil {
		return r, err
	}
	r.Gap = time.Duration(t.gap.Load()).Seconds()
	return r, nil
}

// awaitNewRow waits for the row of an event that has yet to be published.
func (t *chaosTrial) awaitNewRow(ctx context.Context) error {
	return t.awaitRow(ctx, t.feed.published.Load()+1)
}

func (t *chaosTrial) awaitRow(ctx context.Context, event int64) error {
	return poll(ctx, fmt.Sprintf("event %d has its row", event), func() error {
		if latest := t.latest.Load(); latest < event {
			return fmt.Errorf("the latest row is for event %d", latest)
		}
		return nil
	})
}
