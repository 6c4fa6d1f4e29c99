package engine

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/admission"
	"github.com/gale-stream/gale/internal/spec"
)

// readyQueue holds the tasks that have something to do. They get their turns in order, unless the
// topology has priorities or is a pool: then it is choosy, and looks at them all for each turn.
type readyQueue struct {
	w      *Worker
	choosy bool
	// pressing is the highest priority that waits for an executor.
	pressing atomic.Uint32
	// waiting counts the executors that have nothing to do.
	waiting atomic.Int32

	mu      sync.Mutex // also guards each task's standing
	filled  sync.Cond
	tasks   fifo[*task]
	closed  bool
	arbiter admission.Arbiter
	bids    []admission.Bid // scratch
}

// demand describes the work that a task has waiting.
type demand struct {
	// priority is the highest.
	priority uint32
	// since is when the oldest began to wait, or Never, and hard whether its deadline is.
	since deadline.Instant
	hard  bool
}

func (d *demand) add(other demand) {
	if d.priority = max(d.priority, other.priority); other.since < d.since {
		d.since, d.hard = other.since, other.hard
	}
}

// demandOf returns that of a parcel. In a pool, a tuple's age is that of its root.
func (t *task) demandOf(e *envelope) demand {
	if e.next >= e.headers.Len() {
		return demand{since: deadline.Never}
	}
	terms, _ := e.headers.Run(e.next)
	d := demand{priority: e.priority, since: e.Sent, hard: terms.Hard}
	switch {
	case t.c.app == nil:
	case terms.Deadline != deadline.Never:
		d.since = terms.Deadline.Add(-t.c.target)
	default:
		d.since = e.Sent.Add(-time.Duration(terms.Queued))
	}
	return d
}

// standing is what a choosy queue knows of a task.
type standing struct {
	demand
	queued bool
}

func (q *readyQueue) init(w *Worker) {
	q.w, q.filled.L, q.choosy = w, &q.mu, w.ranked || len(w.pool.applications) > 0
	q.arbiter = admission.NewArbiter(&w.program.spec, w.slots)
}

func (w *Worker) newAgeing() deadline.Ageing {
	return deadline.Ageing{After: cmp.Or(w.program.spec.Ageing, deadline.DefaultAgeing)}
}

func (q *readyQueue) push(t *task) {
	q.mu.Lock()
	if q.tasks.push(t); q.choosy {
		t.standing.queued = true
		q.raiseLocked(t, demand{since: q.w.Now()})
	}
	q.mu.Unlock()
	q.filled.Signal()
}

// raise tells a choosy queue of work that a task is about to be woken for.
func (q *readyQueue) raise(t *task, d demand) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.raiseLocked(t, d)
}

func (q *readyQueue) raiseLocked(t *task, d demand) {
	if t.standing.add(d); t.standing.queued && t.standing.priority > q.pressing.Load() {
		q.pressing.Store(t.standing.priority)
	}
}

// release tells a choosy queue that a task's turn has ended, and what is left. The task's lock must be held.
func (q *readyQueue) release(t *task) {
	if !q.choosy {
		return
	}
	left := t.role.demand()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.raiseLocked(t, left)
	q.arbiter.Release(t.application(), t.now)
}

// application returns the index of the task's in a pool, and otherwise 0.
func (t *task) application() int {
	if t.c.app == nil {
		return 0
	}
	return t.c.app.index
}

// pop waits for a task. It returns nil once the queue is closed.
func (q *readyQueue) pop() *task {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.tasks.len() == 0 && !q.closed {
		q.waiting.Add(1)
		q.filled.Wait()
		q.waiting.Add(-1)
	}
	switch {
	case q.closed:
		return nil
	case q.choosy:
		return q.choose(q.w.Now())
	}
	return q.tasks.pop()
}

// atRest reports whether every executor waits for a task.
func (q *readyQueue) atRest() bool { return int(q.waiting.Load()) >= q.w.slots }

// choose takes out the next task.
func (q *readyQueue) choose(now deadline.Instant) *task {
	tasks := q.tasks.all()
	q.bids = q.bids[:0]
	for _, t := range tasks {
		q.bids = append(q.bids, admission.Bid{
			Application: t.application(), Priority: t.standing.priority, Hard: t.standing.hard, Spout: t.c.Kind == spec.Spout,
			Work: deadline.Work{Age: now.Sub(t.standing.since), Target: t.c.target, Processing: t.lease().Delay},
		})
	}
	at := q.arbiter.Choose(q.bids, now)
	chosen := tasks[at]
	copy(tasks[1:], tasks[:at])
	q.tasks.drop(1)
	chosen.standing = standing{demand: demand{since: deadline.Never}}
	var pressing uint32
	for _, t := range q.tasks.all() {
		pressing = max(pressing, t.standing.priority)
	}
	q.pressing.Store(pressing)
	return chosen
}

func (q *readyQueue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.filled.Broadcast()
}

// yields takes in any urgent mail, and reports whether the task is to end its turn for a more urgent one.
func (t *task) yields() bool {
	if t.box.urgent.Load() {
		t.collect()
	}
	pressing := t.w.ready.pressing.Load()
	return pressing > 0 && pressing > t.role.demand().priority
}
