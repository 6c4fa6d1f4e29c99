package sched

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/timing"
)

// The watchdog makes its round every InspectEvery, and at hard deadlines, but rests for MinRest.
const (
	InspectEvery = 10 * time.Millisecond
	MinRest      = 500 * time.Microsecond
	// A gap between rounds counts for at most maxElapsed. A longer gap means that the whole process
	// stood still, which is no bolt's fault.
	maxElapsed = 100 * time.Millisecond
)

// watchdog is the goroutine that acts for tasks that cannot: it expires what waits in their queues,
// sends what they have gathered, and deals with calls that stall or hang. It runs no user code, and
// never waits for a task's lock.
//
// A task joins its round when it is woken, and leaves once it is idle with nothing to watch. With no
// task on the round, the watchdog sleeps.
type watchdog struct {
	life  *Life
	clock *timing.Clock
	// next is when it plans its next round. early is raised when that is brought forward.
	next  atomic.Int64
	early wake.Signal

	mu      sync.Mutex
	joining []*Task
}

// roundAt makes sure of a round soon after a time.
func (w *watchdog) roundAt(due deadline.Instant) {
	for next := w.next.Load(); int64(due) < next; next = w.next.Load() {
		if w.next.CompareAndSwap(next, int64(due)) {
			w.early.Raise()
			return
		}
	}
}

// add puts a task on the round.
func (w *watchdog) add(t *Task) {
	w.mu.Lock()
	w.joining = append(w.joining, t)
	first := len(w.joining) == 1
	w.mu.Unlock()
	if first {
		w.roundAt(w.clock.Now().Add(InspectEvery))
	}
}

// overdue stands in for a timer that is due already. With the race detector on and a fake clock, as in
// topotest, Go 1.26 can crash when two goroutines run such timers at once.
var overdue = func() <-chan time.Time {
	c := make(chan time.Time)
	close(c)
	return c
}()

func (w *watchdog) run() {
	var tasks []*Task
	last, timer := w.clock.Now(), time.NewTimer(InspectEvery)
	defer timer.Stop()
	for due := overdue; ; {
		select {
		case <-w.life.ctx.Done():
			return
		case <-w.life.done:
			return
		case <-w.early:
		case <-due:
			now := w.clock.Now()
			if len(tasks) == 0 { // it has slept
				last = now
			}
			tasks, last = w.round(tasks, now, min(max(now.Sub(last), 0), maxElapsed)), now
		}
		if next := deadline.Instant(w.next.Load()); next == deadline.Never {
			due = nil
		} else if wait := max(next, last.Add(MinRest)).Sub(w.clock.Now()); wait <= 0 {
			due = overdue
		} else {
			timer.Reset(wait)
			due = timer.C
		}
	}
}

// round inspects the tasks and any that have joined, and returns those that stay on the round.
func (w *watchdog) round(tasks []*Task, now deadline.Instant, elapsed time.Duration) []*Task {
	w.next.Store(int64(deadline.Never))
	w.mu.Lock()
	tasks, w.joining = append(tasks, w.joining...), w.joining[:0]
	w.mu.Unlock()
	return slices.DeleteFunc(tasks, func(t *Task) bool {
		due, stays := w.visit(t, elapsed)
		if stays {
			w.roundAt(min(due.Add(1), now.Add(InspectEvery)))
		}
		return !stays
	})
}

// visit returns when a task next needs the watchdog, if it does.
func (w *watchdog) visit(t *Task, elapsed time.Duration) (due deadline.Instant, stays bool) {
	if !t.TryLock() {
		w.visitLater(t, elapsed)
		return w.clock.Now().Add(InspectEvery), true
	}
	defer t.Unlock()
	if t.Finished() {
		return deadline.Never, false
	}
	due = t.inspect(elapsed)
	t.flags.mu.Lock()
	defer t.flags.mu.Unlock()
	t.flags.watched = t.flags.scheduled || due != deadline.Never
	return due, t.flags.watched
}

// visitLater leaves the wait for a busy task to another goroutine. Merely to try again would starve
// a task that is always busy.
func (w *watchdog) visitLater(t *Task, elapsed time.Duration) {
	if t.awaited.Swap(true) {
		return
	}
	w.life.Go(func() {
		t.Lock()
		defer t.Unlock()
		t.awaited.Store(false)
		if !t.Finished() {
			w.roundAt(t.inspect(elapsed).Add(1))
		}
	})
}

// inspect does the watchdog's work, under the task's lock, and returns when to look again at the latest.
func (t *Task) inspect(elapsed time.Duration) deadline.Instant {
	t.mail.Collect()
	t.inspectDeferred(elapsed)
	due := t.work.Inspect(elapsed)
	t.mail.Flush()
	return due
}
