// Package exchange moves tuples, acks and epoch markers between tasks: in memory within a worker, and
// as messages between workers.
//
// Each task has a [Port]. What it emits goes through an [Output], whose routers put it into a batch for
// each channel; batches leave when the port is flushed. They arrive in the receiver's mailbox, and
// wait in its [Inbox]. Credit bounds what is queued on each channel. All bounds here are weights, as package weight
// has them: so many tuples, or so many KiB.
//
// Where some tuples go ahead of others, each channel has two lanes. A batch holds tuples of one rank,
// and takes the express lane unless that is 0. It may overtake markers there, and keeps its own epoch.
// No marker may overtake it, so markers are sent on both lanes.
package exchange

import (
	"cmp"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/tracing"
)

// defaultCredit is the weight of the tuples that one task may have queued at another.
const defaultCredit = 4 * wire.MaxBatch

// Recovery is what must be done, as tuples and markers travel, for a worker to be replaceable.
type Recovery interface {
	// SendFrontiers comes before tuples are sent to a peer on a lane.
	SendFrontiers(peer int, express bool)
	// TaskEnded follows the last marker of a task in another worker.
	TaskEnded(id wire.TaskID, resumes bool)
}

// Config holds what an [Exchange] works with.
type Config struct {
	Graph *graph.Graph
	// Wirings holds the code of each edge.
	Wirings   []Wiring
	Network   wire.Network
	Life      *sched.Life
	Scheduler *sched.Scheduler
	Clock     *timing.Clock
	Budgets   *timing.Budgets
	Recovery  Recovery
	Tables    Tables
	// Tracer is nil unless tracing is on.
	Tracer tracing.Tracer

	// Credit, if not 0, is the weight of the tuples that one task may have queued at another.
	Credit int
	// EncodeAll sends tuples through the network even within the worker.
	EncodeAll bool
	// EvenShuffles makes each shuffle a round-robin.
	EvenShuffles bool
}

// Exchange connects the ports of one worker with each other, and with the network. It is safe for concurrent use.
type Exchange struct {
	cfg     Config
	graph   *graph.Graph
	credit  int64
	edges   []edge
	ports   []*Port   // by task; nil for those elsewhere
	local   [][]*Port // by component
	reaches []reach   // by component

	acks                        sync.Pool
	sentTuples, sentPerformance atomic.Uint64
	transits                    struct {
		sync.Mutex
		stats.Sketch
	}
}

// edge is a graph.Edge with its code.
type edge struct {
	*graph.Edge
	wiring Wiring
	// batches is shared by all edges of one type, so that the batch that is taken is likely still in the cache.
	batches *sync.Pool
}

// New returns an exchange with no ports.
func New(cfg Config) *Exchange {
	g := cfg.Graph
	x := &Exchange{
		cfg: cfg, graph: g, credit: int64(cmp.Or(cfg.Credit, defaultCredit)),
		ports: make([]*Port, len(g.ByTask)), local: make([][]*Port, len(g.Components)),
	}
	for _, c := range g.Components {
		x.reaches = append(x.reaches, reachOf(g, c))
	}
	pools := map[reflect.Type]*sync.Pool{}
	for i, e := range g.Edges {
		kind := reflect.TypeOf(cfg.Wirings[i].values)
		if pools[kind] == nil {
			pools[kind] = new(sync.Pool)
		}
		x.edges = append(x.edges, edge{Edge: e, wiring: cfg.Wirings[i], batches: pools[kind]})
	}
	return x
}

// direct returns the port of a task that things can be handed to in memory, or nil.
func (x *Exchange) direct(id wire.TaskID) *Port {
	if x.cfg.EncodeAll {
		return nil
	}
	return x.ports[id]
}

// here returns the port of a task, or nil if there is no such task in this worker.
func (x *Exchange) here(id wire.TaskID) *Port {
	if !x.graph.HasTask(id) {
		return nil
	}
	return x.ports[id]
}

// edgeOf returns the edge of a channel, or nil if there is no such channel.
func (x *Exchange) edgeOf(c wire.Channel) *edge {
	if x.graph.EdgeOf(c) == nil {
		return nil
	}
	return &x.edges[c.Edge]
}

// sendUrgent sends a message to the worker of a task, on the stream that tuples do not hold up.
func (x *Exchange) sendUrgent(to wire.TaskID, msg []byte) {
	x.cfg.Network.Send(x.graph.Placement[to], true, msg)
}

// sendReceipt sends credit or acks as sendUrgent does. Unless they are awaited, they may wait a moment for more.
func (x *Exchange) sendReceipt(to wire.TaskID, msg []byte, awaited bool) {
	if awaited {
		x.sendUrgent(to, msg)
	} else {
		x.cfg.Network.SendReceipt(x.graph.Placement[to], msg)
	}
}

// Tell sends a Settled or a Pause to a task.
func (x *Exchange) Tell(to wire.TaskID, c *wire.Control) {
	if x.direct(to) != nil {
		x.ReceiveControl(c)
		return
	}
	x.sentPerformance.Add(1)
	x.sendUrgent(to, c.Encode())
}

// CountRejection counts a notification to the supervisor among the performance tuples that were sent.
func (x *Exchange) CountRejection() { x.sentPerformance.Add(1) }

// Report adds the worker's traffic to a snapshot.
func (x *Exchange) Report(s *stats.Snapshot) {
	s.Sent.Extended, s.Sent.Performance = x.sentTuples.Load(), x.sentPerformance.Load()
	x.transits.Lock()
	defer x.transits.Unlock()
	s.Hops.Network = x.transits.Histogram()
}
