package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/spout"
)

// intake runs a user's spout on a goroutine of its own, where it may block, and holds what it has
// emitted until the task takes it. Whatever gathers meanwhile becomes one batch.
type intake[T any] struct {
	t       *task
	source  *call.Source[T]
	parts   *partitions
	ranking ranking[T]
	dating  dating[T]

	courtesy courtesy // only the spout's goroutine uses it

	mu       sync.Mutex
	taken    sync.Cond
	arrivals arrivals[T]
	emitted  uint64 // the ordinal of the next
	eof      bool   // the input itself has ended
	room     int    // Emit blocks at this many arrivals
	ended    bool   // nothing more will be added
	blocked  bool   // Emit is waiting for room
}

// read resumes the spout, and calls Next until ctx ends or the input does, unless an earlier run has stopped.
func (in *intake[T]) read(ctx context.Context, user spout.Spout[T], from spout.Positions, how spout.Resumption, earlier wire.End) {
	source := in.source
	err := guard.Call(func() (err error) {
		if resumer, ok := user.(spout.Resumer); ok {
			if !in.t.c.Source.Resumes {
				return errors.New("its Resume method was not known when the topology was built; have its constructor return its own type")
			}
			if preparer, ok := user.(spout.Preparer); ok {
				preparer.Prepare(how)
			}
			err = resumer.Resume(ctx, from)
		}
		for err == nil && ctx.Err() == nil && earlier == wire.NotEnded {
			err = user.Next((*spout.Call[T])(source))
			in.handOver()
		}
		return err
	})
	//nolint:errorlint // A broken connection's error may wrap io.EOF, and is not the end of the input.
	if err != nil && err != io.EOF && ctx.Err() == nil && in.t.abort(fmt.Errorf("%s: %w", in.t.c.Name, err)) {
		return
	}
	in.mu.Lock()
	in.eof = ctx.Err() == nil && earlier != wire.Interrupted
	in.mu.Unlock()
	source.Flush()
	in.end()
}

// handOver passes on what a call of Next has emitted. If that wakes a worker at rest, the executor may get this
// thread, which is running already, while the spout waits for the one that has to be woken.
func (in *intake[T]) handOver() {
	w := in.t.w
	if !in.source.Holding() || !w.ready.atRest() {
		in.source.Flush()
		return
	}
	yields := in.courtesy.yields(w.Now())
	in.source.Flush()
	flushed := w.Now()
	if yields {
		runtime.Gosched()
	}
	in.courtesy.resume(flushed, w.Now())
}

func (in *intake[T]) sawEOF() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.eof
}

// Lag notes how much of a partition is unread.
func (in *intake[T]) Lag(partition string, unread int64) {
	in.parts.setLag(partition, unread, in.t.w.Now())
}

// Put queues what the spout has emitted, once there is room.
func (in *intake[T]) Put(e *call.Emitted[T]) {
	source, values, timings := &in.t.c.Source, e.Values, e.Timings
	var wall time.Time
	var now deadline.Instant
	if source.Live || in.t.w.ready.choosy {
		wall, now = in.t.w.clock.read()
	}
	priorities, top := in.ranking.rank(in.t, values)
	times, faults := in.dating.date(values)
	single := max(len(timings), len(priorities), len(faults))
	in.parts.add(in.emitted, len(values), e.Places, times, in.t.w.Now())
	if !in.lockWithRoom() {
		return
	}
	idle := in.arrivals.len() == 0
	for i := range single {
		a := arrival{first: in.emitted + uint64(i), at: now, within: source.Deadline, count: 1}
		var timing call.Timing
		if i < len(timings) {
			timing = timings[i]
		}
		if i < len(priorities) {
			a.priority = priorities[i]
		}
		if i < len(faults) {
			a.fault = faults[i]
		}
		if source.Live && !timing.Arrival.IsZero() {
			a.at = now.Add(-min(max(wall.Sub(timing.Arrival), 0), maxAge))
		}
		if timing.Deadline > 0 {
			a.within = timing.Deadline
		}
		a.stale = now.Sub(a.at) >= a.within
		in.arrivals.time(a)
	}
	in.arrivals.time(arrival{first: in.emitted + uint64(single), at: now, within: source.Deadline, count: len(values) - single})
	in.arrivals.values.push(values...)
	in.emitted += uint64(len(values))
	in.mu.Unlock()
	if top > 0 {
		in.t.wakeFor(demand{priority: top, since: now})
	} else if idle {
		in.t.wake()
	}
}

// lockWithRoom waits for room, and takes the lock. If the intake has ended, it returns false without it.
func (in *intake[T]) lockWithRoom() bool {
	in.mu.Lock()
	for in.arrivals.len() >= in.room && !in.ended {
		in.blocked = true
		in.taken.Wait()
	}
	in.blocked = false
	if in.ended {
		in.mu.Unlock()
		return false
	}
	return true
}

// maxAge keeps sums with the most absurd arrival time from overflowing.
const maxAge = 100 * 365 * 24 * time.Hour

// take moves all arrivals to the backlog, and returns their number and whether the input has ended.
func (in *intake[T]) take(backlog *arrivals[T], room int) (n int, ended bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	n, in.room = in.arrivals.len(), room
	in.arrivals.moveTo(backlog)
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
