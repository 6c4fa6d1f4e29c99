package exchange

import (
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// BeginSplit starts to pass on some confirmed tuples that have the same terms. All that the task's outputs
// send from now on derives from them. Every output must be assigned its tokens before any sends.
func (p *Port) BeginSplit(terms *wire.Terms, epoch uint64, parents []wire.Ticket) {
	p.Split.Begin(terms, epoch, parents)
	p.missedLast = false
	p.gathered(terms)
}

// FinishChildless finishes the tuples of the split from which nothing derives, and reports whether there were any.
func (p *Port) FinishChildless() bool {
	childless := p.Split.Childless()
	if len(childless) > 0 {
		p.Finish(&p.Split.Terms, p.Split.Epoch, childless...)
	}
	return len(childless) > 0
}

// Finish ends tuples that were confirmed, and have the same terms.
func (p *Port) Finish(terms *wire.Terms, epoch uint64, tickets ...wire.Ticket) {
	if terms.Owner == wire.NoOwner {
		for _, ticket := range tickets {
			p.AddDamage(epoch, perfguard.Damage{From: ticket.Seq, Loss: 1 - terms.Level})
		}
		return
	}
	a := p.acksFor(terms.Owner)
	a.At = p.task.Now
	p.gathered(terms)
	a.Done.Under(terms)
	a.Done.Tickets = append(a.Done.Tickets, tickets...)
	p.full = p.full || a.Done.Len() >= 4*wire.MaxBatch
}

// Miss ends a tuple that will not be finished.
func (p *Port) Miss(h *wire.Header, epoch uint64, cause wire.Cause) {
	if p.x.cfg.Life.Stopped() { // the worker's own end makes calls fail, which must not pass for the tuple's fault
		return
	}
	p.NoteMiss()
	if h.Owner == wire.NoOwner {
		p.stats.Spoiled++
		p.stats.NoteError(cause.Error)
		p.AddDamage(epoch, perfguard.Damage{From: h.Seq, Loss: 1})
		p.handlers.MissedAggregate(cause)
		return
	}
	a := p.acksFor(h.Owner)
	p.gathered(&h.Terms)
	a.Misses = append(a.Misses, wire.Miss{Seq: h.Seq, Branch: h.Branch, Trail: h.Trail, Cause: cause})
}

// NoteMiss records that the task has missed a tuple.
func (p *Port) NoteMiss() { p.missedLast = true }

// Beside reports whether a task takes things from this one in memory. Any goroutine may call it.
func (p *Port) Beside(id wire.TaskID) bool { return p.x.direct(id) != nil }

// Reply sends an answer to the owner of a request, ahead of all that the task acknowledges later.
func (p *Port) Reply(owner wire.TaskID, answer wire.Reply) {
	a := p.acksFor(owner)
	a.Replies = append(a.Replies, answer)
}

// Fail is Miss for an error at this task.
func (p *Port) Fail(h *wire.Header, epoch uint64, err error) {
	text := guard.Text(err)
	p.failed++
	p.stats.NoteError(text)
	p.Miss(h, epoch, wire.Cause{Outcome: outcome.Failed, Component: p.task.Component.ID, Error: text})
}

// Failed returns how many tuples have failed at the task.
func (p *Port) Failed() uint64 { return p.failed }

// Expire is Miss for lack of time. The component that the tuple spent longest on is blamed.
func (p *Port) Expire(h *wire.Header, epoch uint64) {
	cause := wire.Cause{Outcome: outcome.Expired, Component: h.Slowest, Error: lineage.DeadlinePassed}
	if p.task.Now < h.Deadline {
		cause.Foreseen, cause.Error = true, "too little time was left"
	}
	p.Miss(h, epoch, cause)
}

func (p *Port) acksFor(owner wire.TaskID) *wire.Acks {
	for i := len(p.acks) - 1; i >= 0; i-- {
		if p.acks[i].Owner == owner {
			return p.acks[i]
		}
	}
	a := p.x.newAcks()
	a.Reset(owner)
	p.acks = append(p.acks, a)
	return a
}

func (x *Exchange) newAcks() *wire.Acks {
	if a, ok := x.acks.Get().(*wire.Acks); ok {
		return a
	}
	return new(wire.Acks)
}

func (p *Port) flushAcks() {
	x := p.x
	for _, a := range p.acks {
		if to := x.direct(a.Owner); to != nil {
			to.postAcks(a)
			continue
		}
		x.sentPerformance.Add(uint64(a.Done.Len() + len(a.Misses)))
		awaited := x.awaitsAcks(a)
		p.scratch = a.Encode(p.scratch, func(msg []byte) { x.sendReceipt(a.Owner, msg, awaited) })
		x.acks.Put(a)
	}
	clear(p.acks)
	p.acks = p.acks[:0]
}

// tightDeadline is the shortest against which a millisecond's delay of acks does not count.
const tightDeadline = 100 * time.Millisecond

// awaitsAcks reports whether more depends on some acks than a spout's books. Those go by the time in the acks.
func (x *Exchange) awaitsAcks(a *wire.Acks) bool {
	owner := x.graph.ByTask[a.Owner]
	return owner.Kind != spec.Spout || owner.Source.Port || owner.Source.Deadline > 0 && owner.Source.Deadline < tightDeadline ||
		len(a.Misses) > 0 || x.sizeable(a.Done.Len()+int(a.Extra))
}
