package engine

import (
	"math/bits"

	"github.com/gale-stream/gale/internal/call"
	"github.com/gale-stream/gale/internal/wire"
)

// brood is a run of tuples that a task is passing on. All that its outlets send after beginHeirs
// derives from them. Every outlet first counts its values, so that each parent knows
// which heir is its last: the others get a random share, and the last what is left.
type brood struct {
	terms   wire.Terms
	epoch   uint64
	parents []parent
	// stamp changes with each brood, so that a batch sets its terms once for each.
	stamp  uint64
	random uint64
	barren []wire.Ticket
}

type parent struct {
	wire.Ticket
	heirs int
}

func (t *task) beginHeirs(terms *wire.Terms, epoch uint64, parents ...wire.Ticket) {
	b := &t.heirs
	b.terms, b.epoch, b.parents = *terms, epoch, b.parents[:0]
	b.stamp++
	t.gathered(terms)
	for _, ticket := range parents {
		b.parents = append(b.parents, parent{Ticket: ticket})
	}
}

// finishBarren finishes the parents that have no heirs, and reports whether there were any.
func (t *task) finishBarren() bool {
	b := &t.heirs
	b.barren = b.barren[:0]
	for i := range b.parents {
		if p := &b.parents[i]; p.heirs == 0 && p.Share != 0 {
			b.barren = append(b.barren, p.Ticket)
		}
	}
	if len(b.barren) > 0 {
		t.finish(&b.terms, b.epoch, b.barren...)
	}
	return len(b.barren) > 0
}

// bequeath returns the ticket of a parent's next heir.
func (b *brood) bequeath(i int32) wire.Ticket {
	p := &b.parents[i]
	if p.heirs--; p.heirs == 0 {
		return wire.Ticket{Seq: p.Seq, Share: p.Share}
	}
	b.random += 0xa0761d6478bd642f // wyrand
	hi, lo := bits.Mul64(b.random, b.random^0xe7037ed1a0b428db)
	p.Share ^= hi ^ lo
	return wire.Ticket{Seq: p.Seq, Share: hi ^ lo}
}

// disinherit fails an heir that cannot be sent. Its share never comes back, so its root cannot
// finish before the miss arrives.
func (t *task) disinherit(parent int32, err error) {
	t.fail(&wire.Header{Ticket: t.heirs.bequeath(parent), Terms: t.heirs.terms}, t.heirs.epoch, err)
}

// pass sends values that derive from tuples with the same terms, and finishes those that have none.
func (o outlet[T]) pass(t *task, terms *wire.Terms, epoch uint64, emits *call.Emits[T], parents ...wire.Ticket) {
	t.beginHeirs(terms, epoch, parents...)
	o.count(t, emits)
	t.finishBarren()
	o.send(emits)
}

// passOne sends values that derive from one tuple.
func (o outlet[T]) passOne(t *task, h *wire.Header, epoch uint64, values ...T) {
	o.pass(t, &h.Terms, epoch, &call.Emits[T]{Values: values, Calls: make([]int32, len(values))}, h.Ticket)
}
