package engine

import (
	"sync/atomic"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// channel is the sending end of the connection between two tasks along one edge.
//
// It has a credit of so many tuples. What a task has already emitted always leaves, even beyond
// that; but while a channel is overdrawn its task takes no more input. So no executor waits, and a
// queue holds at most the credit and one flush from each sender.
type channel struct {
	id     wire.Channel
	edge   *edge
	from   *task
	worker int
	// unread counts the tuples that were sent and have not left the receiver's queue.
	unread atomic.Int64
	// express counts those of them that have a priority, taking it that the receiver reads them first.
	express atomic.Int64
}

func (c *channel) overdrawn() bool { return c.unread.Load() >= c.from.w.credit }

// behind returns how many tuples one that is sent now would find ahead of it.
func (c *channel) behind(urgent bool) int64 {
	if urgent {
		return c.express.Load()
	}
	return c.unread.Load()
}

// local returns the receiver, if tuples can be handed to it in memory.
func (c *channel) local() *task { return c.from.w.direct(c.id.To) }

// repay returns credit. It may be called from any goroutine.
func (c *channel) repay(tuples int64) {
	if c.reduce(&c.unread, tuples); c.from.w.ranked {
		c.reduce(&c.express, tuples)
	}
}

// reset forgets all that was sent to a receiver that has died, on every lane.
func (c *channel) reset() {
	c.unread.Store(0)
	c.express.Store(0)
}

func (c *channel) reduce(count *atomic.Int64, tuples int64) {
	for {
		// When a worker is replaced, its channels start afresh, and some credit comes back twice.
		before := count.Load()
		if after := max(before-tuples, 0); count.CompareAndSwap(before, after) {
			if after < c.from.w.credit && before >= c.from.w.credit {
				c.from.wake()
			}
			return
		}
	}
}

// connect makes the task's channels: for each edge, one to every task that it may send to.
func (t *task) connect() {
	t.channels = map[uint32][]channel{}
	for _, e := range t.c.outputs {
		first, n := 0, e.to.Parallelism
		if e.Grouping == spec.Forward {
			first, n = t.index, 1
		}
		channels := make([]channel, n)
		for i := range channels {
			to := e.to.task(first + i)
			c := &channels[i]
			c.id, c.edge, c.from, c.worker = wire.Channel{Edge: e.id, From: t.id, To: to}, e, t, t.w.placement[to]
		}
		t.channels[e.id] = channels
	}
}

// channel finds one of the task's channels. It may be called from any goroutine.
func (t *task) channel(id wire.Channel) *channel {
	channels := t.channels[id.Edge]
	if i := int(id.To) - int(channels[0].id.To); i >= 0 && i < len(channels) {
		return &channels[i]
	}
	return nil
}

// blocked reports whether a channel is overdrawn.
func (t *task) blocked() bool {
	for len(t.overdrawn) > 0 {
		last := len(t.overdrawn) - 1
		t.blocker, t.blockedAt = t.overdrawn[last].edge.to.id, t.now
		if t.overdrawn[last].overdrawn() {
			return true
		}
		t.overdrawn = t.overdrawn[:last]
	}
	return false
}

// keeper returns the component that a tuple, queued here since the given time, has been waiting
// for: this one, unless it has spent most of that time blocked by another.
func (t *task) keeper(since deadline.Instant) uint16 {
	if t.blockedAt.Sub(since) > t.now.Sub(t.blockedAt) && t.blockedAt != 0 {
		return t.blocker
	}
	return t.c.id
}

// debt is credit that a receiver owes.
type debt struct {
	id     wire.Channel
	near   *channel
	tuples int
}

// credit notes that the first upTo tuples of a parcel have left the queue.
func (t *task) credit(e *envelope, upTo int) {
	tuples := upTo - e.credited
	if tuples <= 0 {
		return
	}
	e.credited = upTo
	// A task with few senders finds the debt here. One with many sends a few more messages.
	for i := max(0, len(t.debts)-8); i < len(t.debts); i++ {
		if t.debts[i].id == e.Channel {
			t.debts[i].tuples += tuples
			return
		}
	}
	t.debts = append(t.debts, debt{id: e.Channel, near: e.near, tuples: tuples})
}

func (t *task) payDebts() {
	for _, d := range t.debts {
		if d.near != nil {
			d.near.repay(int64(d.tuples))
			continue
		}
		t.scratch = wire.Credit{Channel: d.id, Tuples: uint32(d.tuples)}.Append(t.scratch[:0])
		t.w.network.Send(t.w.placement[d.id.From], true, t.scratch)
	}
	t.debts = t.debts[:0]
}
