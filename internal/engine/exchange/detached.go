package exchange

import (
	"fmt"
	"slices"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// MaxDetached is the weight of one task's tuples that may be unread at a task of a detached bolt. Beyond that the
// tuples of live spouts are dropped. A waiting spout has been slowed long before.
const MaxDetached = 1 << 17

// byWeight ends a text that gives a limit in tuples.
const byWeight = "a large tuple counts once for each KiB"

// detachment is one task's end of an edge to a detached bolt. What it sends has no root and no deadline, and
// covers its own epoch. So no root waits for it, and what becomes of it shows only downstream of that bolt.
type detachment struct {
	// terms and tickets are for the children of the port's current split.
	terms   wire.Terms
	tickets []wire.Ticket
	dropped uint64
	// damage is what the dropped tuples do to their epochs, on this edge alone.
	damage map[uint64]perfguard.Damage
}

// detachment returns the task's end of an edge, or nil unless the edge leads to a detached bolt.
func (p *Port) detachment(e *edge) *detachment {
	if !e.Receiver.Calls.Detached || e.Replicates() {
		return nil
	}
	if p.detachments == nil {
		p.detachments = map[uint32]*detachment{}
	}
	d := &detachment{damage: map[uint64]perfguard.Damage{}}
	p.detachments[e.ID] = d
	return d
}

// detach sets the terms of n children of a split, and returns their tickets. Children that have no root
// anyway keep the tickets that they have been assigned, which begin at first.
func (d *detachment) detach(split *lineage.Split, first, n int) []wire.Ticket {
	from := &split.Terms
	d.terms = wire.Terms{Deadline: deadline.Never, Level: from.Level, Owner: wire.NoOwner, Source: from.Source, Recalls: from.Recalls}
	if from.Owner == wire.NoOwner {
		return split.Children(first)[:n]
	}
	d.tickets = slices.Grow(d.tickets[:0], n)[:n]
	for i := range d.tickets {
		d.tickets[i] = wire.Ticket{Seq: split.Epoch, Token: wire.FullToken}
	}
	return d.tickets
}

func (d *detachment) drop(epoch uint64, tickets []wire.Ticket) {
	d.dropped += uint64(len(tickets))
	for _, t := range tickets {
		d.damage[epoch] = d.damage[epoch].Beside(perfguard.Damage{From: t.Seq, Loss: 1})
	}
}

// mark adds to the marker of an epoch what has been dropped from it. A nil detachment has dropped nothing.
func (d *detachment) mark(m *wire.Marker) {
	if d == nil {
		return
	}
	m.Damage = m.Damage.Then(d.damage[m.Epoch])
	delete(d.damage, m.Epoch-1) // the latest marker may be repeated
}

// report counts the dropped tuples against the bolt that they were for.
func (d *detachment) report(receiver *stats.Component) {
	if d.dropped > 0 {
		receiver.Spoiled += d.dropped
		receiver.NoteError(fmt.Sprintf("tuples were dropped, because it was %d behind a live spout; %s", MaxDetached, byWeight))
	}
}
