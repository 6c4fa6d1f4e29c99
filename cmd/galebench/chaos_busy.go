package main

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"
)

// busyThreads is how many threads compete with the cluster for each CPU.
const busyThreads = 4

// busyResult is what saturated CPUs have done to a cluster that had no fault.
type busyResult struct {
	Busy float64 `json:"busy_s"`
	// FalseDeaths counts the workers that were declared dead.
	FalseDeaths int `json:"false_deaths"`
	// BusyGap is the longest time without a new row.
	BusyGap float64 `json:"busy_gap_s"`
}

// saturate keeps all CPUs busy for a time, beside a whole cluster.
func (t *chaosTrial) saturate(ctx context.Context, d time.Duration) (r busyResult, err error) {
	if err := t.awaitWhole(ctx); err != nil {
		return r, err
	}
	before, err := await(ctx, "the topology runs", t.client.List, allRun)
	if err != nil {
		return r, err
	}
	t.gap.Store(0)
	burnCPUs(ctx, d)
	if err := errors.Join(t.awaitWhole(ctx), t.awaitNewRow(ctx)); err != nil {
		return r, err
	}
	after, err := await(ctx, "the topology runs", t.client.List, allRun)
	if err != nil {
		return r, err
	}
	return busyResult{
		Busy: d.Seconds(), FalseDeaths: after.Topologies[0].Restarts - before.Topologies[0].Restarts,
		BusyGap: time.Duration(t.gap.Load()).Seconds(),
	}, nil
}

// burnCPUs spins on threads of its own, so that the feed and the watch of the table compete only as other processes do.
func burnCPUs(ctx context.Context, d time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	threads := busyThreads * runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + threads))
	var all sync.WaitGroup
	for range threads {
		all.Go(func() {
			for ctx.Err() == nil {
				continue
			}
		})
	}
	all.Wait()
}
