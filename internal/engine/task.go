package engine

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
)

const (
	// A turn ends after turnTime or turnSteps, what has been emitted leaves at least that
	// often.
	turnTime  = 2 * time.Millisecond
	turnSteps = 256
)

// role is what a kind of component does with a task. All but open and stop are called under the
// task's lock.
type role interface {
	// open makes and opens the user's instance.
	open(ctx context.Context) error
	// begin sets the first epoch, and the first number for roots or forks.
	begin(epoch, seq uint64)
	// rejoined makes up for what went with a dead worker, whose place another has taken.
	rejoined(worker int)
	// step does a short piece of work, and reports whether it found any. t.now is fresh before it,
	// and must be after it.
	step() bool
	// alarm returns when step will have work even if no mail comes.
	alarm() deadline.Instant
	// demand describes the work that is waiting.
	demand() demand
	// patrol gives up what has expired or hung, and returns when to look again at the latest. With
	// Never, that is after the task has next been woken. It also runs during a call. elapsed is how long
	// the worker has been awake since the last patrol.
	patrol(elapsed time.Duration) deadline.Instant
	// progress says how far the task has come through the epochs, unless it has none left to finish.
	progress() (p stats.TaskProgress, unfinished bool)
	// stop closes the user's instance, if the task was cut short.
	stop()
}

// task is the part of a task that is the same in every role.
type task struct {
	w        *Worker
	c        *component
	id       wire.TaskID
	index    int
	role     role
	box      mailbox
	standing standing // guarded by the ready queue's lock

	mu       sync.Mutex // guards the rest, and the role
	executor *executor  // of the current turn
	now      deadline.Instant
	finished bool
	halted   bool
	spare    mail
	asides   asides
	outbound
	stats    stats.Component
	metrics  call.Metrics
	meter    deadline.Meter
	profiler profiler
	// follows picks among the sampled tuples that come here.
	follows trace.Sampler
	// turnBegan is 0 between turns.
	turnBegan atomic.Int64

	// awaited is set while a goroutine waits for the lock on the warden's behalf.
	awaited atomic.Bool

	timer *time.Timer
	armed deadline.Instant
	rang  atomic.Bool
}

func newTask(w *Worker, c *component, index int) *task {
	t := &task{w: w, c: c, id: c.task(index), index: index, armed: deadline.Never, metrics: call.NewMetrics()}
	t.heirs.random, t.sendBy = rand.Uint64(), deadline.Never
	t.follows.Free = freeHops
	t.connect()
	t.role = w.program.parts[c.id].newRole(t)
	return t
}

// info describes the task to user code.
func (t *task) info() bolt.Task {
	return bolt.Task{
		Topology: t.w.program.spec.Name, Component: t.c.Name, Index: t.index, Count: t.c.Parallelism, Class: t.w.classes.own,
		Log: t.w.log.With("component", t.c.Name, "task", t.index), Metrics: bolt.Metrics(t.metrics),
	}
}

func (t *task) readClock() { t.now = t.w.Now() }

// working reports whether the task still takes steps: it has neither finished nor halted, and its worker runs.
func (t *task) working() bool { return !t.finished && !t.halted && t.w.ctx.Err() == nil }

func (t *task) turn(e *executor) {
	t.box.beginTurn()
	t.mu.Lock()
	t.executor, e.locked = e, t
	t.collect()
	t.turnBegan.Store(int64(t.now))
	e.serving.Store(t)
	more, began, end := true, t.now, t.now.Add(turnTime)
	for steps := 0; more && steps < turnSteps && t.now < end; steps++ {
		t.runAsides() // those of the mail
		more = t.working() && t.role.step()
		t.runAsides()
		if t.full || t.now >= t.sendBy {
			t.flush()
			t.readClock()
		}
		if t.w.ranked && t.yields() {
			break
		}
	}
	more = more || t.asides.waiting.len() > 0
	t.flush()
	t.profiler.Turns += max(t.now.Sub(began), 0)
	t.setAlarm()
	t.noteTurn()
	t.w.ready.release(t)
	e.locked = nil
	t.mu.Unlock()
	t.endTurn(more)
}

func (t *task) setAlarm() {
	at := deadline.Never
	if t.working() {
		at = t.role.alarm()
	}
	if rang := t.rang.Swap(false); at == t.armed && !rang {
		return
	}
	t.armed = at
	switch {
	case at == deadline.Never:
		if t.timer != nil {
			t.timer.Stop()
		}
	case at <= t.now: // see overdue
		t.ring()
	case t.timer == nil:
		t.timer = time.AfterFunc(at.Sub(t.now), t.ring)
	default:
		t.timer.Reset(at.Sub(t.now))
	}
}

func (t *task) ring() {
	t.rang.Store(true)
	t.wake()
}

// retire ends a task that has done all its work.
func (t *task) retire() {
	t.flush()
	t.finished = true
	t.w.noteEnd(t.id, t.marked.Resumes)
	t.w.taskFinished()
}

// stop ends the task, finished or not.
func (t *task) stop() {
	t.mu.Lock()
	t.finished = true
	t.setAlarm()
	t.mu.Unlock()
	t.role.stop()
}
