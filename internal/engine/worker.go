package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/table"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire"
)

// Worker is the tasks and executors of one topology on one supervisor. It is used in this order: Open;
// Start, once all the topology's workers are open; Close, once they are all done or one has failed.
type Worker struct {
	env    *task.Env
	tables *table.Set
	// tasks holds the worker's own tasks, and byComponent the same by their component's id.
	tasks       []*task.Task
	byComponent [][]*task.Task
	from        checkpoint.Record
	standby     bool
	inOpen      atomic.Bool
	traffic     traffic
	closing     sync.Once
}

// New makes a worker's tasks. It runs no user code.
func New(cfg Config) (*Worker, error) {
	env, tables, err := cfg.assemble()
	if err != nil {
		return nil, err
	}
	w := &Worker{env: env, tables: tables, from: cfg.From, standby: cfg.Standby}
	for _, c := range env.Graph.Components {
		var tasks []*task.Task
		for i := range c.Parallelism {
			if cfg.Placement[c.Task(i)] == cfg.Self {
				tasks = append(tasks, task.New(env, c, i))
			}
		}
		cfg.Program.parts[c.ID].Assign(tasks)
		tables.Guard(tasks)
		w.tasks, w.byComponent = append(w.tasks, tasks...), append(w.byComponent, tasks)
	}
	if w.standby {
		w.standBy(cfg.Program)
	}
	if err := w.Remap(env.Graph.Spec.Mappings()); err != nil {
		env.Life.Stop()
		return nil, err
	}
	return w, nil
}

// Open sets the worker's clock, loads its checkpoint, and opens all its tasks, side by side.
func (w *Worker) Open(ctx context.Context) error {
	defer w.failWith(ctx)()
	err := w.open()
	return cmp.Or(w.Err(), err) // any other error follows from the failure
}

// failWith has the worker fail if ctx ends before stop is called.
func (w *Worker) failWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { w.env.Life.Fail(context.Cause(ctx)) })
}

func (w *Worker) open() error {
	env, life := w.env, w.env.Life
	ctx := life.Context()
	if err := env.Peers.Greet(ctx); err != nil {
		return err
	}
	life.Go(env.Budgets.RunDeadlineBolt)
	if err := env.Budgets.Synchronise(ctx, w.measurements); err != nil {
		return err
	}
	if err := w.load(); err != nil {
		life.Fail(err)
		return err
	}
	w.begin()
	w.inOpen.Store(true)
	opened := make(chan struct{}, len(w.tasks))
	for _, t := range w.tasks {
		life.Go(func() {
			life.FailOnGoexit(t.Component.Name, func() {
				if err := guard.Call(func() error { return t.Role.Open(ctx) }); err != nil {
					life.Fail(fmt.Errorf("opening %s: %w", t.Component.Name, err))
				}
			})
			opened <- struct{}{}
		})
	}
	for range w.tasks {
		select {
		case <-opened:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	w.inOpen.Store(life.Stopped())
	if w.standby || env.Origin.Replacement() || life.Stopped() {
		return ctx.Err()
	}
	w.Listen()
	return w.AwaitListening(ctx)
}

// Start lets tuples flow.
func (w *Worker) Start() {
	env, life := w.env, w.env.Life
	life.Expect(len(w.tasks) + 1)
	if env.Saver.On {
		life.Expect(1)
		life.Go(w.save)
	}
	w.Listen()
	env.Peers.Rejoin()
	env.Scheduler.Start()
	life.Go(func() { env.Budgets.Renew(life.Context(), w.measurements, env.Activity) })
	life.Finish()
	if env.Tracer != nil { // a process that is told to stop has little time left
		life.Go(func() {
			select {
			case <-life.Done():
				w.flushSpans(life.Context())
			case <-life.Context().Done():
			}
		})
	}
}

func (w *Worker) flushSpans(ctx context.Context) {
	if w.env.Tracer != nil {
		w.env.Tracer.Flush(ctx)
	}
}

// Drain stops the spouts. What they have emitted is finished, even if they are paused.
func (w *Worker) Drain() { w.env.Inputs.Drain() }

// HandOver is Drain for a worker whose last checkpoint a later worker goes on from.
func (w *Worker) HandOver() { w.env.Inputs.HandOver() }

// RunUntil has the tasks begin no call from a time on, until they are given a later one. Any goroutine may call it.
func (w *Worker) RunUntil(end time.Time) { w.env.Scheduler.RunUntil(end) }

// Pause stops admitting roots, or starts again. A paused live source sheds what grows too old.
func (w *Worker) Pause(paused bool) { w.env.Inputs.Pause(paused) }

// PauseApplications pauses the named applications of a pool, and lets the others go on.
func (w *Worker) PauseApplications(names []string) { w.env.Inputs.PauseApplications(names) }

// Remap gives the spouts' priority mappings other values, by the spout's name, for the tuples that they
// emit from now on. Its calls must not overlap.
func (w *Worker) Remap(bySpout map[string][]spec.Mapping) error {
	for t, reader := range w.readers {
		if err := reader.Remap(bySpout[t.Component.Name]); err != nil {
			return fmt.Errorf("the priorities of %s: %w", t.Component.Name, err)
		}
	}
	return nil
}

// readers yields the spouts' tasks.
func (w *Worker) readers(yield func(*task.Task, task.Reader) bool) {
	for _, t := range w.tasks {
		if t.Can.Reader != nil && !yield(t, t.Can.Reader) {
			return
		}
	}
}

// Receive takes a message from another worker. Any goroutine may call it, and it does not keep msg.
// A message that makes no sense fails the worker, since what it carried is lost.
func (w *Worker) Receive(from int, msg []byte) error {
	err := w.receive(from, msg)
	if err != nil {
		err = fmt.Errorf("from worker %d: %w", from, err)
		w.env.Life.Fail(err)
	}
	return err
}

func (w *Worker) receive(from int, msg []byte) error {
	env := w.env
	if wire.KindOf(msg) != wire.KindControl {
		return env.Exchange.Receive(msg)
	}
	c, err := wire.ReadControl(msg)
	switch {
	case err != nil:
		return err
	case c.Rejoined:
		if env.Peers.Rejoined(from) {
			w.resetPeer(from)
		}
	case env.Exchange.ReceiveControl(c), env.Budgets.Receive(from, c), env.Peers.Receive(from, c), w.tables.Receive(from, c):
	default:
		return wire.ErrUnknownID
	}
	return nil
}

// Done is closed when all the worker's tasks have finished, or it has failed.
func (w *Worker) Done() <-chan struct{} { return w.env.Life.Done() }

// Context ends when the worker fails or is closed.
func (w *Worker) Context() context.Context { return w.env.Context() }

// Stories returns the records of the roots with ids that have missed, or have asked to be followed.
func (w *Worker) Stories() *story.Queue { return w.env.Stories }

// Err returns why the worker failed, or nil.
func (w *Worker) Err() error { return w.env.Life.Err() }

// Close stops the worker, at any stage, and closes the tasks that are still open.
func (w *Worker) Close() {
	w.closing.Do(func() {
		life := w.env.Life
		life.Stop()
		w.env.Scheduler.Close()
		for _, reader := range w.readers {
			reader.Unblock()
		}
		life.Wait()
		life.Await(func() {
			for _, t := range w.tasks {
				t.Shutdown()
			}
		})
		w.flushSpans(context.Background())
	})
}
