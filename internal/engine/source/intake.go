package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/spout"
)

// intake runs a user's spout on a goroutine of its own, where it may block, and holds what it has
// emitted until the task takes it. Whatever gathers meanwhile becomes one batch.
type intake[T any] struct {
	task       *task.Task
	partitions *partition.Table
	call       *call.Source[T]
	requests   *requests // nil unless the spout is a port
	catchUp    *catchUp  // nil unless the spout loads a table first
	listener   *listener // nil unless the spout is a Listener
	sieve      *sieve    // nil unless records may be shed as they are emitted
	// awaits is set while the spout waits for tables to be loaded.
	awaits atomic.Bool

	// Only the spout's goroutine uses these.
	priorities priorities[T]
	eventTimes eventTimes[T]
	yielder    yielder
	labeller   labeller
	ordinal    uint64 // of the next tuple

	mu       sync.Mutex
	taken    sync.Cond
	arrivals ingest.Arrivals[T]
	room     int  // Emit blocks at this many tuples
	blocked  bool // Emit is waiting for room
	eof      bool // the input itself has ended
	ended    bool // nothing more will be added
}

func (in *intake[T]) init(t *task.Task, partitions *partition.Table, r *ranker[T], eventTime func(T) time.Time) {
	in.task, in.partitions, in.room, in.taken.L = t, partitions, 1, &in.mu
	in.priorities.ranker, in.eventTimes.of = r, eventTime
	in.awaits.Store(len(t.Component.Awaits) > 0)
	if t.Component.Loads {
		in.catchUp = &catchUp{reached: map[string]bool{}}
	}
	in.readUntil(t.Reading())
}

// readUntil sets the context of Next.
func (in *intake[T]) readUntil(ctx context.Context) {
	var live *call.Live
	if options := &in.task.Component.Source; options.Live {
		live = call.NewLive(in.task.Env.Clock, options.Deadline)
	}
	in.call = call.NewSource(ctx, live, in)
	if in.task.Env.Tracer != nil {
		in.call.KeepParents()
	}
}

// follow has the intake read for as long as a listener's traffic can arrive. It is called before the task starts.
func (in *intake[T]) follow(l *listener) {
	in.listener = l
	in.readUntil(l.quiet)
}

// reader returns the function that resumes the spout, and calls Next until it is to stop or its input ends.
// If an earlier run of the task has ended, it only resumes the spout.
func (in *intake[T]) reader(user spout.Spout[T], from spout.Positions, how spout.Resumption, earlier wire.End) func() {
	t, ctx := in.task, in.task.Reading()
	read := func() (err error) {
		if resumer, ok := user.(spout.Resumer); ok {
			if !t.Component.Source.Resumes {
				return errors.New("its Resume method was not known when the topology was built; have its constructor return its own type")
			}
			if preparer, ok := user.(spout.Preparer); ok {
				preparer.Prepare(how)
			}
			err = resumer.Resume(ctx, from)
		}
		if err == nil && earlier == wire.NotEnded && in.awaits.Load() {
			in.awaitTables(ctx)
		}
		in.awaits.Store(false)
		if err == nil && earlier == wire.NotEnded {
			err = in.read(user)
		}
		return err
	}
	return func() {
		err := guard.Call(read)
		//nolint:errorlint // A broken connection's error may wrap io.EOF, and is not the end of the input.
		if err != nil && err != io.EOF && ctx.Err() == nil && t.Abort(fmt.Errorf("%s: %w", t.Component.Name, err)) {
			return
		}
		in.mu.Lock()
		in.eof = ctx.Err() == nil && earlier != wire.Interrupted
		in.mu.Unlock()
		in.call.Flush()
		in.Unblock()
	}
}

// read calls Next until its context ends. A listener is then called for what it has left, which nobody else has.
func (in *intake[T]) read(user spout.Spout[T]) (err error) {
	ctx := in.call.Context()
	next := func() {
		err = user.Next((*spout.Call[T])(in.call))
		in.handOver()
		in.catchUp.named()
		in.sieve.rest()
	}
	if in.listener != nil && !in.listener.awaitFirst() {
		return nil
	}
	for err == nil && ctx.Err() == nil {
		next()
	}
	for more := in.listener != nil && ctx.Err() != nil; more && !in.task.Env.Life.Stopped(); {
		before := in.ordinal
		next()
		more = in.ordinal > before
	}
	return err
}

// handOver passes on what a call of Next has emitted. If that wakes a worker at rest, the executor may get this
// thread, which is running already, while the spout waits for the thread that has to be woken.
func (in *intake[T]) handOver() {
	env := in.task.Env
	if !in.call.Holding() || !env.Scheduler.AtRest() {
		in.call.Flush()
		return
	}
	yields := in.yielder.yields(env.Now())
	in.call.Flush()
	flushed := env.Now()
	if yields {
		runtime.Gosched()
	}
	in.yielder.resume(flushed, env.Now())
}

// maxAge keeps sums with the most absurd arrival time from overflowing.
const maxAge = 100 * 365 * 24 * time.Hour

