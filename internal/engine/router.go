package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/gale-stream/gale/internal/call"
	"github.com/gale-stream/gale/internal/keyhash"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/topology/spec"
)

// outlet is one output of one task: a router for each edge that reads it.
type outlet[T any] []*router[T]

func newOutlet[T any](t *task, output string) outlet[T] {
	var o outlet[T]
	for _, e := range t.c.outputs {
		if e.Output == output {
			channels := t.channels[e.id]
			r := &router[T]{
				Route: e.wiring.(*Route[T]), t: t, edge: e, grouping: t.w.classes.grouping(e.Grouping), flow: t.newFlow(e),
				channels: channels, open: make([]*batch[T], len(channels)), cursor: t.index % len(channels),
			}
			o, t.routers = append(o, r), append(t.routers, r)
		}
	}
	return o
}

// count tells the parents of some values how many heirs those will make.
func (o outlet[T]) count(t *task, emits *call.Emits[T]) {
	copies := len(o)
	for _, r := range o {
		if r.grouping == toAll {
			copies += len(r.channels) - 1
		}
	}
	parents := t.heirs.parents
	for i := range emits.Values {
		parents[emits.Call(i)].heirs += copies
	}
}

// send deals out values that have been counted. One that cannot be placed fails its root.
func (o outlet[T]) send(emits *call.Emits[T]) {
	for _, r := range o {
		for r.at = 0; r.at < len(emits.Values); r.at++ {
			if err := r.deal(emits); err != nil {
				r.t.disinherit(emits.Call(r.at), err)
			}
		}
	}
}

// grouping is a spec.Grouping that is quick to switch on.
type grouping uint8

const (
	toFirst grouping = iota
	toLeastLoaded
	toEachInTurn
	toKeyOwner
	toLessLoadedOfTwo
	toAll
	toTarget
	toPicked
	toOwner
)

var groupings = map[spec.Grouping]grouping{
	spec.Global: toFirst, spec.Forward: toFirst, spec.Shuffle: toLeastLoaded, spec.RoundRobin: toEachInTurn,
	spec.ByKey: toKeyOwner, spec.PartialKey: toLessLoadedOfTwo, spec.All: toAll,
	spec.Direct: toTarget, spec.Custom: toPicked, spec.Return: toOwner,
}

// router deals one task's tuples into batches for the tasks at the end of one edge.
type router[T any] struct {
	*Route[T]
	t        *task
	edge     *edge
	grouping grouping
	flow     *flow
	channels []channel
	open     []*batch[T] // by channel
	filled   []int       // the channels that may have an open batch
	// cursor is the channel last chosen by a shuffle or round-robin, and run how many more tuples a
	// shuffle sends there.
	cursor, run int
	// at is the value that is being dealt.
	at int
}

// deal places values until all are placed, or one cannot be. It runs the user's key functions.
func (r *router[T]) deal(emits *call.Emits[T]) (err error) {
	defer recoverInto(&err)
	n, heirs := len(r.channels), &r.t.heirs
	for ; r.at < len(emits.Values); r.at++ {
		v, target := &emits.Values[r.at], 0
		switch r.grouping {
		case toFirst:
		case toLeastLoaded:
			if r.run == 0 {
				r.shuffle()
			}
			r.run--
			target = r.cursor
		case toEachInTurn:
			r.cursor = (r.cursor + 1) % n
			target = r.cursor
		case toKeyOwner:
			target = keyhash.Task(r.Hash(*v), n)
		case toLessLoadedOfTwo:
			target = r.lessLoadedOfTwo(r.Hash(*v))
		case toAll:
			for ; target < n-1; target++ {
				r.batchFor(target).add(heirs.bequeath(emits.Call(r.at)), *v)
			}
		case toTarget:
			target = emits.Target(r.at)
		case toPicked:
			target = r.Pick(*v, n)
		case toOwner:
			target = int(heirs.terms.Owner - r.edge.to.first)
		}
		if uint(target) >= uint(n) {
			return r.noSuchTask(target)
		}
		b := r.open[target]
		if b == nil || b.stamp != heirs.stamp {
			b = r.batchFor(target)
		}
		b.add(heirs.bequeath(emits.Call(r.at)), *v)
	}
	return nil
}

func (r *router[T]) noSuchTask(target int) error {
	if target == call.AnyTask {
		return errors.New(r.edge.to.Name + " has a direct grouping, so its tuples need EmitTo")
	}
	return fmt.Errorf("a tuple is for task %d of %s, which has tasks 0 to %d", target, r.edge.to.Name, len(r.channels)-1)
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

// batchFor returns a channel's open batch, ready for the current brood.
func (r *router[T]) batchFor(i int) *batch[T] {
	heirs, b := &r.t.heirs, r.open[i]
	if b == nil || b.Epoch != heirs.epoch || b.priority != heirs.terms.Priority {
		r.ship(i)
		b = newBatch[T](r.edge, wire.Envelope{Channel: r.channels[i].id, Epoch: heirs.epoch})
		r.open[i], r.filled = b, append(r.filled, i)
	}
	b.under(&heirs.terms)
	b.stamp = heirs.stamp
	r.t.full = r.t.full || len(b.values) >= maxBatch
	return b
}

func (r *router[T]) flush() {
	for _, i := range r.filled {
		r.ship(i)
	}
	r.filled, r.run = r.filled[:0], 0
}

// ship sends a channel's open batch, if it has one.
func (r *router[T]) ship(i int) {
	t, c, b := r.t, &r.channels[i], r.open[i]
	if b == nil {
		return
	}
	r.open[i], b.Sent = nil, t.now
	tuples := int64(len(b.values))
	t.stats.Emitted += uint64(tuples)
	r.observe(b.values)
	// A gate always reads its branches' results, so those need no credit.
	metered := r.grouping != toOwner
	if metered && b.priority > 0 {
		c.express.Add(tuples)
	}
	if metered && c.unread.Add(tuples) >= t.w.credit && !t.optional(r.edge) {
		t.overdrawn = append(t.overdrawn, c)
	}
	if to := c.local(); to != nil {
		b.near = c
		to.post(b)
		return
	}
	if failed := tuples - int64(r.encode(t, c.worker, b)); failed > 0 && metered {
		c.repay(failed)
	}
	b.recycle()
}

// congested reports whether a tuple might be sent to a receiver that has so many unread.
func (o outlet[T]) congested(unread int64, urgent bool) bool {
	for _, r := range o {
		behind := 0
		for i := range r.channels {
			if r.channels[i].behind(urgent) >= unread {
				behind++
			}
		}
		if behind == len(r.channels) || (behind > 0 && r.grouping != toLeastLoaded) {
			return true
		}
	}
	return false
}

// optional reports whether the task goes on while the edge is overdrawn. A race holds tuples back
// from a branch that is behind. A live spout that stopped for its missed roots would only shed more.
func (t *task) optional(e *edge) bool {
	return (t.c.Kind == spec.Race || t.c.Source.Live) && e.Output != spec.MainOutput
}
