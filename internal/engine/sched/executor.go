package sched

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/engine/tuning"
)

// MinStall is the least time for which user code holds an executor before that is replaced.
const MinStall = 10 * time.Millisecond

// Executor is a goroutine that gives ready tasks their turns. During a turn, that task's lock guards it.
type Executor struct {
	// replaced is set when another has taken its slot. It leaves at the end of the turn.
	replaced bool
	// locked is the task whose lock it holds, and inCall the task whose user code it runs without the lock.
	// Only its own goroutine uses them.
	locked, inCall *Task
	// serving is the task whose turn it is. Any goroutine may read it.
	serving atomic.Pointer[Task]
	// release tells the worker not to wait for it.
	release func()
}

func (s *Scheduler) startExecutor() {
	e := &Executor{release: s.life.Track()}
	go func() {
		defer e.release()
		defer s.turns.follow(e)()
		defer s.checkGoexit(e)
		for !e.replaced {
			t := s.ready.pop()
			if t == nil {
				return
			}
			t.turn(e)
			tuning.MakeWay()
		}
	}()
}

// checkGoexit fails the worker if user code has ended an executor's goroutine in the middle of a turn.
func (s *Scheduler) checkGoexit(e *Executor) {
	if t := cmp.Or(e.locked, e.inCall); t != nil {
		s.life.Fail(fmt.Errorf("%s: %w", t.Component.Name, errGoexit))
	}
	if e.locked != nil {
		e.locked.Unlock()
	}
}

// BeginCall lets go of the task's lock, so that the executor whose turn it is may run user code. It
// returns that executor, for [Task.EndCall].
func (t *Task) BeginCall() *Executor {
	e := t.executor
	e.locked, e.inCall = nil, t
	t.Unlock()
	return e
}

// EndCall takes the lock back after user code. e is nil on a goroutine that is no executor.
func (t *Task) EndCall(e *Executor) {
	t.Lock()
	if e != nil {
		e.locked, e.inCall = t, nil
	}
}

// ReplaceExecutor gives the slot of the executor that is stuck in the task's call to a new executor. The
// old one finishes the turn, if the call ever returns.
func (t *Task) ReplaceExecutor() {
	if !t.executor.replaced {
		t.executor.replaced = true
		t.sched.startExecutor()
	}
}

// AbandonTurn ends the turn of an executor that is stuck in the task's call, and wakes the task for
// another. If that call ever returns, [Task.UnlockAbandoned] must follow its EndCall.
func (t *Task) AbandonTurn() {
	t.ReplaceExecutor()
	t.executor.release()
	t.closeTurn()
	t.reschedule(true)
}

// UnlockAbandoned lets go of the lock for good, on the goroutine of a call that was abandoned. That goroutine
// must then exit. e is as in [Task.EndCall].
func (t *Task) UnlockAbandoned(e *Executor) {
	if e != nil {
		e.locked = nil
	}
	t.Unlock()
}
