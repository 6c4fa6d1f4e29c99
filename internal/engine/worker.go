package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

const (
	// defaultCredit is how many tuples one task may have queued at another.
	defaultCredit = 4 * maxBatch
	// closeWait is how long Close waits for calls that are still running.
	closeWait = 2 * time.Second
)

// Config says what a [Worker] runs.
type Config struct {
	Program *Program
	// Placement is the worker of each task, by its id.
	Placement []int
	Self      int
	// Classes holds that of each worker's hardware, or is nil. Trial makes each shuffle a round-robin,
	// so that every task is measured.
	Classes []string
	Trial   bool
	// Slots is the number of executors.
	Slots   int
	Network Network
	// Deliver passes an outbox's value to the submitter. Stamps says that a worker's death does not end
	// the run, so that the values must be stamped for an [outbox.Sieve].
	Deliver func(context.Context, outbox.Value) error
	Stamps  bool
	// Rejected hears of rejected calls, a few times a second for each task. It must not block.
	Rejected func(perfguard.RejectNotification)
	Log      *slog.Logger

	// Incarnation is 0 for a worker that starts with its topology. One that takes a dead worker's
	// place, while the others run on, has a higher one than any before it in that place.
	Incarnation uint64

	// Store keeps checkpoints. If it is nil, they commit with nothing in them.
	Store checkpoint.Store
	// Transient says that no later run goes on from Store.
	Transient bool
	// Fresh and Dropped say which state the user has chosen to start without: all, or that of some components.
	Fresh   bool
	Dropped []string
	// From is the checkpoint to start from. With Standby it is only tried, and [Worker.Restore] follows.
	From    checkpoint.Record
	Standby bool
	// Base, for a worker that takes a dead one's place, is the epoch that the others started from.
	Base uint64
	// Run names this run of the worker among all runs of any topology.
	Run string

	// Credit, if not 0, is how many tuples one task may have queued at another.
	Credit int
	// EncodeAll sends tuples through the network even within the worker.
	EncodeAll bool
	// HostClock, if not nil, replaces time.Now.
	HostClock func() time.Time
}

// Worker is a topology's share of one supervisor. It is used in this order: Open; Start, once all
// the topology's workers are open; Close, once they are all done or one has failed.
type Worker struct {
	graph
	program   *Program
	placement []int
	classes   classes
	self      int
	slots     int
	credit    int64
	encodeAll bool
	perTuple  bool
	rewinds   bool
	run       string
	network   Network
	deliver   deliverFunc
	stamps    bool
	rejected  func(perfguard.RejectNotification)
	log       *slog.Logger

	tasks []*task // by id; nil for those elsewhere
	local []*task
	hosts [][]int // by gate: the workers that run its branches

	clock        clock
	leases       atomic.Pointer[leases]
	leased       chan struct{}
	deadlineBolt *deadlineBolt // in the timekeeper only
	ready        readyQueue
	pool         pool
	warden       warden
	activity     activity
	turns        turns
	acks         sync.Pool
	sent         struct{ extended, timing, performance atomic.Uint64 }
	transits     transits
	hung         atomic.Int64
	pausing      atomic.Bool
	handsOver    atomic.Bool
	succession   succession

	// Epochs are counted on from base. restored is the epoch of the checkpoint that was loaded.
	base, restored uint64
	load           func() error
	fresh          bool
	dropped        []string
	saver          saver
	frontiers      frontiers

	// ctx ends when the worker fails or is closed, and reading when its spouts should stop.
	ctx, reading context.Context
	cancel       context.CancelFunc
	drain        context.CancelFunc
	goroutines   sync.WaitGroup
	unfinished   atomic.Int64
	ending       sync.Once
	done         chan struct{}
	err          atomic.Pointer[error]
	closing      sync.Once
}

// New makes a worker's tasks. It runs no user code.
func New(cfg Config) (*Worker, error) {
	s := &cfg.Program.spec
	w := &Worker{
		graph: newGraph(cfg.Program), program: cfg.Program, placement: cfg.Placement, self: cfg.Self,
		slots: max(cfg.Slots, 1), credit: int64(cmp.Or(cfg.Credit, defaultCredit)),
		encodeAll: cfg.EncodeAll, perTuple: s.Timing == deadline.PerTuple, rewinds: s.Recovery == spec.Rewind,
		run: cfg.Run, base: cfg.Base, fresh: cfg.Fresh, dropped: cfg.Dropped,
		network: cfg.Network, rejected: cfg.Rejected, log: cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
		deliver: cfg.Deliver, stamps: cfg.Stamps && cfg.Program.HasOutboxes(),
		leased: make(chan struct{}, 1), done: make(chan struct{}),
	}
	outside := func(worker int) bool { return worker < 0 || worker >= s.Workers }
	if len(w.placement) != len(w.owners) || outside(w.self) || slices.ContainsFunc(w.placement, outside) {
		return nil, fmt.Errorf("the placement does not fit the %d tasks and %d workers of %s", len(w.owners), s.Workers, s.Name)
	}
	w.ctx, w.cancel = context.WithCancel(withDeliver(context.Background(), cfg.Deliver))
	w.reading, w.drain = context.WithCancel(w.ctx)
	w.clock.host = cfg.HostClock
	w.clock.origin = w.clock.hostTime()
	w.classes = newClasses(&cfg)
	w.leases.Store(&leases{byNode: make([]deadline.Lease, len(w.components)), lengths: make([][]time.Duration, len(w.components))})
	w.turns.executors = map[*executor]struct{}{}
	w.pool.init(w)
	w.ready.init(w)
	w.succession = succession{incarnation: cfg.Incarnation, ended: map[wire.TaskID]wire.End{}, joining: map[int]bool{}, changed: make(chan struct{}, 1)}
	w.warden.early, w.activity.resumed = make(chan struct{}, 1), make(chan struct{}, 1)
	if w.self == timekeeper {
		w.deadlineBolt = newDeadlineBolt(w)
	}
	w.makeTasks()
	w.saver.init(w, cfg.Store, cfg.Transient)
	w.frontiers.init(!w.rewinds && cfg.Store != nil && s.Workers > 1, s.Workers)
	if w.load = func() error { return w.restore(cfg.From) }; cfg.Standby {
		w.load = func() error { return w.rehearse(cfg.From) }
	}
	if err := w.Remap(s.Mappings()); err != nil {
		w.cancel()
		return nil, err
	}
	return w, nil
}

