package engine

import (
	"cmp"
	"fmt"
	"sync"
)

// readyQueue holds the tasks that have something to do, in the order in which they get a turn.
type readyQueue struct {
	mu     sync.Mutex
	filled sync.Cond
	tasks  fifo[*task]
	closed bool
}

func (q *readyQueue) init() { q.filled.L = &q.mu }

func (q *readyQueue) push(t *task) {
	q.mu.Lock()
	q.tasks.push(t)
	q.mu.Unlock()
	q.filled.Signal()
}

// pop waits for a task. It returns nil once the queue is closed.
func (q *readyQueue) pop() *task {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.tasks.len() == 0 && !q.closed {
		q.filled.Wait()
	}
	if q.closed {
		return nil
	}
	return q.tasks.pop()
}

func (q *readyQueue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.filled.Broadcast()
}

// executor is a goroutine that gives ready tasks their turns. During a turn, it is guarded by that
// task's lock.
type executor struct {
	// replaced is set when another has taken its slot. It leaves at the end of the turn.
	replaced bool
	// locked is the task whose lock it holds, and inCall the one whose user code it runs without.
	// Only its own goroutine uses them.
	locked, inCall *task
	// leave tells the worker not to wait for it. It may be called more than once.
	leave func()
}

func (w *Worker) startExecutor() {
	e := &executor{leave: w.enlist()}
	go func() {
		defer e.leave()
		defer e.checkExit()
		for !e.replaced {
			t := w.ready.pop()
			if t == nil {
				return
			}
			t.turn(e)
		}
	}()
}

// checkExit fails the worker if user code has ended the goroutine in the middle of a turn.
func (e *executor) checkExit() {
	if t := cmp.Or(e.locked, e.inCall); t != nil {
		t.w.fail(fmt.Errorf("%s: %w", t.c.Name, errGoexit))
	}
	if e.locked != nil {
		e.locked.mu.Unlock()
	}
}

// replace gives the slot of an executor that is stuck in a call to a new one.
func (w *Worker) replace(e *executor) {
	if !e.replaced {
		e.replaced = true
		w.startExecutor()
	}
}
