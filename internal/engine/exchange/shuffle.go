package exchange

import (
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale/internal/state/keyhash"
	"github.com/gale-stream/gale/internal/wire"
)

// PrefersNear reports whether a shuffle between like classes prefers the receivers in its own worker, given how
// many tasks there send, and the length of a receiver's call. A sender sees only its own tuples. So with several,
// the near receivers would have a call queued for each before any tuple went to an idle worker, which costs more
// than the way there unless calls are quick.
//
// Where classes differ it always does, or all senders would crowd the quickest class in the same way.
func PrefersNear(senders int, call time.Duration) bool {
	return senders <= 1 || call < time.Millisecond
}

// FirstTurn returns the receiver after which a sender starts to take turns. The senders start far apart.
func FirstTurn(sender, senders, receivers int) int {
	return sender * max(receivers/senders, 1) % receivers
}

// ShuffleCost returns how many calls a shuffle expects a tuple to take at a receiver that has so many
// of the sender's tuples unread. A receiver in another worker counts double.
func ShuffleCost(unread int, remote bool) int {
	if remote {
		return 2 * (unread + 1)
	}
	return unread + 1
}

// crossing is about how much processor time a small tuple takes on its way to another worker.
const crossing = 250 * time.Nanosecond

// toll returns how many calls could be made instead of sending some tuples to another worker. It is at most half a
// channel's credit, so that a receiver which falls behind is relieved before it holds up its sender.
func (x *Exchange) toll(tuples int, call time.Duration) int64 {
	return min(int64(tuples)*int64(crossing)/int64(call), x.credit/2)
}

// routeToLeastLoaded does not split what a receiver would do in one stride: every hop would split it
// again, until each tuple bore the whole cost of a stride.
func (r *router) routeToLeastLoaded(o outgoing) {
	least := r.port.x.cfg.Budgets.StrideOf(r.edge.Receiver.ID)
	for o.n > 0 {
		if r.stay == 0 {
			r.shuffle(min(least, o.n))
		}
		n := min(max(r.stay, least), o.n)
		r.batchFor(r.cursor).addFirst(n, &o)
		r.stay = max(r.stay-n, 0)
		o.drop(n)
	}
}

// shuffle picks the channel that would be done soonest with some tuples, by its cost, and by the length of a call on
// its class or else the toll. It stays with that channel for a number of tuples that is small against its load, so
// that the choice is cheap when tuples are.
//
// Equals take turns, but where classes differ they draw lots: the next in turn after any slow task is
// the first quick one, and the senders of all slow workers would swamp it.
func (r *router) shuffle(tuples int) {
	x := r.port.x
	best, least, soonest, equals := 0, 0, 0.0, 0
	lengths := x.cfg.Budgets.Lengths(r.edge.Receiver.ID)
	pace := x.cfg.Budgets.PaceOf(r.edge.Receiver.ID)
	near, toll := lengths != nil || PrefersNear(r.edge.Sender.Local, pace), float64(x.toll(tuples, pace))
	for step := range len(r.channels) {
		i := (r.cursor + 1 + step) % len(r.channels)
		worker := r.channels[i].worker
		far := near && worker != x.graph.Self
		cost := ShuffleCost(r.load(i), far)
		done := float64(cost)
		if lengths != nil {
			done *= float64(lengths[worker])
		} else if far {
			done += toll
		}
		if step == 0 || done < soonest {
			best, least, soonest, equals = i, cost, done, 1
		} else if lengths != nil && done == soonest {
			equals++
			if rand.IntN(equals) == 0 {
				best, least = i, cost
			}
		}
	}
	r.cursor, r.stay = best, 1+min(least/4, wire.MaxBatch/4)
}

func (r *router) lessLoadedOfTwo(hash uint64) int {
	first, second := keyhash.Task(hash, len(r.channels)), keyhash.Second(hash, len(r.channels))
	if r.load(second) < r.load(first) {
		return second
	}
	return first
}

// load counts the tuples of this task that a receiver has yet to work on.
func (r *router) load(i int) int {
	load := int(r.channels[i].unread.tuples.Load()) + len(r.picks[i])
	if b := r.open[i]; b != nil {
		load += b.Len()
	}
	return load
}
