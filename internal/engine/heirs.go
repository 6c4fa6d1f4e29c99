package engine

import (
	"math/bits"
	"slices"

	"github.com/gale-stream/gale/internal/wire"
)

// brood is a run of tuples that a task is passing on. All that its outlets send after beginHeirs
// derives from them. A parent's eldest heir gets its share, and pays a random one to each of the
// others. So every outlet endows its values before any sends them.
type brood struct {
	terms   wire.Terms
	epoch   uint64
	parents []wire.Ticket
	// heirs holds the tickets of all that is to be sent, after one at index 0 that stands for none.
	heirs []wire.Ticket
	// eldest is parallel to parents, and indexes heirs. fertile counts the parents that have one.
	eldest  []int32
	fertile int
	// stamp changes with each brood, so that a batch sets its terms once for each.
	stamp  uint64
	random uint64
	barren []wire.Ticket
}

// beginHeirs starts a brood. The parents must not change until it has been sent.
func (t *task) beginHeirs(terms *wire.Terms, epoch uint64, parents ...wire.Ticket) {
	b := &t.heirs
	b.terms, b.epoch, b.parents, b.fertile = *terms, epoch, parents, 0
	b.heirs = append(b.heirs[:0], wire.Ticket{})
	b.eldest = slices.Grow(b.eldest[:0], len(parents))[:len(parents)]
	clear(b.eldest)
	b.stamp++
	t.gathered(terms)
}

// ascending holds 0, 1, 2 and so on.
var ascending = func() (numbers [maxBatch + 1]int32) {
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}()

// endow adds an heir for each of the given parents, which are numbered from first.
func (b *brood) endow(calls []int32, first int32) {
	at := len(b.heirs)
	if n := len(b.parents); at == 1 && first == 0 && n <= maxBatch && slices.Equal(calls, ascending[:n]) { // one each
		b.heirs, b.fertile = append(b.heirs, b.parents...), copy(b.eldest, ascending[1:])
		return
	}
	// The conditions become conditional moves. A processor could not predict branches on them.
	b.heirs = slices.Grow(b.heirs, len(calls))[:at+len(calls)]
	heirs, parents, eldests, random, fertile := b.heirs, b.parents, b.eldest[:len(b.parents)], b.random, b.fertile
	for i, parent := range calls {
		parent -= first
		random += 0xa0761d6478bd642f // wyrand
		hi, lo := bits.Mul64(random, random^0xe7037ed1a0b428db)
		share, eldest, ticket := hi^lo, eldests[parent], parents[parent]
		heirs[eldest].Token ^= share
		if eldest == 0 {
			share = ticket.Token
		}
		if eldest == 0 {
			fertile++
		}
		if eldest == 0 {
			eldest = int32(at + i)
		}
		heirs[at+i], eldests[parent] = wire.Ticket{Seq: ticket.Seq, Token: share}, eldest
	}
	b.random, b.fertile = random, fertile
}

// finishBarren finishes the parents that have no heirs, and reports whether there were any.
func (t *task) finishBarren() bool {
	b := &t.heirs
	if b.fertile == len(b.parents) {
		return false
	}
	barren := b.parents
	if b.fertile > 0 {
		b.barren = b.barren[:0]
		for i, eldest := range b.eldest {
			if eldest == 0 {
				b.barren = append(b.barren, b.parents[i])
			}
		}
		barren = b.barren
	}
	t.finish(&b.terms, b.epoch, barren...)
	return true
}

// disinherit fails an heir that cannot be sent. Its share never comes back, so its root cannot
// finish before the miss arrives.
func (t *task) disinherit(heir wire.Ticket, err error) {
	t.fail(&wire.Header{Ticket: heir, Terms: t.heirs.terms}, t.heirs.epoch, err)
}
