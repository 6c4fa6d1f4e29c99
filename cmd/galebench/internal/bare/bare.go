// Package bare does the jobs of two benchmarks on plain goroutines, with batches over channels. It has no deadlines,
// accounts, checkpoints or recovery from a panic, so it shows what those cost in Gale.
package bare

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/market"
)

// tasks is the number of goroutines in each stage.
const tasks = 2

// Hops deals the tuples out in turn, passes them on by key, and counts them in maps. It returns the digest of their
// keys, which is incomplete if ctx has ended, and the time that it took.
func Hops[T any](ctx context.Context, tuples int64, tuple func(n int64) T, key func(T) int32) (keys digest.Digest, took time.Duration) {
	dealt, keyed := newExchange[T](), newExchange[T]()
	var counts [tasks]map[int32]int64
	took = timed(func() {
		go dealt.fill(func(task int, out *sender[T]) {
			for n, end := tuples*int64(task)/tasks, tuples*int64(task+1)/tasks; n < end && ctx.Err() == nil; {
				for stop := min(n+batchSize, end); n < stop; n++ {
					out.send(int(n&(tasks-1)), tuple(n))
				}
			}
		})
		go keyed.fill(func(task int, out *sender[T]) {
			for batch := range dealt.batches(task) {
				for _, v := range batch {
					out.send(int(key(v)&(tasks-1)), v)
				}
			}
		})
		stage(func(task int) {
			own := map[int32]int64{}
			for batch := range keyed.batches(task) {
				for _, v := range batch {
					own[key(v)]++
				}
			}
			counts[task] = own
		})
	})
	for _, own := range counts {
		for key, n := range own {
			keys.AddTimes(digest.Of(int64(key)), n)
		}
	}
	return keys, took
}

// Q1 generates the events in one stage, and converts and hashes the bids in another. It returns the digest of the rows,
// which is incomplete if ctx has ended, and the time that it took.
func Q1(ctx context.Context, feed market.Feed) (rows digest.Digest, took time.Duration) {
	generator, events := feed.Generator(), newExchange[market.Event]()
	var found [tasks]digest.Digest
	took = timed(func() {
		go events.fill(func(task int, out *sender[market.Event]) {
			for i := int64(task); i < feed.Events && ctx.Err() == nil; {
				for stop := min(i+tasks*batchSize, feed.Events); i < stop; i += tasks {
					out.send(task, generator.Event(i))
				}
			}
		})
		stage(func(task int) {
			var own digest.Digest
			for batch := range events.batches(task) {
				for _, e := range batch {
					if b := e.Bid; b != nil {
						own.Add(digest.Of(b.Auction, b.Bidder, 908*b.Price, b.At, digest.Text(b.Extra)))
					}
				}
			}
			found[task] = own
		})
	})
	for _, own := range found {
		rows.Merge(own)
	}
	return rows, took
}

// stage runs the goroutines of a stage, and waits for them.
func stage(work func(task int)) {
	var all sync.WaitGroup
	for task := range tasks {
		all.Go(func() { work(task) })
	}
	all.Wait()
}

// timed returns how long a job takes. The collector gets the least room that gale.Main gives it.
func timed(job func()) time.Duration {
	ballast := make([]byte, 32<<20)
	defer runtime.KeepAlive(ballast)
	runtime.GC()
	start := time.Now()
	job()
	return max(time.Since(start), 1)
}
