package sched

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/timing"
)

// readyQueue holds the tasks that have something to do. They get their turns in order, unless it is
// arbitrated: then it looks at them all for each turn.
type readyQueue struct {
	clock      *timing.Clock
	budgets    *timing.Budgets
	arbitrated bool
	// topPriority is the highest that waits for an executor.
	topPriority atomic.Uint32
	// idle counts the executors that have nothing to do.
	idle atomic.Int32
	// until is when the worker's permit ends, on the host's monotonic clock. From then on no task takes a step.
	until atomic.Int64

	mu      sync.Mutex // also guards each task's standing
	filled  sync.Cond
	tasks   queue.FIFO[*Task]
	closed  bool
	arbiter Arbiter
	bids    []Bid // scratch
}

// standing is what an arbitrated queue knows of a task.
type standing struct {
	queue.Demand
	queued bool
}

func (q *readyQueue) push(t *Task) {
	q.mu.Lock()
	q.tasks.Push(t)
	if q.arbitrated {
		t.standing.queued = true
		q.raiseLocked(t, queue.Demand{Priority: t.Component.LeastRank, Since: q.clock.Now()})
	}
	q.mu.Unlock()
	q.filled.Signal()
}

// raise records the demand of tuples that a task is about to be woken for.
func (q *readyQueue) raise(t *Task, d queue.Demand) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.raiseLocked(t, d)
}

func (q *readyQueue) raiseLocked(t *Task, d queue.Demand) {
	t.standing.Add(d)
	if t.standing.queued && t.standing.Priority > q.topPriority.Load() {
		q.topPriority.Store(t.standing.Priority)
	}
}

// release records that a task's turn has ended, and what it has left. The task's lock must be held.
func (q *readyQueue) release(t *Task) {
	if !q.arbitrated {
		return
	}
	left := t.work.Demand()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.raiseLocked(t, left)
	q.arbiter.Release(t.Component, t.Now)
}

// pop waits for a task. It returns nil once the queue is closed.
func (q *readyQueue) pop() *Task {
	q.mu.Lock()
	defer q.mu.Unlock()
	for (q.tasks.Len() == 0 || q.suspended()) && !q.closed {
		q.idle.Add(1)
		q.filled.Wait()
		q.idle.Add(-1)
	}
	switch {
	case q.closed:
		return nil
	case q.arbitrated:
		return q.choose(q.clock.Now())
	}
	return q.tasks.Pop()
}

// choose takes out the task that the arbiter picks.
func (q *readyQueue) choose(now deadline.Instant) *Task {
	tasks := q.tasks.All()
	q.bids = q.bids[:0]
	for _, t := range tasks {
		q.bids = append(q.bids, NewBid(t.Component, t.standing.Demand, q.budgets.Lease(t.Component.ID), now))
	}
	at := q.arbiter.Choose(q.bids, now)
	chosen := tasks[at]
	copy(tasks[1:], tasks[:at])
	q.tasks.Drop(1)
	chosen.standing = standing{Demand: queue.Demand{Since: deadline.Never}}

	var top uint32
	for _, t := range q.tasks.All() {
		top = max(top, t.standing.Priority)
	}
	q.topPriority.Store(top)
	return chosen
}

// suspended reports whether the permit has lapsed. It reads the clock only if there is a permit.
func (q *readyQueue) suspended() bool {
	return q.until.Load() != math.MaxInt64 && q.suspendedAt(q.clock.Now())
}

func (q *readyQueue) suspendedAt(now deadline.Instant) bool {
	return int64(q.clock.LocalAt(now)) >= q.until.Load()
}

func (q *readyQueue) runUntil(end time.Time) {
	q.mu.Lock()
	q.until.Store(int64(q.clock.LocalOf(end)))
	q.mu.Unlock()
	q.filled.Broadcast()
}

func (q *readyQueue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.filled.Broadcast()
}
