package exchange

import "github.com/gale-stream/gale/internal/wire"

// maxKept is the extra weight of the tuples that a task may have in hand before it takes no more input.
const maxKept = 1 << 16

// hoard is a task's account of the large tuples that have left its queue, and that it still has. Credit no longer
// bounds those.
//
// What leaves again by itself, as a call in flight does, is bounded by taking no more input. What waits for the end
// of an epoch cannot be, since the rest of that epoch must come in. The spouts are told of its weight instead, and
// keep fewer roots in flight.
type hoard struct {
	kept int
	// byEpoch is set if tuples may wait at the task for an epoch.
	byEpoch bool
}

// Keep records that the task has tuples of so much extra weight in hand, until LetGo.
func (p *Port) Keep(extra int) { p.hoard.kept += extra }

// LetGo undoes Keep.
func (p *Port) LetGo(extra int) { p.hoard.kept -= extra }

// Laden reports whether the task has so much in hand that it must take no more input.
func (p *Port) Laden() bool { return p.hoard.kept >= maxKept }

// Burden tells an owner that tuples of its roots, with so much extra weight, have come to wait without credit.
func (p *Port) Burden(owner wire.TaskID, extra int) {
	if owner != wire.NoOwner {
		p.acksFor(owner).Extra += uint32(extra)
	}
}

// took follows the last tuple of a batch that has extra weight.
func (p *Port) took(e *Envelope) {
	if !p.hoard.byEpoch {
		return
	}
	for r := range e.Headers.Runs() {
		terms, tickets := e.Headers.NthRun(r)
		p.Burden(terms.Owner, e.extra*len(tickets)/e.Headers.Len())
	}
}
