package engine

import (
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
// sends what they have gathered, and deals with calls that stall or hang.
type warden struct {
	// next is when it plans its next round.
	next  atomic.Int64
	early chan struct{}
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

func (w *Worker) runWarden() {
	wd, last := &w.warden, w.Now()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-w.done:
			return
		case <-wd.early:
		case <-timer.C:
			now := w.Now()
			wd.next.Store(int64(now.Add(patrolEvery)))
			for _, t := range w.local {
				wd.watch(t.patrol(min(max(now.Sub(last), 0), maxElapsed)).Add(1))
			}
			last = now
		}
		timer.Reset(max(deadline.Instant(wd.next.Load()), last.Add(minRest)).Sub(w.Now()))
	}
}

func (t *task) patrol(elapsed time.Duration) deadline.Instant {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finished {
		return deadline.Never
	}
	t.collect()
	due := t.role.patrol(elapsed)
	t.flush()
	return due
}
