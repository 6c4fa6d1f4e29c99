package engine

import (
	"cmp"
	"fmt"
	"sync/atomic"
)

// executor is a goroutine that gives ready tasks their turns. During a turn, it is guarded by that
// task's lock.
type executor struct {
	// replaced is set when another has taken its slot. It leaves at the end of the turn.
	replaced bool
	// locked is the task whose lock it holds, and inCall the one whose user code it runs without.
	// Only its own goroutine uses them.
	locked, inCall *task
	// serving is the task whose turn it is. Any goroutine may read it.
	serving atomic.Pointer[task]
	// leave tells the worker not to wait for it. It may be called more than once.
	leave func()
}

func (w *Worker) startExecutor() {
	e := &executor{leave: w.enlist()}
	go func() {
		defer e.leave()
		defer w.turns.follow(e)()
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
