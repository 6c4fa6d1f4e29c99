// Package task is what all kinds of task have in common. A [Task] joins a place in the scheduler with a
// port on the exchange, and its [Role] says what it does with them. The roles are in packages source, gate and operator.
package task

import (
	"context"
	"sync/atomic"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/tracing"
)

// Env holds the parts of a worker that its tasks use.
type Env struct {
	Graph     *graph.Graph
	Life      *sched.Life
	Scheduler *sched.Scheduler
	Exchange  *exchange.Exchange
	Clock     *timing.Clock
	Budgets   *timing.Budgets
	Activity  *timing.Activity
	Origin    *recovery.Origin
	Saver     *recovery.Saver
	Peers     *recovery.Peers
	Inputs    *Inputs
	Tables    Tables

	// Stamped is set if the values that calls send to outboxes must be stamped for an [outbox.Sieve].
	Stamped bool
	// Succeeded reports whether a run that leaves its state is followed by other workers, and not by a user's next run.
	Succeeded func() bool
	// Rejected, if not nil, hears of rejected calls. It does not block.
	Rejected func(perfguard.RejectNotification)
	// Hung counts the calls that were given up, and have not returned.
	Hung *atomic.Int64
	// Stories takes the records of roots with ids.
	Stories *story.Queue
	// Tracer is nil unless tracing is on. The errors that it is given pass through Excerpt, if that is set.
	Tracer  tracing.Tracer
	Excerpt func(string) string
	// reads is set only in the copy that the task of a table's reader has.
	reads []call.Table
}

// Now reads the topology's clock. With Context and Reads, it makes an Env a [call.Host].
func (e *Env) Now() deadline.Instant { return e.Clock.Now() }

// Context ends when the worker stops.
func (e *Env) Context() context.Context { return e.Life.Context() }

// Part is the code of one component. It hides the component's types.
type Part interface {
	// Assign gives each of the component's tasks in one worker its role, by [Task.SetRole].
	Assign(tasks []*Task)
}

// StatefulPart is the part of a component that has keyed state.
type StatefulPart interface {
	// CheckState returns an error unless into is a map of the state's key and value types.
	CheckState(into any) error
}

// SpoutPart is the part of a spout.
type SpoutPart interface {
	// TakesTraffic reports whether the spout is known to take traffic only when it is told to.
	TakesTraffic() bool
}

// Role is what a kind of component does with a task. Its methods are called under the task's lock, unless they say otherwise.
type Role interface {
	sched.Work
	// Begin sets the first epoch. It may be called again, until the worker starts.
	Begin(start recovery.Start)
	// Open makes and opens the user's instance. It is called without the lock.
	Open(ctx context.Context) error
	// PeerReplaced makes up for what went with a dead worker, whose replacement has started.
	PeerReplaced(peer int)
	// Progress says how far the task has come through the epochs, unless it has none left to finish.
	Progress() (p stats.TaskProgress, unfinished bool)
	// Report adds the role's own figures to a snapshot.
	Report(s *stats.Snapshot)
	// Stop closes the user's instance, if the task was cut short. It is called without the lock.
	Stop()
}

// Capabilities holds what a role can do beyond [Role]. It has nil for the rest.
type Capabilities struct {
	exchange.Handlers
	Checkpointed Checkpointed
	Reader       Reader
	Listener     Listener
	Stateful     Stateful
}

// Checkpointed is a role that has pieces in checkpoints. Its methods are called without the task's lock.
type Checkpointed interface {
	// Restore replaces all that the task keeps by what a checkpoint holds for it, before the worker starts.
	Restore(ctx context.Context, c *recovery.Checkpoint) error
	// Committed follows each commit.
	Committed()
}

// Reader is a spout's role. Its methods are called without the task's lock.
type Reader interface {
	// Remap gives the priority mappings other values, for the tuples that are emitted from now on.
	Remap(values []spec.Mapping) error
	// Exhausted reports whether the spout has come to the end of its input.
	Exhausted() bool
	// Unblock has Emit return, and discard, from now on.
	Unblock()
}

// Listener says when a spout takes traffic. Its methods are called without the task's lock, and do not block.
type Listener interface {
	// StandBy, before Open, says that the version before may still run. If opensLate is set, a spout that cannot
	// resume is opened only when it is to listen.
	StandBy(opensLate bool)
	// Listen says whether the spout is to take traffic.
	Listen(wanted bool)
	// Tried is closed once the spout listens, or waits for its address, or has no need to.
	Tried() <-chan struct{}
}

// Stateful is a role that has keyed state. Its methods are called without the task's lock.
type Stateful interface {
	// CopyState adds the state to into, which must be a map of its key and value types. The task must be at rest.
	CopyState(into any) error
	// Find looks a key up between two calls, once the worker has started. A task finds nothing of another's key.
	Find(ctx context.Context, q keyed.Query) (keyed.Found, error)
}

// Task is one instance of a component. Its lock guards its figures, its port and its role.
type Task struct {
	sched.Task
	Env  *Env
	Port exchange.Port
	Role Role
	Can  Capabilities

	Stats    stats.Component
	Meter    deadline.Meter
	Profiler Profiler
	metrics  call.Metrics

	exclusive atomic.Bool
}

// New makes a task that has no role yet.
func New(env *Env, c *graph.Component, index int) *Task {
	t := &Task{Env: env.of(c), metrics: call.NewMetrics()}
	env.Scheduler.Add(&t.Task, c, index)
	env.Exchange.Connect(&t.Port, &t.Task, &t.Stats)
	return t
}

// SetRole gives the task its role.
func (t *Task) SetRole(role Role, can Capabilities) {
	can.MissedAggregate = func(cause wire.Cause) {
		if t.HaltsFor(cause) {
			t.HaltForMiss(func() string { return "an aggregate" }, cause)
		}
	}
	t.Role, t.Can = role, can
	t.Assign(role, &t.Port)
	t.Port.Handle(can.Handlers)
}

// Lease returns the component's latest lease.
func (t *Task) Lease() *deadline.Lease { return t.Env.Budgets.Lease(t.Component.ID) }

// Rootless returns the header of an aggregate that covers the epochs from the given one on.
func (t *Task) Rootless(from uint64) wire.Header {
	return wire.Header{
		Ticket: wire.Ticket{Seq: from, Token: wire.FullToken},
		Terms:  wire.Terms{Deadline: deadline.Never, Level: 1, Owner: wire.NoOwner, Source: t.Component.ID},
	}
}

// Retire ends a bolt's or gate's task that has done all its work.
func (t *Task) Retire() {
	t.Port.Flush()
	t.Finish()
	t.Env.Peers.TaskEnded(t.ID, t.Port.Resumes())
	t.Env.Life.Finish()
}

// Shutdown ends the task, finished or not. It is called without the lock.
func (t *Task) Shutdown() {
	t.Lock()
	t.Finish()
	t.Unlock()
	t.Role.Stop()
}
