// Package sched gives a worker's tasks their turns on its executors, and watches over those that are
// stuck in a call. It knows a task only as something that can take a turn: see [Work] and [Mail].
//
// Tasks are passive. Waking one puts it on the ready queue, and an executor then gives it a turn. A
// task's state is guarded by its lock, which is let go while user code runs. That lets the watchdog
// expire the queue behind a slow call, send what earlier calls emitted, and take the task away from a
// call that never returns.
package sched

import (
	"math"
	"time"

	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/timing"
)

// Scheduler runs the tasks of one worker.
type Scheduler struct {
	graph *graph.Graph
	life  *Life
	clock *timing.Clock
	slots int

	tasks    []*Task
	ready    readyQueue
	watchdog watchdog
	turns    turnLog
}

// New returns a scheduler with no tasks, which will run so many executors.
func New(g *graph.Graph, life *Life, clock *timing.Clock, budgets *timing.Budgets, slots int) *Scheduler {
	s := &Scheduler{graph: g, life: life, clock: clock, slots: slots}
	s.ready = readyQueue{clock: clock, budgets: budgets, arbitrated: g.Ranked || g.Pooled(), arbiter: NewArbiter(g.Spec, slots)}
	s.ready.until.Store(math.MaxInt64)
	s.ready.filled.L = &s.ready.mu
	s.watchdog = watchdog{life: life, clock: clock, early: wake.NewSignal()}
	s.turns.executors = map[*Executor]struct{}{}
	return s
}

// Start gives each task a turn, and from then on whenever it is woken.
func (s *Scheduler) Start() {
	s.WakeAll()
	for range s.slots {
		s.startExecutor()
	}
	s.life.Go(s.watchdog.run)
}

// WakeAll wakes every task.
func (s *Scheduler) WakeAll() {
	for _, t := range s.tasks {
		t.Wake()
	}
}

// RunUntil has the executors begin no step from a time on, until they are given a later one. They go by the clock, so
// that holds even for a process that was frozen and has just woken.
func (s *Scheduler) RunUntil(end time.Time) { s.ready.runUntil(end) }

// Close has the executors end after their current turns.
func (s *Scheduler) Close() { s.ready.close() }

// Arbitrated reports whether turns go by the tasks' demand, as in a pool or with priorities. If not, they go in order.
func (s *Scheduler) Arbitrated() bool { return s.ready.arbitrated }

// AtRest reports whether every executor waits for a task.
func (s *Scheduler) AtRest() bool { return int(s.ready.idle.Load()) >= s.slots }
