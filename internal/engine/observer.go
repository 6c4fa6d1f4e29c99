package engine

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/spout"
)

// maxUnobserved is how many outcomes may wait for Observe. A waiting spout then reads no further. A
// live one must not wait for a callback, so Observe is not told of further roots.
const maxUnobserved = 1 << 17

// observer calls a spout's Observe, on a goroutine of its own, in the order of the outcomes.
type observer[T any] struct {
	t       *task
	user    spout.Observer[T]
	changed chan struct{}
	done    chan struct{}
	// told counts the outcomes that were queued, and dropped the others. The task's lock guards these.
	told, dropped uint64
	hasFilled     bool
	observed      atomic.Uint64
	warned        bool // only its goroutine uses it

	mu    sync.Mutex
	queue []spout.Root[T]
	ended bool
}

func newObserver[T any](t *task, user spout.Observer[T]) *observer[T] {
	return &observer[T]{t: t, user: user, changed: make(chan struct{}, 1), done: make(chan struct{})}
}

// behind returns how many outcomes wait. The task's lock must be held.
func (o *observer[T]) behind() uint64 { return o.told - o.observed.Load() }

// full reports whether the queue is at its bound. The task's lock must be held.
func (o *observer[T]) full() bool { return o.behind() >= maxUnobserved }

// tell queues an outcome. The task's lock must be held.
func (o *observer[T]) tell(r spout.Root[T]) {
	if o.t.c.Source.Live && o.full() {
		if o.dropped++; o.dropped == 1 {
			o.t.stats.NoteError("Observe is too slow, and is not told of some roots; the counter unobserved says how many")
		}
		return
	}
	if o.told++; !o.hasFilled && o.full() {
		o.hasFilled = true
		o.t.w.log.Warn("Observe is far behind; a waiting spout reads only as fast as it goes on", "component", o.t.c.Name, "outcomes", o.behind())
	}
	o.mu.Lock()
	o.queue = append(o.queue, r)
	first := len(o.queue) == 1
	o.mu.Unlock()
	if first {
		nudge(o.changed)
	}
}

func (o *observer[T]) run() {
	defer close(o.done)
	var roots []spout.Root[T]
	for ended := false; !ended; {
		select {
		case <-o.changed:
		case <-o.t.w.ctx.Done():
			return
		}
		clear(roots)
		o.mu.Lock()
		roots, o.queue, ended = o.queue, roots[:0], o.ended
		o.mu.Unlock()
		for i := 0; i < len(roots) && o.t.w.ctx.Err() == nil; i++ {
			if err := o.observe(&roots[i]); err != nil {
				o.report(err)
			}
			if o.observed.Add(1)%(maxUnobserved/8) == 0 { // the task may be waiting for room
				o.t.wake()
			}
		}
	}
}

func (o *observer[T]) observe(r *spout.Root[T]) (err error) {
	defer guard.Recover(&err)
	o.user.Observe(*r)
	return nil
}

func (o *observer[T]) report(err error) {
	t, text := o.t, errorText(fmt.Errorf("in Observe: %w", err))
	if !o.warned {
		o.warned = true
		t.w.log.Warn("Observe panicked, which changes no outcome; further panics are not logged", "component", t.c.Name, "error", text)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stats.NoteError(text)
}

// finish waits until all outcomes have been observed. It gives up once no call has returned for closeLimit.
func (o *observer[T]) finish() error {
	o.mu.Lock()
	o.ended = true
	o.mu.Unlock()
	nudge(o.changed)
	for {
		before := o.observed.Load()
		select {
		case <-o.done:
			return nil
		case <-o.t.w.ctx.Done():
			return o.t.w.ctx.Err()
		case <-time.After(closeLimit):
			if o.observed.Load() == before {
				return fmt.Errorf("its Observe had not returned after %v", closeLimit)
			}
		}
	}
}
