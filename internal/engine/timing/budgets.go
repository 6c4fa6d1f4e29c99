package timing

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/wire"
)

const (
	// BoltWorker is the worker that runs the deadline bolt. Its clock is the topology's.
	BoltWorker = 0
	// SyncRounds is how many round trips set the clock before any tuple flows.
	SyncRounds = 4
)

// Leases are renewed every RenewEvery, and more often at first, when least is known. An idle worker
// waits up to idleRenewal longer.
const (
	FirstRenewal = 5 * time.Millisecond
	RenewEvery   = 100 * time.Millisecond
	idleRenewal  = 2 * time.Second
)

// Budgets is a worker's side of the protocol with the deadline bolt. It holds the latest leases, and is
// safe for concurrent use.
type Budgets struct {
	graph   *graph.Graph
	clock   *Clock
	network wire.Network
	classes Classes
	bolt    *deadlineBolt // nil in all workers but BoltWorker

	leases   atomic.Pointer[leases]
	answered wake.Signal
	links    []link         // by edge
	paces    []atomic.Int64 // by component
	sent     atomic.Uint64
	limits   limits
}

// leases is one version of the deadline bolt's answer.
type leases struct {
	version     uint64
	byComponent []deadline.Lease
	// lengths is by component and worker.
	lengths [][]time.Duration
}

// Meters returns what a worker's tasks have measured since it was last called.
type Meters func() []deadline.Measurement

// NewBudgets returns budgets with no leases yet. The deadline bolt takes no messages once ctx has ended.
func NewBudgets(ctx context.Context, g *graph.Graph, clock *Clock, network wire.Network, classes Classes) *Budgets {
	n := len(g.Components)
	b := &Budgets{
		graph: g, clock: clock, network: network, classes: classes,
		answered: wake.NewSignal(), links: make([]link, len(g.Edges)), paces: make([]atomic.Int64, n),
	}
	b.leases.Store(&leases{byComponent: make([]deadline.Lease, g.Nodes), lengths: make([][]time.Duration, n)})
	if g.Self == BoltWorker {
		b.bolt = newDeadlineBolt(ctx, b)
	}
	return b
}

// Classes returns the hardware of the workers.
func (b *Budgets) Classes() *Classes { return &b.classes }

// Lease returns a component's latest lease, which must not be changed.
func (b *Budgets) Lease(component uint16) *deadline.Lease {
	return &b.leases.Load().byComponent[component]
}

// Lengths returns the length of a component's calls in each worker, or nil if all workers count as alike.
func (b *Budgets) Lengths(component uint16) []time.Duration {
	return b.leases.Load().lengths[component]
}

// PerTuple reports whether pairs ask for each tuple's budget.
func (b *Budgets) PerTuple() bool { return b.graph.Spec.Timing == deadline.PerTuple }

// RunDeadlineBolt runs the deadline bolt, if this is its worker, until its context ends.
func (b *Budgets) RunDeadlineBolt() {
	if b.bolt != nil {
		b.bolt.run()
	}
}

// Synchronise sets the clock and gets the first leases.
func (b *Budgets) Synchronise(ctx context.Context, meters Meters) error {
	for round := 0; round < SyncRounds || b.leases.Load().version == 0; round++ {
		if err := b.request(ctx, meters); err != nil {
			return err
		}
	}
	b.clock.set.Store(true)
	return nil
}

// Renew renews the leases until ctx ends. Until a request is answered, the last leases hold.
func (b *Budgets) Renew(ctx context.Context, meters Meters, activity *Activity) {
	for pause := FirstRenewal; ; pause = min(2*pause, RenewEvery) {
		if !wait.For(ctx, pause) || b.request(ctx, meters) != nil {
			return
		}
		if pause == RenewEvery {
			activity.await(ctx, idleRenewal)
		}
	}
}

// request sends the deadline bolt what the worker has measured, and waits for the answer.
func (b *Budgets) request(ctx context.Context, meters Meters) error {
	request := deadline.TTupleRequest{
		Version: b.leases.Load().version, Class: b.classes.reported, Measurements: meters(), Transits: b.takeTransits(),
		Limits: b.limits.take(),
	}
	request.Asked = b.clock.Local()
	b.send(BoltWorker, 1, &wire.Control{Request: &request})
	select {
	case <-b.answered:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b *Budgets) send(to, tuples int, c *wire.Control) {
	b.sent.Add(uint64(tuples))
	b.network.Send(to, true, c.Encode())
}

// Receive acts on a control message, and reports whether it was meant for this part of the worker.
func (b *Budgets) Receive(from int, c *wire.Control) bool {
	switch {
	case c.Lease != nil:
		b.accept(c.Lease)
	case b.bolt != nil && (c.Request != nil || c.TTuples != nil || c.Questions != nil):
		b.bolt.post(from, c)
	default:
		return false
	}
	return true
}

func (b *Budgets) accept(reply *deadline.ReverseTTuple) {
	if b.bolt == nil {
		b.clock.Correct(reply.Asked, reply.Now)
	}
	if n := len(b.graph.Components); len(reply.Leases) >= b.graph.Nodes {
		b.leases.Store(&leases{version: reply.Version, byComponent: reply.Leases, lengths: b.classes.lengths(n, reply.ByClass)})
	}
	b.answered.Raise()
}

// PeerDied stops waiting for an answer from a dead deadline bolt. Its replacement's versions start again.
func (b *Budgets) PeerDied(peer int) {
	if peer == BoltWorker {
		kept := *b.leases.Load()
		kept.version = 0
		b.leases.Store(&kept)
		b.answered.Raise()
	}
}

// Report adds the worker's timing figures to a snapshot.
func (b *Budgets) Report(s *stats.Snapshot) {
	s.Sent.Timing = b.sent.Load()
	if b.bolt != nil {
		b.bolt.report(s)
	}
}
