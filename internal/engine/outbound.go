package engine

import (
	"math/bits"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/topology/spec"
)

// outbound is what a task has yet to send, and the means to send it.
type outbound struct {
	channels map[uint32][]channel // by edge; never changes
	routers  []interface{ flush() }
	acks     []*wire.Acks
	debts    []debt
	ttuples  wire.TTuples
	cancel   wire.Cancel
	// damage is to the task's open epochs, by work of its own.
	damage map[uint64]perfguard.Damage

	marked wire.Mark // the latest

	flushed deadline.Instant
	full    bool // a batch is, so a flush is due

	overdrawn []*channel // some may have been repaid since
	blocker   uint16     // the component that the task was last seen blocked by,
	blockedAt deadline.Instant

	// The tuple that is being passed on: its heirs' header and epoch, and where the first heir is.
	heir      wire.Header
	heirEpoch uint64
	eldest    *envelope
	eldestAt  int
	random    uint64

	writer  wire.TupleWriter
	scratch []byte
}

// beginHeirs starts passing a tuple on. Until endHeirs, all that outlets send derives from it.
func (t *task) beginHeirs(h *wire.Header, epoch uint64) {
	t.heir, t.heirEpoch, t.eldest = *h, epoch, nil
}

// bequeath gives the last tuple of a batch its share. The first heir gets all of it, and gives a
// random part to each later one.
func (t *task) bequeath(e *envelope) {
	at := len(e.headers) - 1
	if t.eldest == nil {
		t.eldest, t.eldestAt = e, at
		return
	}
	t.random += 0xa0761d6478bd642f // wyrand
	hi, lo := bits.Mul64(t.random, t.random^0xe7037ed1a0b428db)
	e.headers[at].Share = hi ^ lo
	t.eldest.headers[t.eldestAt].Share ^= hi ^ lo
}

// endHeirs finishes the tuple if it had no heirs, or fails it if they could not all be sent.
func (t *task) endHeirs(err error) {
	switch {
	case err != nil:
		t.fail(&t.heir, t.heirEpoch, err)
		if t.eldest != nil { // the miss may be overtaken, so the shares must never add up
			t.eldest.headers[t.eldestAt].Share ^= t.random | 2
		}
	case t.eldest == nil:
		t.finish(&t.heir, t.heirEpoch)
	}
}

// finish ends a tuple that was confirmed.
func (t *task) finish(h *wire.Header, epoch uint64) {
	if h.Owner == wire.NoOwner {
		t.harm(epoch, perfguard.Damage{From: h.Seq, Loss: 1 - h.Level})
		return
	}
	a := t.acksFor(h.Owner)
	a.Done = append(a.Done, *h)
	if len(a.Done) >= maxBatch {
		t.full = true
	}
}

// miss ends a tuple that will not be finished.
func (t *task) miss(h *wire.Header, epoch uint64, cause wire.Cause) {
	if h.Owner == wire.NoOwner {
		t.stats.Spoiled++
		t.stats.NoteError(cause.Error)
		t.harm(epoch, perfguard.Damage{From: h.Seq, Loss: 1})
		return
	}
	a := t.acksFor(h.Owner)
	a.Misses = append(a.Misses, wire.Miss{Seq: h.Seq, Branch: h.Branch, Trail: h.Trail, Cause: cause})
}

func (t *task) fail(h *wire.Header, epoch uint64, err error) {
	text := errorText(err)
	t.stats.NoteError(text)
	t.miss(h, epoch, wire.Cause{Outcome: perfguard.Failed, Component: t.c.id, Error: text})
}

// expire gives up a tuple for time. The component that it spent longest on gets the blame.
func (t *task) expire(h *wire.Header, epoch uint64) {
	cause := wire.Cause{Outcome: perfguard.Expired, Component: h.Slowest, Error: deadlinePassed}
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
	a.Owner, a.Done, a.Misses = id, a.Done[:0], a.Misses[:0]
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
		a.At = t.now
		t.w.sendAcks(a, &t.scratch)
	}
	clear(t.acks)
	t.acks = t.acks[:0]
	t.payDebts()
	t.sendCancel()
	t.flushed, t.full = t.now, false
}

// endEpoch sends an epoch's mark on every channel, after its tuples.
func (t *task) endEpoch(epoch uint64, last bool, inherited perfguard.Damage, aggregates bool) {
	t.flush()
	damage := inherited.Then(t.damage[epoch])
	damage.Lasting = damage.Loss > 0 && (damage.Lasting || aggregates)
	delete(t.damage, epoch)
	t.marked = wire.Mark{Epoch: epoch, Last: last, Damage: damage}
	t.sendMarks()
}

// sendMarks sends the latest mark. To repeat it is harmless.
func (t *task) sendMarks() {
	for _, e := range t.c.outputs {
		if e.Grouping == spec.Return {
			continue
		}
		channels := t.channels[e.id]
		for i := range channels {
			c, m := &channels[i], t.marked
			m.Channel = c.id
			if to := c.local(); to != nil {
				to.post(newMark(e, &m))
			} else {
				t.w.network.Send(c.worker, false, (&wire.Control{Mark: &m}).Encode())
			}
		}
	}
}
