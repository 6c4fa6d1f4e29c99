package source

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/spout"
)

// maxUnobserved is the weight of the outcomes that may wait for Observe. A waiting spout then reads no further. A
// live spout must not wait for a callback, so Observe is not told of further roots.
const maxUnobserved = 1 << 17

// observer calls a spout's Observe, on a goroutine of its own, in the order of the outcomes.
type observer[T any] struct {
	task     *task.Task
	user     spout.Observer[T]
	changed  wake.Signal
	done     chan struct{}
	observed atomic.Uint64 // by weight
	warned   bool          // only its goroutine uses it

	// told weighs the outcomes that were queued, and dropped counts the others. The task's lock guards these.
	told, dropped uint64
	hasFilled     bool

	mu      sync.Mutex
	waiting []spout.Root[T]
	// extras holds the extra weights of a prefix of waiting.
	extras []int
	ended  bool
}

func newObserver[T any](t *task.Task, user spout.Observer[T]) *observer[T] {
	return &observer[T]{task: t, user: user, changed: wake.NewSignal(), done: make(chan struct{})}
}

// behind returns the weight of the outcomes that wait. The task's lock must be held.
func (o *observer[T]) behind() uint64 { return o.told - o.observed.Load() }

// full reports whether the queue is at its bound. The task's lock must be held.
func (o *observer[T]) full() bool { return o.behind() >= maxUnobserved }

// tell queues the outcome of a root with so much extra weight. The task's lock must be held.
func (o *observer[T]) tell(r spout.Root[T], extra int) {
	if o.task.Component.Source.Live && o.full() {
		if o.dropped == 0 {
			o.task.Stats.NoteError("Observe is too slow, and is not told of some roots; the counter unobserved says how many")
		}
		o.dropped++
		return
	}
	o.told += uint64(1 + extra)
	if !o.hasFilled && o.full() {
		o.hasFilled = true
		o.task.Log().Warn("Observe is far behind; a waiting spout reads only as fast as it goes on", "weight", o.behind())
	}
	o.mu.Lock()
	if extra > 0 {
		o.extras = append(append(o.extras, make([]int, len(o.waiting)-len(o.extras))...), extra)
	}
	o.waiting = append(o.waiting, r)
	first := len(o.waiting) == 1
	o.mu.Unlock()
	if first {
		o.changed.Raise()
	}
}

func (o *observer[T]) run() {
	defer close(o.done)
	ctx := o.task.Env.Context()
	var roots []spout.Root[T]
	var extras []int
	for ended := false; !ended; {
		select {
		case <-o.changed:
		case <-ctx.Done():
			return
		}
		o.mu.Lock()
		roots, o.waiting, extras, o.extras, ended = o.waiting, roots[:0], o.extras, extras[:0], o.ended
		o.mu.Unlock()
		for i := 0; i < len(roots) && ctx.Err() == nil; i++ {
			if err := o.observe(&roots[i]); err != nil {
				o.report(err)
			}
			roots[i] = spout.Root[T]{}
			if weight := uint64(1 + at(extras, i)); o.observed.Add(weight)%(maxUnobserved/8) < weight { // the task may be waiting for room
				o.task.Wake()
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
	t, text := o.task, guard.Text(fmt.Errorf("in Observe: %w", err))
	if !o.warned {
		o.warned = true
		t.Log().Warn("Observe panicked, which changes no outcome; further panics are not logged", "error", text)
	}
	t.Lock()
	defer t.Unlock()
	t.Stats.NoteError(text)
}

// finish waits until all outcomes have been observed. It gives up once no call has returned for closeLimit.
func (o *observer[T]) finish() error {
	o.mu.Lock()
	o.ended = true
	o.mu.Unlock()
	o.changed.Raise()
	ctx := o.task.Env.Context()
	for {
		before := o.observed.Load()
		select {
		case <-o.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(closeLimit):
			if o.observed.Load() == before {
				return fmt.Errorf("its Observe had not returned after %v", closeLimit)
			}
		}
	}
}
