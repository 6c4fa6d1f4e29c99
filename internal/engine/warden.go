package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
)

const (
	// The warden makes its round every patrolEvery, and at hard deadlines, but rests for minRest.
	patrolEvery = 10 * time.Millisecond
	minRest     = 500 * time.Microsecond
	// A gap between rounds counts for at most maxElapsed. A longer one means that the whole process
	// stood still, which is no bolt's fault.
	maxElapsed = 100 * time.Millisecond
)

// warden is the goroutine that acts for tasks that cannot: it expires what waits in their queues,
// sends what they have gathered, and deals with calls that stall or hang. It runs no user code, and
// never waits for a task's lock.
//
// A task joins its round when it is woken, and leaves once it is idle with nothing to watch. With no
// task on the round, the warden sleeps.
type warden struct {
	// next is when it plans its next round.
	next  atomic.Int64
	early chan struct{}

	mu      sync.Mutex
	joining []*task
}

// watch makes sure of a round soon after due.
func (wd *warden) watch(due deadline.Instant) {
	for next := wd.next.Load(); int64(due) < next; next = wd.next.Load() {
		if wd.next.CompareAndSwap(next, int64(due)) {
			nudge(wd.early)
			return
		}
	}
}

// enrol puts a task on the round.
func (wd *warden) enrol(t *task) {
	wd.mu.Lock()
	wd.joining = append(wd.joining, t)
	first := len(wd.joining) == 1
	wd.mu.Unlock()
	if first {
		wd.watch(t.w.Now().Add(patrolEvery))
	}
}

// overdue stands in for a timer that is due already. With the race detector on and a fake clock, as in
// topotest, Go 1.26 can crash when two goroutines run such timers at once.
var overdue = func() <-chan time.Time {
	c := make(chan time.Time)
	close(c)
	return c
}()

func (w *Worker) runWarden() {
	wd, last := &w.warden, w.Now()
	var round []*task
	timer := time.NewTimer(patrolEvery)
	defer timer.Stop()
	for due := overdue; ; {
		select {
		case <-w.ctx.Done():
			return
		case <-w.done:
			return
		case <-wd.early:
		case <-due:
			now := w.Now()
			if len(round) == 0 { // it has slept
				last = now
			}
			round, last = wd.patrol(round, now, min(max(now.Sub(last), 0), maxElapsed)), now
		}
		if next := deadline.Instant(wd.next.Load()); next == deadline.Never {
			due = nil
		} else if wait := max(next, last.Add(minRest)).Sub(w.Now()); wait <= 0 {
			due = overdue
		} else {
			timer.Reset(wait)
			due = timer.C
		}
	}
}

// patrol makes a round, and returns the tasks that stay on it.
func (wd *warden) patrol(round []*task, now deadline.Instant, elapsed time.Duration) []*task {
	wd.next.Store(int64(deadline.Never))
	wd.mu.Lock()
	round, wd.joining = append(round, wd.joining...), wd.joining[:0]
	wd.mu.Unlock()
	return slices.DeleteFunc(round, func(t *task) bool {
		due, stays := t.patrol(elapsed)
		if stays {
			wd.watch(min(due.Add(1), now.Add(patrolEvery)))
		}
		return !stays
	})
}

// patrol returns when the task next needs the warden, if it does.
func (t *task) patrol(elapsed time.Duration) (due deadline.Instant, stays bool) {
	if !t.mu.TryLock() {
		t.visitLater(elapsed)
		return t.w.Now().Add(patrolEvery), true
	}
	defer t.mu.Unlock()
	if t.finished {
		return deadline.Never, false
	}
	due = t.visit(elapsed)

	t.box.mu.Lock()
	defer t.box.mu.Unlock()
	t.box.watched = t.box.scheduled || due != deadline.Never
	return due, t.box.watched
}

// visit does the warden's work, under the task's lock, and returns when to look again at the latest.
func (t *task) visit(elapsed time.Duration) deadline.Instant {
	t.collect()
	t.watchAside(elapsed)
	due := t.role.patrol(elapsed)
	t.flush()
	return due
}

// visitLater leaves the wait for a busy task to another goroutine. Merely to try again would starve
// a task that is always busy.
func (t *task) visitLater(elapsed time.Duration) {
	if t.awaited.Swap(true) {
		return
	}
	t.w.goroutines.Go(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.awaited.Store(false); t.finished {
			return
		}
		if due := t.visit(elapsed); due != deadline.Never {
			t.w.warden.watch(due.Add(1))
		}
	})
}
