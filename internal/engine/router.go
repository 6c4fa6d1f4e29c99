package engine

import (
	"errors"
	"fmt"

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
				Route: e.wiring.(*Route[T]), t: t, edge: e, grouping: groupings[e.Grouping],
				channels: channels, open: make([]*batch[T], len(channels)), cursor: t.index % len(channels),
			}
			o, t.routers = append(o, r), append(t.routers, r)
		}
	}
	return o
}

// send makes v an heir of the tuple that the task is passing on. It runs the user's key functions,
// so the caller must be ready for a panic.
func (o outlet[T]) send(v T, target int) error {
	for _, r := range o {
		if err := r.route(v, target); err != nil {
			return err
		}
	}
	return nil
}

func (o outlet[T]) sendAll(values []T) error { return o.release(&call.Emits[T]{Values: values}) }

// release sends what a confirmed call emitted.
func (o outlet[T]) release(emits *call.Emits[T]) error {
	for i := range emits.Values {
		if err := o.send(emits.Values[i], emits.Target(i)); err != nil {
			return err
		}
	}
	return nil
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
	channels []channel
	open     []*batch[T] // by channel
	filled   []int       // the channels that may have an open batch
	// cursor is the channel last chosen by a shuffle or round-robin, and run how many more tuples a
	// shuffle sends there.
	cursor, run int
}

func (r *router[T]) route(v T, target int) error {
	n := len(r.channels)
	switch r.grouping {
	case toFirst:
		target = 0
	case toLeastLoaded:
		if r.run == 0 {
			r.shuffle()
		}
		r.run--
		target = r.cursor
	case toEachInTurn:
		if r.cursor++; r.cursor == n {
			r.cursor = 0
		}
		target = r.cursor
	case toKeyOwner:
		target = keyhash.Task(r.Hash(v), n)
	case toLessLoadedOfTwo:
		hash := r.Hash(v)
		target = keyhash.Task(hash, n)
		if other := keyhash.Second(hash, n); r.load(other) < r.load(target) {
			target = other
		}
	case toAll:
		for target = 0; target < n-1; target++ {
			r.add(target, v)
		}
	case toTarget:
		if target == call.AnyTask {
			return errors.New(r.edge.to.Name + " has a direct grouping, so its tuples need EmitTo")
		}
	case toPicked:
		target = r.Pick(v, n)
	case toOwner:
		target = int(r.t.heir.Owner - r.edge.to.first)
	}
	if uint(target) >= uint(n) {
		return fmt.Errorf("a tuple is for task %d of %s, which has tasks 0 to %d", target, r.edge.to.Name, n-1)
	}
	r.add(target, v)
	return nil
}

// load counts the tuples of this task that a receiver has yet to work on.
func (r *router[T]) load(i int) int {
	load := int(r.channels[i].unread.Load())
	if b := r.open[i]; b != nil {
		load += len(b.headers)
	}
	return load
}

// shuffle picks the least loaded channel, counting one to another worker double. It stays with it
// for a run that is short against that load, so that the choice is cheap when tuples are.
func (r *router[T]) shuffle() {
	best, least := 0, 0
	for step := range len(r.channels) {
		i := (r.cursor + 1 + step) % len(r.channels)
		cost := r.load(i) + 1
		if r.channels[i].worker != r.t.w.self {
			cost *= 2
		}
		if step == 0 || cost < least {
			best, least = i, cost
		}
	}
	r.cursor, r.run = best, 1+min(least/4, maxBatch/4)
}

func (r *router[T]) add(i int, v T) {
	t, b := r.t, r.open[i]
	if b == nil || b.Epoch != t.heirEpoch {
		r.ship(i)
		b = newBatch[T](r.edge, wire.Envelope{Channel: r.channels[i].id, Epoch: t.heirEpoch})
		r.open[i], r.filled = b, append(r.filled, i)
	}
	b.add(&t.heir, v)
	t.bequeath(&b.envelope)
	if len(b.headers) >= maxBatch {
		t.full = true
	}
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
	tuples := int64(len(b.headers))
	t.stats.Emitted += uint64(tuples)
	// A gate always reads its branches' results, so those need no credit.
	metered := r.grouping != toOwner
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

// congested reports whether every receiver of some edge is behind.
func (o outlet[T]) congested() bool {
	for _, r := range o {
		free := false
		for i := range r.channels {
			free = free || !r.channels[i].overdrawn()
		}
		if !free {
			return true
		}
	}
	return false
}

// optional reports whether the edge leads into a branch of this task's race. A race leaves out a
// branch that is behind, rather than wait for it.
func (t *task) optional(e *edge) bool { return t.c.Kind == spec.Race && e.Output != spec.MainOutput }
