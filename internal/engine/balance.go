package engine

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale/internal/state/keyhash"
)

// dealToLeastLoaded deals for a shuffle. It does not split what a receiver would do in one stride: every
// hop would split it again, until each tuple bore the whole cost of a stride.
func (r *router[T]) dealToLeastLoaded(c cargo[T]) {
	whole := 1
	if !r.t.heirs.terms.Hard {
		whole = r.t.w.callsPerStride(r.edge.to)
	}
	for len(c.values) > 0 {
		if r.run == 0 {
			r.shuffle()
		}
		n := min(max(r.run, whole), len(c.values))
		r.batchFor(r.cursor).addFirst(n, &c)
		r.run = max(r.run-n, 0)
		c.drop(n)
	}
}

// callsPerStride returns how many a component makes, by its tasks here or else its lease, or 1 if neither says.
func (w *Worker) callsPerStride(c *component) int {
	each := cmp.Or(time.Duration(c.pace.Load()), w.leases.Load().byNode[c.id].Length, strideTime)
	return min(max(int(strideTime/each), 1), maxStride)
}

// lap is a task's calls since it last told its component's pace.
type lap struct {
	calls int
	took  time.Duration
}

// add tells the pace once the calls have taken a stride's time, so that a few quick ones among slow
// ones, such as the hits of a cache, never speak for it alone.
func (l *lap) add(c *component, calls int, took time.Duration) {
	if l.calls, l.took = l.calls+calls, l.took+took; l.took >= strideTime {
		c.notePace(l.took / time.Duration(l.calls))
		*l = lap{}
	}
}

// notePace keeps a component's pace within a factor of two. The senders read it, so it is seldom written.
// It moves in steps, since one lap may have been preempted, or lucky.
func (c *component) notePace(each time.Duration) {
	switch known := time.Duration(c.pace.Load()); {
	case known == 0:
		c.pace.Store(int64(each))
	case 2*each < known:
		c.pace.Store(int64(known / 2))
	case each > 2*known:
		c.pace.Store(int64(2 * known))
	}
}

func (r *router[T]) lessLoadedOfTwo(hash uint64) int {
	first, second := keyhash.Task(hash, len(r.channels)), keyhash.Second(hash, len(r.channels))
	if r.load(second) < r.load(first) {
		return second
	}
	return first
}

// load counts the tuples of this task that a receiver has yet to work on.
func (r *router[T]) load(i int) int {
	load := int(r.channels[i].unread.Load())
	if b := r.open[i]; b != nil {
		load += len(b.values)
	}
	return load
}

// shuffle picks the channel that would be done soonest, by its load and the length of a call on its
// class, counting one to another worker double. It stays with it for a run that is short against that
// load, so that the choice is cheap when tuples are.
//
// Equals take turns, but where classes differ they draw lots: the next in turn after any slow task is
// the first quick one, and the senders of all slow workers would swamp it.
func (r *router[T]) shuffle() {
	best, least, soonest, equals := 0, 0, 0.0, 0
	lengths := r.t.w.leases.Load().lengths[r.edge.To]
	for step := range len(r.channels) {
		i := (r.cursor + 1 + step) % len(r.channels)
		cost := r.load(i) + 1
		if r.channels[i].worker != r.t.w.self {
			cost *= 2
		}
		done := float64(cost)
		if lengths != nil {
			done *= float64(lengths[r.channels[i].worker])
		}
		if step == 0 || done < soonest {
			best, least, soonest, equals = i, cost, done, 1
		} else if lengths != nil && done == soonest {
			if equals++; rand.IntN(equals) == 0 {
				best, least = i, cost
			}
		}
	}
	r.cursor, r.run = best, 1+min(least/4, maxBatch/4)
}
