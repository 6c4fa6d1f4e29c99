package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/call"
	"github.com/gale-stream/gale/spout"
)

// arrival is a tuple that a spout has emitted.
type arrival[T any] struct {
	value T
	// at is when its clock started, for a live source.
	at deadline.Instant
	// within is the time from then to its deadline, or 0 for none.
	within time.Duration
}

// intake runs a user's spout on a goroutine of its own, where it may block, and holds what it has
// emitted until the task takes it. Whatever gathers meanwhile becomes one batch.
type intake[T any] struct {
	t *task

	mu       sync.Mutex
	taken    sync.Cond
	arrivals []arrival[T]
	room     int  // Emit blocks at this many arrivals
	ended    bool // nothing more will be added
	blocked  bool // Emit is waiting for room
}

// read calls Next until the input ends or ctx does.
func (in *intake[T]) read(ctx context.Context, user spout.Spout[T]) {
	source := call.NewSource(ctx, in.put)
	err := protect(func() (err error) {
		for err == nil && ctx.Err() == nil {
			err = user.Next((*spout.Call[T])(source))
			source.Flush()
		}
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
		in.t.w.fail(fmt.Errorf("%s: %w", in.t.c.Name, err))
		return
	}
	source.Flush()
	in.end()
}

func (in *intake[T]) put(values []T, timings []call.Timing) {
	source := &in.t.c.Source
	var wall time.Time
	var now deadline.Instant
	if source.Live {
		wall, now = in.t.w.clock.read()
	}
	in.mu.Lock()
	for len(in.arrivals) >= in.room && !in.ended {
		in.blocked = true
		in.taken.Wait()
	}
	in.blocked = false
	if in.ended {
		in.mu.Unlock()
		return
	}
	first := len(in.arrivals)
	in.arrivals = slices.Grow(in.arrivals, len(values))[:first+len(values)]
	added := in.arrivals[first:]
	for i := range added {
		added[i] = arrival[T]{value: values[i], at: now, within: source.Deadline}
	}
	for i, timing := range timings {
		if !timing.Arrival.IsZero() {
			added[i].at = now.Add(-min(max(wall.Sub(timing.Arrival), 0), maxAge))
		}
		if timing.Deadline > 0 {
			added[i].within = timing.Deadline
		}
	}
	in.mu.Unlock()
	if first == 0 {
		in.t.wake()
	}
}

// maxAge keeps sums with the most absurd arrival time from overflowing.
const maxAge = 100 * 365 * 24 * time.Hour

// take moves all arrivals to the backlog, and returns their number and whether the input has ended.
func (in *intake[T]) take(backlog *fifo[arrival[T]], room int) (n int, ended bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	n, in.room = len(in.arrivals), room
	if backlog.len() == 0 {
		backlog.items, in.arrivals = in.arrivals, backlog.items[:0]
	} else {
		backlog.push(in.arrivals...)
		clear(in.arrivals)
		in.arrivals = in.arrivals[:0]
	}
	in.taken.Signal()
	return n, in.ended
}

func (in *intake[T]) end() {
	in.mu.Lock()
	in.ended = true
	in.mu.Unlock()
	in.taken.Signal()
	in.t.wake()
}

// stuck reports whether the spout is neither done nor waiting for the task.
func (in *intake[T]) stuck() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !in.ended && !in.blocked
}
