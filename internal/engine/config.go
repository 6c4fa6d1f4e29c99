package engine

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/table"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/tracing"
)

// Config says what a [Worker] runs.
type Config struct {
	Program *Program
	// Placement holds the worker of each task, by its id, and Self is this worker.
	Placement []int
	Self      int
	// Classes holds the class of each worker's hardware, or is nil. Trial makes each shuffle a round-robin,
	// so that every task is measured.
	Classes []string
	Trial   bool
	// Slots is the number of executors.
	Slots   int
	Network wire.Network
	// Deliver passes an outbox's value to the submitter. Stamps says that a worker's death does not end
	// the run, so that the values must be stamped for an [outbox.Sieve].
	Deliver func(context.Context, outbox.Value) error
	Stamps  bool
	// Rejected hears of rejected calls, a few times a second for each task. It must not block.
	Rejected func(perfguard.RejectNotification)
	Log      *slog.Logger
	// Tracer may be nil. The errors that it is given pass through Excerpt, if that is set.
	Tracer  tracing.Tracer
	Excerpt func(string) string
	// Incarnation is 0 for a worker that starts with its topology. A replacement has a higher number
	// than any worker before it in its place.
	Incarnation uint64

	// Store keeps checkpoints. If it is nil, they commit with nothing in them.
	Store checkpoint.Store
	// Transient says that no later run goes on from Store.
	Transient bool
	// Moving, if set, tells whether a drain is a move or the run's end. It is for a Store that outlives the run.
	Moving func() bool
	// Fresh and Dropped say which state the user has chosen to start without: all, or that of some components.
	Fresh   bool
	Dropped []string
	// From is the checkpoint to start from. With Standby it is only tried, and [Worker.Restore] follows.
	From    checkpoint.Record
	Standby bool
	// Base, for a replacement, is the epoch that the other workers started from.
	Base uint64
	// Rewound says that all workers start again after a death. Their first epochs are then short.
	Rewound bool
	// Run names this run of the worker among all runs of any topology.
	Run string

	// Credit, if not 0, is how many tuples one task may have queued at another.
	Credit int
	// EncodeAll sends tuples through the network even within the worker.
	EncodeAll bool
	// HostClock, if not nil, replaces time.Now.
	HostClock func() time.Time
}

// succeeded is [task.Env.Succeeded].
func (cfg *Config) succeeded() bool {
	if cfg.Moving != nil {
		return cfg.Moving()
	}
	return cfg.Stamps || cfg.Transient
}

// assemble makes the parts of a worker.
func (cfg *Config) assemble() (*task.Env, *table.Set, error) {
	s := &cfg.Program.spec
	g, err := graph.New(s, cfg.Placement, cfg.Self)
	if err != nil {
		return nil, nil, err
	}
	life := sched.NewLife(task.WithDeliver(context.Background(), cfg.Deliver), cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)))
	clock := timing.NewClock(cfg.HostClock)
	budgets := timing.NewBudgets(life.Context(), g, clock, cfg.Network, timing.NewClasses(g, cfg.Classes))
	scheduler := sched.New(g, life, clock, budgets, max(cfg.Slots, 1))
	origin := &recovery.Origin{
		Policy: recovery.PolicyOf(s), Run: cfg.Run, Incarnation: cfg.Incarnation, Base: cfg.Base, Fresh: cfg.Fresh, Dropped: cfg.Dropped,
		Rewound: cfg.Rewound,
	}
	peers := recovery.NewPeers(g, origin, clock, cfg.Network, cfg.Store != nil)
	tables := table.NewSet(g, cfg.Program.parts, cfg.Network, scheduler, origin)
	return &task.Env{
		Graph: g, Life: life, Clock: clock, Budgets: budgets, Activity: timing.NewActivity(), Scheduler: scheduler,
		Exchange: exchange.New(exchange.Config{
			Graph: g, Wirings: cfg.Program.wirings, Network: cfg.Network, Life: life, Scheduler: scheduler, Clock: clock, Budgets: budgets,
			Recovery: peers, Tables: tables, Credit: cfg.Credit, EncodeAll: cfg.EncodeAll, EvenShuffles: cfg.Trial, Tracer: cfg.Tracer,
		}),
		Origin: origin, Saver: recovery.NewSaver(g, cfg.Store, cfg.Transient), Peers: peers, Tables: tables,
		Inputs:    task.NewInputs(life.Context(), s, scheduler),
		Succeeded: sync.OnceValue(cfg.succeeded), // so that all tasks get the same answer
		Stamped:   cfg.Stamps && cfg.Program.HasOutboxes(), Rejected: cfg.Rejected, Hung: new(atomic.Int64),
		Stories: new(story.Queue), Tracer: cfg.Tracer, Excerpt: cfg.Excerpt,
	}, tables, nil
}
