package ingest

import (
	"math"
	"math/bits"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/queue"
)

// overtaking is how tuples with a priority get ahead of the backlog.
//
// Such a tuple is put in a ranked queue, and also keeps its place in the backlog, which stays in the
// order of emission. Positions and watermarks follow the backlog's front, and so only ever cover a
// prefix. A checkpoint must hold the effects of exactly that prefix. So where a spout resumes, an
// epoch is not cut until the front has passed all its roots that overtook, and those that come after
// its time is up already belong to a later epoch.
type overtaking[T any] struct {
	urgent queue.Ranked[urgentTuple[T]]
	ageing queue.Ageing
	// overtaken is the ordinal after the furthest tuple that has overtaken, if the spout resumes.
	overtaken uint64
	// byBand counts the roots in flight.
	byBand [33]int
	// leaving is the tuple that is overtaking. As a local variable it would be allocated.
	leaving struct {
		Arrival
		values [1]T
	}
}

type urgentTuple[T any] struct {
	Arrival
	value T
}

// band groups priorities that are within a factor of two.
func band(priority uint32) int { return bits.Len32(priority) }

// maxUrgent is the most tuples with a priority that are admitted before they are sent.
const maxUrgent = 64

// rank puts the arrivals that have a priority in the ranked queue.
func (f *Feed[T]) rank(from *Arrivals[T]) {
	values := from.values.All()
	for _, a := range from.All() {
		if a.Priority > 0 {
			f.urgent.Push(queue.Rank{Priority: a.Priority, Since: a.At}, urgentTuple[T]{a, values[0]})
		}
		values = values[a.Count:]
	}
}

// clearUrgent deals with a tuple with a priority at the backlog's front, and reports whether it is
// gone: admitted earlier, or shed.
func (f *Feed[T]) clearUrgent(a *Arrival, values []T) bool {
	if f.stillWaits(a) {
		shed := f.shedIfHopeless(a, f.epochs.current, values)
		if shed {
			f.urgent.Remove(f.urgent.Oldest())
		}
		return shed
	}
	span := f.partitions.Pass(a.First)
	f.movePast(&span, len(values))
	return true
}

// admitUrgent admits by rank, but for the turns that ageing gives to the oldest tuple.
func (f *Feed[T]) admitUrgent() bool {
	if !f.fitsUrgent() || f.host.Blocked(true) {
		return false
	}
	for n := 0; n < maxUrgent && f.fitsUrgent(); n++ {
		if a, _ := f.backlog.front(); f.ageing.OldestFirst(f.waited(a)) {
			f.admitOldest(1)
			break // the front must be cleared before it is looked at again
		}
		f.overtake(f.urgent.First())
	}
	return true
}

// admitUrgentFront admits the tuple with a priority at the backlog's front, unless it has gone ahead.
func (f *Feed[T]) admitUrgentFront(a *Arrival) bool {
	waits := f.stillWaits(a)
	if waits {
		f.overtake(f.urgent.Oldest())
	}
	return waits
}

func (f *Feed[T]) stillWaits(front *Arrival) bool {
	return f.urgent.Len() > 0 && f.urgent.Oldest().Item.First == front.First
}

// fitsUrgent reports whether there is a tuple with a priority, and room for the first. It will pass
// the less urgent roots in flight, so those do not count against the window. Nor can they use up all the weight
// that is allowed.
func (f *Feed[T]) fitsUrgent() bool {
	if f.urgent.Len() == 0 || f.host.Room() == 0 || f.outweighs(math.MaxUint64, 2*maxWindow) {
		return false
	}
	ahead := 0
	for _, roots := range f.byBand[band(f.urgent.TopPriority()):] {
		ahead += roots
	}
	if ahead >= f.window.Size() {
		f.window.Limited()
	}
	return ahead < f.window.Size()
}

// waited returns how long a tuple has been passed over. One with a hard deadline never comes of
// age, or more urgent tuples would be shed in its place.
func (f *Feed[T]) waited(a *Arrival) time.Duration {
	if f.admitBy(a) != deadline.Never {
		return 0
	}
	return f.now.Sub(a.At)
}

// overtake admits a tuple of the ranked queue, or sheds it if it is too late.
func (f *Feed[T]) overtake(e *queue.Entry[urgentTuple[T]]) {
	u, t := f.urgent.Remove(e), &f.leaving
	t.Arrival, t.values[0] = u.Arrival, u.value
	epoch := f.epochFor(t.First)
	if !f.shedIfHopeless(&t.Arrival, epoch, t.values[:]) {
		f.admit(&t.Arrival, epoch, f.partitions.ID(t.First), t.values[:])
	}
	clear(t.values[:])
}

// epochFor returns the epoch of a tuple that leaves out of turn. Epochs never fall as ordinals rise.
func (f *Feed[T]) epochFor(ordinal uint64) uint64 {
	epoch := f.epochs.current
	if !f.cfg.Source.Resumes {
		return epoch
	}
	if ordinal < f.overtaken {
		for f.epochs.of(epoch).overtaken <= ordinal {
			epoch++
		}
		return epoch
	}
	if f.now >= f.epochs.cutAt {
		epoch += uint64(f.now.Sub(f.epochs.cutAt)/f.cfg.Epoch) + 1
	}
	f.epochs.extendTo(epoch)
	// The positions go ahead to this tuple, or a replacement of the spout would emit it a second time.
	f.partitions.Between(f.overtaken, ordinal+1, func(span partition.Span) { f.advance(&span, int(span.End-span.First)) })
	f.overtaken, f.epochs.of(epoch).overtaken = ordinal+1, ordinal+1
	return epoch
}