func (w *Worker) makeTasks() {
	w.tasks, w.hosts = make([]*task, len(w.owners)), make([][]int, len(w.components))
	for _, c := range w.components {
		reached := map[int]bool{}
		for i := range c.Parallelism {
			id := c.task(i)
			if !reached[w.placement[id]] {
				reached[w.placement[id]], c.envoys = true, append(c.envoys, id)
			}
			if w.placement[id] == w.self {
				w.tasks[id] = newTask(w, c, i)
				c.local = append(c.local, w.tasks[id])
			}
		}
		w.local = append(w.local, c.local...)
		for _, inside := range c.members {
			w.hosts[c.id] = append(w.hosts[c.id], w.placement[inside.first:][:inside.Parallelism]...)
		}
		slices.Sort(w.hosts[c.id])
		w.hosts[c.id] = slices.Compact(w.hosts[c.id])
	}
}

// Open sets the worker's clock, loads its checkpoint, and opens all its tasks, side by side.
func (w *Worker) Open(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { w.fail(context.Cause(ctx)) })()
	if err := w.greet(); err != nil {
		return cmp.Or(w.Err(), err)
	}
	if w.deadlineBolt != nil {
		w.goroutines.Go(w.deadlineBolt.run)
	}
	if err := w.synchronise(w.ctx); err != nil {
		return cmp.Or(w.Err(), err)
	}
	if err := w.load(); err != nil {
		w.fail(err)
		return cmp.Or(w.Err(), err)
	}
	w.begin()
	opened := make(chan struct{}, len(w.local))
	for _, t := range w.local {
		w.goroutines.Go(func() {
			t.watchExit(func() {
				if err := guard.Call(func() error { return t.role.open(w.ctx) }); err != nil {
					w.fail(fmt.Errorf("opening %s: %w", t.c.Name, err))
				}
			})
			opened <- struct{}{}
		})
	}
	for range w.local {
		select {
		case <-opened:
		case <-w.ctx.Done():
			return cmp.Or(w.Err(), w.ctx.Err())
		}
	}
	return w.Err()
}

// Start lets tuples flow.
func (w *Worker) Start() {
	w.unfinished.Store(int64(len(w.local)) + 1)
	if w.saver.on {
		w.unfinished.Add(1)
		w.goroutines.Go(w.saver.run)
	}
	w.rejoin()
	w.wakeAll()
	for range w.slots {
		w.startExecutor()
	}
	w.goroutines.Go(w.runWarden)
	w.goroutines.Go(w.renewLeases)
	w.taskFinished()
}

func (w *Worker) wakeAll() {
	for _, t := range w.local {
		t.wake()
	}
}

// Drain stops the spouts. What they have emitted is finished, even if they are paused.
func (w *Worker) Drain() {
	w.drain()
	w.wakeAll()
}

// HandOver is Drain for a worker whose last checkpoint a later one goes on from.
func (w *Worker) HandOver() {
	w.handsOver.Store(true)
	w.Drain()
}

// Pause stops admitting roots, or starts again. A paused live source sheds what grows too old.
func (w *Worker) Pause(paused bool) {
	if w.pausing.Swap(paused) != paused {
		w.wakeAll()
	}
}

// Done is closed when all the worker's tasks have finished, or it has failed.
func (w *Worker) Done() <-chan struct{} { return w.done }

// Err returns why the worker failed, or nil.
func (w *Worker) Err() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Context ends when the worker fails or is closed.
func (w *Worker) Context() context.Context { return w.ctx }

func (w *Worker) taskFinished() {
	if w.unfinished.Add(-1) == 0 {
		w.ending.Do(func() { close(w.done) })
	}
}

// fail stops the worker. Only the first cause is kept.
func (w *Worker) fail(err error) {
	if w.ctx.Err() == nil && w.err.CompareAndSwap(nil, &err) {
		w.cancel()
		w.ending.Do(func() { close(w.done) })
	}
}

// enlist has Close wait for a goroutine, until leave is called.
func (w *Worker) enlist() (leave func()) {
	w.goroutines.Add(1)
	return sync.OnceFunc(w.goroutines.Done)
}

// Close stops the worker, at any stage, and closes the tasks that are still open.
func (w *Worker) Close() {
	w.closing.Do(func() {
		w.cancel()
		w.ready.close()
		for _, t := range w.local {
			if r, ok := t.role.(interface{ unblock() }); ok {
				r.unblock()
			}
		}
		w.await(w.goroutines.Wait)
		w.await(func() {
			for _, t := range w.local {
				t.stop()
			}
		})
	})
}

// await runs f, which may be held up by user code, for at most closeWait.
func (w *Worker) await(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-time.After(closeWait):
		w.log.Warn("the worker stops without waiting for a call that has not returned")
	}
}

// closeQuietly closes a task that was cut short, when another error is already on its way.
func (w *Worker) closeQuietly(t *task, c io.Closer) {
	if err := guard.Call(c.Close); err != nil && !errors.Is(err, context.Canceled) {
		w.log.Warn("closing failed", "component", t.c.Name, "task", t.index, "error", err)
	}
}