// Put queues what the spout has emitted, once there is room.
func (in *intake[T]) Put(e *call.Emitted[T]) {
	t, values := in.task, e.Values
	options := &t.Component.Source
	var wall time.Time
	var now deadline.Instant
	if options.Live || t.Env.Scheduler.Arbitrated() {
		wall, now = t.Env.Clock.Read()
	}
	if in.requests != nil || len(e.Requests) > 0 {
		if err := in.takeRequests(e); err != nil {
			t.Abort(fmt.Errorf("%s: %w", t.Component.Name, err))
			return
		}
	}
	priorities, top := in.priorities.of(t, values)
	times, faults := in.eventTimes.read(values)
	in.partitions.Add(in.ordinal, len(values), e.Places, times, t.Env.Now())
	labels := in.labeller.of(t, e.Labels, len(values))
	if !in.lockWithRoom() {
		return
	}
	wasEmpty := in.arrivals.Len() == 0
	singles, timings := max(len(priorities), len(faults), len(e.Extras)), e.Timings
	for i, end := 0, 0; i < len(values); i = end {
		a := ingest.Arrival{First: in.ordinal + uint64(i), At: now, Within: options.Deadline}
		switch {
		case len(timings) == 0:
			end = len(values)
		case i < timings[0].First:
			end = timings[0].First
		default:
			end = timings[0].End
			setTimes(&a, &timings[0], options.Live, wall)
		}
		if i < singles {
			end, a.Priority, a.Fault, a.Extra = i+1, at(priorities, i), at(faults, i), at(e.Extras, i)
		}
		if len(timings) > 0 && end == timings[0].End {
			timings = timings[1:]
		}
		a.Count, a.Labels = end-i, between(labels, i, end)
		in.arrivals.Time(a)
	}
	in.arrivals.Push(values...)
	in.mu.Unlock()
	in.ordinal += uint64(len(values))
	if top > 0 {
		t.WakeFor(queue.Demand{Priority: top, Since: now})
	} else if wasEmpty {
		t.Wake()
	}
}

// setTimes gives an arrival the times of its tuples. Its At must be the present, which is wall on the host's clock.
func setTimes(a *ingest.Arrival, own *call.Timed, live bool, wall time.Time) {
	if own.Deadline > 0 {
		a.Within = own.Deadline
	}
	if !live {
		return
	}
	age := a.At.Sub(own.At)
	if !own.Arrival.IsZero() {
		age = wall.Sub(own.Arrival)
	}
	age = min(max(age, 0), maxAge)
	a.At, a.Spread, a.Stale, a.Old = a.At.Add(-age), own.Spread, age >= a.Within, age > a.Within/2
}

// at returns s[i], or zero if s does not reach that far.
func at[E any](s []E, i int) (e E) {
	if i < len(s) {
		return s[i]
	}
	return e
}

// between returns s[i:j], or nil if s is.
func between[E any](s []E, i, j int) []E {
	if s == nil {
		return nil
	}
	return s[i:j]
}

// Notify queues a notice, once there is room.
func (in *intake[T]) Notify(n partition.Notice) {
	n.Cause = errors.New(guard.Text(n.Cause)) // so that no method of the user's runs later, under the task's lock
	if n.Forget {
		in.catchUp.forget(n.Partition)
	}
	in.notify(ingest.Arrival{At: in.task.Env.Now(), Notice: &n})
}

// notify gives an arrival with a notice its place.
func (in *intake[T]) notify(a ingest.Arrival) {
	a.First, a.Count = in.ordinal, 1
	ordinals := uint64(a.Notice.Ordinals())
	in.partitions.AddNotice(in.ordinal, a.Notice, in.eventTimes.of != nil, in.task.Env.Now())
	if !in.lockWithRoom() {
		return
	}
	wasEmpty := in.arrivals.Len() == 0
	in.arrivals.Notify(a)
	in.mu.Unlock()
	in.ordinal += ordinals
	if wasEmpty {
		in.task.Wake()
	}
}

// Lag records how much of a partition is unread.
func (in *intake[T]) Lag(name string, unread int64) {
	in.partitions.SetLag(name, unread, in.task.Env.Now())
	in.catchUp.report(name, unread != 0, in.ordinal)
}

// Annotate sets the note of a partition's next tuples.
func (in *intake[T]) Annotate(name, note string) {
	in.partitions.Annotate(name, note, in.task.Env.Now())
}

// lockWithRoom waits for room, and takes the lock. If the intake has ended, it returns false without it.
func (in *intake[T]) lockWithRoom() bool {
	in.mu.Lock()
	for in.arrivals.Full(in.room) && !in.ended {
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

// take moves all arrivals to another queue, and makes room for so many more. It reports whether those were the last.
func (in *intake[T]) take(to *ingest.Arrivals[T], room int) (ended bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.arrivals.MoveTo(to)
	in.room = room
	in.taken.Signal()
	return in.ended
}

// outstays reports whether the spout should have returned from Next, and is neither done nor waiting for the task.
func (in *intake[T]) outstays() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !in.ended && !in.blocked && in.call.Context().Err() != nil
}

func (in *intake[T]) Unblock() {
	in.mu.Lock()
	in.ended = true
	in.mu.Unlock()
	in.taken.Signal()
	in.task.Wake()
}

func (in *intake[T]) Exhausted() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.eof
}

func (in *intake[T]) Remap(values []spec.Mapping) error { return in.priorities.ranker.remap(values) }
