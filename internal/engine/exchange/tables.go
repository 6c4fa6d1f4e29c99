package exchange

import (
	"slices"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/wire"
)

// Tables is the worker's copies of the tables that its tasks read. Its methods are called under a reader's lock.
type Tables interface {
	// Apply takes a column of a table's changes, and does not keep it. Each reader passes on all changes, in order.
	Apply(table *graph.Component, changes column.Column)
	// CaughtUp follows the changes of each epoch by whose end the table had caught up with its spouts.
	CaughtUp(table *graph.Component)
}

// accept hands a message to the task. A table's changes wait in no queue, but go straight to the worker's copy. All
// other tuples of a reader count as computed from keyed state, so that they get the level of the table's spouts.
func (p *Port) accept(m Message) {
	e := m.Head()
	switch marker, isMarker := m.(*marker); {
	case len(p.task.Component.Tables) == 0:
	case !e.edge.Replicates():
		for r := range e.Headers.Runs() {
			terms, _ := e.Headers.NthRun(r)
			terms.Recalls = true
		}
	case !isMarker:
		if !p.DeferDecoding(e) {
			m.(*Batch).apply(p)
		}
		return
	default:
		// The copy of a marker on the express lane may have overtaken the changes, which never take that lane.
		if e.edge.CarriesRows() && !marker.summary.Behind && marker.lane == e.edge.Lane(e.From, false) {
			p.task.Defer(caughtUp{p.x.cfg.Tables, e.edge.Sender}) // behind the changes that wait to be decoded
		}
		m = marker.timeless()
	}
	p.handlers.Receiver.Accept(m)
}

// apply gives the worker's copy a table's changes, and finishes them. None expires, since the table has it already.
func (b *Batch) apply(p *Port) {
	for i, ticket := range slices.Backward(b.Headers.Tickets) {
		if ticket.Token == 0 { // it did not decode
			b.Values.Delete(i)
		}
	}
	for _, h := range b.Headers.From(0) {
		if h.Token != 0 && h.Owner != wire.NoOwner { // the table's marker has what an aggregate lacks
			p.Finish(&h.Terms, b.Epoch, h.Ticket)
		}
	}
	p.x.cfg.Tables.Apply(b.edge.Sender, b.Values)
	p.creditUpTo(&b.Envelope, b.Len())
	b.recycle()
}

// timeless returns a table's marker as it counts for a reader, whose event time is that of its tuples alone.
func (m *marker) timeless() *marker {
	own := *m
	own.summary.Watermark, own.summary.Horizon, own.summary.Behind = wire.Watermark{}, wire.Horizon{}, false
	return &own
}

// caughtUp is the deferred call of [Tables.CaughtUp].
type caughtUp struct {
	tables Tables
	table  *graph.Component
}

func (caughtUp) Run()        {}
func (c caughtUp) Conclude() { c.tables.CaughtUp(c.table) }
