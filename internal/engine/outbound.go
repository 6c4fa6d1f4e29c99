package engine

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// outbound is what a task has yet to send, and the means to send it.
type outbound struct {
	channels map[uint32][]channel // by edge; never changes
	routers  []interface{ flush() }
	flows    []*flow
	acks     []*wire.Acks
	debts    []debt
	ttuples  wire.TTuples
	cancel   wire.Cancel
	// damage is to the task's open epochs, by work of its own.
	damage map[uint64]perfguard.Damage

	marked wire.Marker // the latest
	failed uint64      // tuples

	full bool // a batch is full or urgent, so a flush is due
	// sendBy is when what has been gathered must leave, for its hard deadlines.
	sendBy deadline.Instant

	overdrawn []*channel // some may have been repaid since
	blocker   uint16     // the component that the task was last seen blocked by,
	blockedAt deadline.Instant

	heirs brood

	writer  wire.TupleWriter
	scratch []byte
}

// gathered notes something to send. With a hard deadline, it may wait for company for a sixteenth
// of the time that it has left. With a priority, it does not wait.
func (t *task) gathered(terms *wire.Terms) {
	t.full = t.full || terms.Priority > 0
	if terms.Hard {
		t.sendBy = min(t.sendBy, t.now.Add(terms.Deadline.Sub(t.now)/16))
	}
}

// finish ends tuples that were confirmed, and have the same terms.
func (t *task) finish(terms *wire.Terms, epoch uint64, tickets ...wire.Ticket) {
	if terms.Owner == wire.NoOwner {
		for _, ticket := range tickets {
			t.harm(epoch, perfguard.Damage{From: ticket.Seq, Loss: 1 - terms.Level})
		}
		return
	}
	a := t.acksFor(terms.Owner)
	a.At = t.now
	t.gathered(terms)
	done := &a.Done
	done.Under(terms)
	done.Tickets = append(done.Tickets, tickets...)
	t.full = t.full || done.Len() >= 4*maxBatch
}

// miss ends a tuple that will not be finished.
func (t *task) miss(h *wire.Header, epoch uint64, cause wire.Cause) {
	if t.w.ctx.Err() != nil { // the worker's own end makes calls fail, which must not pass for the tuple's fault
		return
	}
	if h.Owner == wire.NoOwner {
		t.stats.Spoiled++
		t.stats.NoteError(cause.Error)
		t.harm(epoch, perfguard.Damage{From: h.Seq, Loss: 1})
		if t.haltsFor(cause) {
			t.haltBeforeLoss(func() string { return "an aggregate" }, cause)
		}
		return
	}
	a := t.acksFor(h.Owner)
	t.gathered(&h.Terms)
	a.Misses = append(a.Misses, wire.Miss{Seq: h.Seq, Branch: h.Branch, Trail: h.Trail, Cause: cause})
}

func (t *task) fail(h *wire.Header, epoch uint64, err error) {
	text := errorText(err)
	t.failed++
	t.stats.NoteError(text)
	t.miss(h, epoch, wire.Cause{Outcome: outcome.Failed, Component: t.c.id, Error: text})
}

// expire gives up a tuple for time. The component that it spent longest on gets the blame.
func (t *task) expire(h *wire.Header, epoch uint64) {
	cause := wire.Cause{Outcome: outcome.Expired, Component: h.Slowest, Error: deadlinePassed}
	if t.now < h.Deadline {
		cause.Foreseen, cause.Error = true, "too little time was left"
	}
	t.miss(h, epoch, cause)
}

const deadlinePassed = "the deadline passed"

func (t *task) harm(epoch uint64, d perfguard.Damage) {
	if d.Loss == 0 {
		return
	}
	if t.damage == nil {
		t.damage = map[uint64]perfguard.Damage{}
	}
	t.damage[epoch] = t.damage[epoch].Beside(d)
}

func (t *task) acksFor(id wire.TaskID) *wire.Acks {
	for i := len(t.acks) - 1; i >= 0; i-- {
		if t.acks[i].Owner == id {
			return t.acks[i]
		}
	}
	a := t.w.newAcks()
	a.Reset(id)
	t.acks = append(t.acks, a)
	return a
}

// flush sends all that the task has gathered. t.now must be fresh.
func (t *task) flush() {
	t.announce()
	for _, r := range t.routers {
		r.flush()
	}
	for _, a := range t.acks {
		t.w.sendAcks(a, &t.scratch)
	}
	clear(t.acks)
	t.acks = t.acks[:0]
	t.payDebts()
	t.sendCancel()
	t.full, t.sendBy = false, deadline.Never
}
