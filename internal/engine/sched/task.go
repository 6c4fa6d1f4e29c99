package sched

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/wire"
)

// A turn ends after TurnTime or TurnSteps. What has been emitted leaves at least that often.
const (
	TurnTime  = 2 * time.Millisecond
	TurnSteps = 256
)

// Work is what a task does in its turns. Its methods are called under the task's lock.
type Work interface {
	// Step does a short piece of work, and reports whether it found any. [Task.Now] is fresh before it,
	// and must be after it.
	Step() bool
	// Alarm returns when Step will have work even if no mail comes.
	Alarm() deadline.Instant
	// Demand sums up the tuples that are waiting.
	Demand() queue.Demand
	// Inspect gives up what has expired or hung, and returns when to look again at the latest. With Never,
	// that is after the task has next been woken. The watchdog calls it, also while a call runs. elapsed
	// is how long the worker has been awake since the last inspection.
	Inspect(elapsed time.Duration) deadline.Instant
}

// Mail is how things come to a task and leave it. Its methods are called under the task's lock.
type Mail interface {
	// Collect takes in all that has come, and reads the clock.
	Collect()
	// HasUrgent reports whether tuples with a priority wait to be collected.
	HasUrgent() bool
	// Flush sends all that the task has gathered, and FlushDue reports whether some of that cannot wait.
	Flush()
	FlushDue() bool
}

// Task is the part of a task that is scheduled.
type Task struct {
	Component *graph.Component
	ID        wire.TaskID
	Index     int

	sched    *Scheduler
	work     Work
	mail     Mail
	flags    flags
	standing standing // guarded by the ready queue's lock
	// turnBegan is 0 between turns.
	turnBegan atomic.Int64
	// awaited is set while a goroutine waits for the lock on the watchdog's behalf.
	awaited atomic.Bool
	// rang is set once the alarm has gone off, until it is set again.
	rang atomic.Bool

	// Mutex guards the rest, and all that Work and Mail keep.
	sync.Mutex
	// Now is the latest reading of the topology's clock.
	Now      deadline.Instant
	executor *Executor // of the current turn
	held     time.Duration
	deferred deferrals
	timer    *time.Timer
	armed    deadline.Instant
	// Either ends its steps for good, and neither undoes the other.
	finished, halted bool
}

// flags is what other goroutines need in order to wake a task.
type flags struct {
	mu        sync.Mutex
	scheduled bool // the task is on the ready queue, or having its turn
	woken     bool // since its turn began
	watched   bool // it is on the watchdog's round
}

// Add makes t the task with an index among a component's. [Task.Assign] must follow before it is woken.
func (s *Scheduler) Add(t *Task, c *graph.Component, index int) {
	t.sched, t.Component, t.ID, t.Index, t.armed = s, c, c.Task(index), index, deadline.Never
	s.tasks = append(s.tasks, t)
}

// Assign says what the task does in its turns.
func (t *Task) Assign(work Work, mail Mail) { t.work, t.mail = work, mail }

// ReadClock refreshes Now.
func (t *Task) ReadClock() { t.Now = t.sched.clock.Now() }

// Halt stops the task's steps, and reports whether it had not halted before. The watchdog still inspects it.
func (t *Task) Halt() (first bool) {
	first, t.halted = !t.halted, true
	return first
}

// Halted reports whether Halt has been called.
func (t *Task) Halted() bool { return t.halted }

// Finish ends the task's steps, alarms and inspections. Its mail is still collected.
func (t *Task) Finish() {
	t.finished = true
	t.setAlarm()
}

// Finished reports whether Finish has been called.
func (t *Task) Finished() bool { return t.finished }

// Held returns for how long the task has had an executor.
func (t *Task) Held() time.Duration { return t.held }

func (t *Task) takesSteps() bool { return !t.finished && !t.halted && !t.sched.life.Stopped() }

// Wake makes sure that the task gets a turn that begins after now. Any goroutine may call it.
func (t *Task) Wake() {
	f := &t.flags
	f.mu.Lock()
	idle, unwatched := !f.scheduled, !f.watched
	f.scheduled, f.woken, f.watched = true, true, true
	f.mu.Unlock()
	if unwatched {
		t.sched.watchdog.add(t)
	}
	if idle {
		t.sched.ready.push(t)
	}
}

// WakeFor is Wake where turns are arbitrated, for new tuples that make the given demand.
func (t *Task) WakeFor(d queue.Demand) {
	t.sched.ready.raise(t, d)
	t.Wake()
}

// InspectAt makes sure of an inspection soon after a time, if the task is awake. Any goroutine may call it.
func (t *Task) InspectAt(due deadline.Instant) { t.sched.watchdog.roundAt(due) }

func (t *Task) turn(e *Executor) {
	t.flags.mu.Lock()
	t.flags.woken = false
	t.flags.mu.Unlock()

	t.Lock()
	t.executor, e.locked = e, t
	t.mail.Collect()
	t.turnBegan.Store(int64(t.Now))
	e.serving.Store(t)
	began := t.Now
	more := t.steps(began.Add(TurnTime))
	t.mail.Flush()
	t.held += max(t.Now.Sub(began), 0)
	t.setAlarm()
	t.closeTurn()
	e.locked = nil
	t.Unlock()
	t.reschedule(more)
}

// steps works until a time at the latest, and reports whether there may be more to do.
func (t *Task) steps(end deadline.Instant) bool {
	more := true
	for n := 0; more && n < TurnSteps && t.Now < end && !t.sched.ready.suspendedAt(t.Now); n++ {
		t.runDeferred() // what came with the mail
		more = t.takesSteps() && t.work.Step()
		t.runDeferred()
		if t.mail.FlushDue() {
			t.mail.Flush()
			t.ReadClock()
		}
		if t.sched.graph.Ranked && t.yields() {
			break
		}
	}
	return more || t.Deferring()
}

// yields takes in any urgent mail, and reports whether the task is to end its turn for a more urgent task.
func (t *Task) yields() bool {
	if t.mail.HasUrgent() {
		t.mail.Collect()
	}
	waiting := t.sched.ready.topPriority.Load()
	return waiting > 0 && waiting > t.work.Demand().Priority
}

// closeTurn accounts for the turn that is ending. The task's lock must be held.
func (t *Task) closeTurn() {
	t.executor.serving.Store(nil)
	t.sched.turns.record(t, deadline.Instant(t.turnBegan.Swap(0)), t.Now)
	t.sched.ready.release(t)
}

func (t *Task) reschedule(more bool) {
	t.flags.mu.Lock()
	again := more || t.flags.woken
	t.flags.scheduled = again
	t.flags.mu.Unlock()
	if again {
		t.sched.ready.push(t)
	}
}

func (t *Task) setAlarm() {
	at := deadline.Never
	if t.takesSteps() {
		at = t.work.Alarm()
	}
	rang := t.rang.Swap(false)
	if at == t.armed && !rang {
		return
	}
	t.armed = at
	switch {
	case at == deadline.Never:
		if t.timer != nil {
			t.timer.Stop()
		}
	case at <= t.Now: // no timer, for the reason that [overdue] gives
		t.ring()
	case t.timer == nil:
		t.timer = time.AfterFunc(at.Sub(t.Now), t.ring)
	default:
		t.timer.Reset(at.Sub(t.Now))
	}
}

func (t *Task) ring() {
	t.rang.Store(true)
	t.Wake()
}
