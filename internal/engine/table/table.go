// Package table keeps a stream as a map that every task can read.
//
// A table is a stateful bolt with one task, so its rows are checkpointed once, like any keyed state. It emits each
// confirmed [Change] to all tasks of its readers, along edges that also carry its markers, and with those its level.
// The readers in one worker share a copy of the rows, which starts from the checkpoint.
//
// A worker that replaces a dead one is sent the rows instead, since the checkpoint lacks the latest. Its readers do
// nothing until they have come. They need no epoch to end for that, so the wait cannot last.
package table

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/wire"
)

// Set is what one worker has and knows of the topology's tables. It is safe for concurrent use.
type Set struct {
	graph       *graph.Graph
	network     wire.Network
	scheduler   *sched.Scheduler
	replacement bool
	byID        map[uint16]*table // never changes
}

// table is one table of a [Set].
type table struct {
	*graph.Component
	// rows is nil unless a task in this worker reads them. They are stale until a replacement has been sent them.
	rows  replica
	stale atomic.Bool
	// restored is set if the worker's checkpoint holds the table as loaded.
	restored atomic.Bool
	// loaded is closed once no worker is lacking: once all copies have caught up with the table's spouts.
	loaded  chan struct{}
	mu      sync.Mutex
	lacking []int
}

// NewSet returns empty copies of the tables that a worker's tasks read. parts holds the code of each component.
func NewSet(g *graph.Graph, parts []task.Part, network wire.Network, scheduler *sched.Scheduler, origin *recovery.Origin) *Set {
	s := &Set{graph: g, network: network, scheduler: scheduler, replacement: origin.Replacement(), byID: map[uint16]*table{}}
	for _, c := range g.Components {
		if c.Calls.Table == nil {
			continue
		}
		t := &table{Component: c, loaded: make(chan struct{}), lacking: g.Replicas(c)}
		if hasReplica(g, c, g.Self) {
			t.rows = parts[c.ID].(interface{ newReplica() replica }).newReplica()
			t.stale.Store(s.replacement)
		}
		s.byID[c.ID] = t
	}
	return s
}

func hasReplica(g *graph.Graph, table *graph.Component, worker int) bool {
	return slices.Contains(g.Replicas(table), worker)
}

// Restore takes up the tables of a checkpoint, before the worker starts.
func (s *Set) Restore(ctx context.Context, store checkpoint.Store, c *recovery.Checkpoint, now time.Time) error {
	for _, t := range s.byID {
		pieces := c.Pieces[t.Name]
		t.restored.Store(len(pieces) > 0 && !slices.ContainsFunc(t.Spouts, func(spout *graph.Component) bool { return !c.CaughtUp(spout.Name) }))
		if t.rows == nil || s.replacement {
			continue
		}
		all := new(checkpoint.Piece)
		for i := range pieces { // of which an earlier version's stateful bolt may have left several
			all.Layers, all.Expiry = append(all.Layers, pieces[i].Layers...), pieces[i].Expiry
		}
		from := &keyed.Source{Store: store, Piece: all, Epoch: c.Epoch, Now: now, Expendable: c.DroppedFields(t.Name), Tentative: c.Tentative}
		if err := guard.Call(func() error { return t.rows.load(ctx, from) }); err != nil {
			return recovery.RestoreError(t.Name, err)
		}
	}
	return nil
}

// ReadBy is part of [task.Tables].
func (s *Set) ReadBy(bolt *graph.Component) (tables []call.Table) {
	for _, t := range bolt.Tables {
		tables = append(tables, call.Table{Name: strings.TrimPrefix(t.Name, spec.Qualify(t.Application, "")), Rows: s.byID[t.ID].rows})
	}
	return tables
}

// Apply is part of [exchange.Tables].
func (s *Set) Apply(of *graph.Component, changes column.Column) {
	t := s.byID[of.ID]
	if t.rows.apply(changes, s.graph.Self) && t.stale.Swap(false) {
		s.scheduler.WakeAll()
	}
}

// Guard keeps tasks that have their roles from reading stale rows.
func (s *Set) Guard(tasks []*task.Task) {
	for _, t := range tasks {
		if s.replacement && len(t.Component.Tables) > 0 {
			t.SetRole(&guarded{Role: t.Role, set: s, reads: t.Component.Tables}, t.Can)
		}
	}
}

// guarded is a role that rests while a table that it reads is stale.
type guarded struct {
	task.Role
	set   *Set
	reads []*graph.Component
}

func (g *guarded) rests() bool {
	return slices.ContainsFunc(g.reads, func(table *graph.Component) bool { return g.set.byID[table.ID].stale.Load() })
}

func (g *guarded) Step() bool { return !g.rests() && g.Role.Step() }

func (g *guarded) Alarm() deadline.Instant {
	if g.rests() {
		return deadline.Never
	}
	return g.Role.Alarm()
}
