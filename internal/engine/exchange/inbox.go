package exchange

import (
	"slices"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// Inbox is the queue of a task that has inputs, and its account of the epochs in it.
type Inbox struct {
	port *Port
	// ordered holds the markers, and the batches that have no priority.
	ordered queue.FIFO[Message]
	// urgent holds the batches that have one, and serving is the entry that Front last chose.
	urgent  queue.Ranked[*Batch]
	serving *queue.Entry[*Batch]
	ageing  queue.Ageing

	markers queue.Barrier[wire.Summary]
	// holds counts, by epoch, what is not in the ordered queue and is not done: urgent and parked batches,
	// calls that wait, retries, and forks.
	holds map[uint64]int
	// ended holds the lanes whose last marker is here, if only in the queue.
	ended map[int]struct{}
	// stoppedAt is the first epoch with which one of those has ended although it has more input, which
	// a later run will read. It is 0 if none has.
	stoppedAt uint64
	// behind is set once a lane has ended before its spouts had caught up with their sources.
	behind bool

	early early
	// consumed is the weight of all batches that have been dealt with.
	consumed uint64
}

// NewInbox returns an empty inbox for a task.
func NewInbox(p *Port) Inbox {
	return Inbox{
		port: p, markers: queue.NewBarrier(p.task.Component.Lanes, wire.Summary.Beside), ageing: queue.Ageing{After: p.x.graph.Spec.AgeingAfter()},
		holds: map[uint64]int{}, ended: map[int]struct{}{}, early: early{parked: map[uint64][]Message{}, passAt: deadline.Never},
	}
}

// Accept queues a message.
func (in *Inbox) Accept(m Message) {
	if marker, ok := m.(*marker); ok {
		in.acceptMarker(marker)
		return
	}
	b := m.(*Batch)
	if in.port.task.Finished() {
		in.turnAway(b)
		return
	}
	if b.Epoch < in.Epoch() { // it was meant for the task that this one replaces
		b.Epoch, b.Stray = in.Epoch(), true
	}
	in.port.DeferDecoding(&b.Envelope)
	in.enqueue(b)
}

func (in *Inbox) enqueue(b *Batch) {
	switch {
	case b.rank == 0:
		in.ordered.Push(b)
	case in.early.admits(&b.Envelope, in.Epoch()):
		in.holdFor(b)
		in.urgent.Push(queue.Rank{Priority: b.rank, Since: b.Sent}, b)
	default:
		in.park(b)
	}
}

func (in *Inbox) acceptMarker(m *marker) {
	if m.last {
		in.ended[m.lane], in.behind = struct{}{}, in.behind || m.summary.Behind
	}
	if m.resumes && (!in.Resumes() || m.Epoch < in.stoppedAt) {
		in.stoppedAt = m.Epoch
	}
	in.ordered.Push(m)
}

// turnAway loses tuples that come after the end, from a sender that was started again.
func (in *Inbox) turnAway(b *Batch) {
	cause := wire.Cause{Outcome: outcome.Lost, Component: in.port.task.Component.ID, Error: "it had already finished"}
	for _, h := range b.Headers.From(0) {
		in.port.Miss(&h, b.Epoch, cause)
	}
	in.discard(b)
}

// holdFor keeps the epoch of a batch that leaves the ordered queue open, until the batch is discarded.
func (in *Inbox) holdFor(b *Batch) {
	if !b.holds {
		b.holds = true
		in.Hold(b.Epoch)
	}
}

func (in *Inbox) discard(b *Batch) {
	in.port.creditUpTo(&b.Envelope, b.Len())
	if b.holds {
		in.Release(b.Epoch)
	}
	in.consumed += uint64(b.Len() + b.extra)
	b.recycle()
}

// Consumed returns the weight of all batches that have been dealt with.
func (in *Inbox) Consumed() uint64 { return in.consumed }

// HasUrgent reports whether tuples with a priority wait.
func (in *Inbox) HasUrgent() bool { return in.urgent.Len() > 0 }

// Blocked reports whether the task must wait for credit before it takes the next tuple.
func (in *Inbox) Blocked() bool { return in.port.Blocked(in.HasUrgent()) }

// Front returns the batch that holds the next tuple. It returns nil if there is none, and also
// after a marker, so that an epoch ends before more work is taken; moved tells the two apart.
func (in *Inbox) Front() (b *Batch, moved bool) {
	if e := in.serving; e != nil {
		in.serving = nil
		if e.Item.Next == e.Item.Len() {
			in.discard(in.urgent.Remove(e))
			return nil, true
		}
	}
	// The task itself cannot end the epoch. Whatever it took now would only pile up, inside it or beside it.
	if in.Aligned() && in.Complete() {
		return nil, false
	}
	b, moved = in.frontInOrder()
	if !in.HasUrgent() || b == nil && moved {
		return b, moved
	}
	in.serving = in.urgent.First()
	switch oldest, now := in.urgent.Oldest(), in.port.task.Now; {
	case b != nil && b.Sent <= oldest.Since:
		if in.ageing.OldestFirst(now.Sub(b.Sent)) {
			in.serving = nil
			return b, moved
		}
	case in.ageing.OldestFirst(now.Sub(oldest.Since)):
		in.serving = oldest
	}
	return in.serving.Item, moved
}

// frontInOrder is Front for the ordered queue alone.
func (in *Inbox) frontInOrder() (b *Batch, moved bool) {
	for in.ordered.Len() > 0 {
		first := in.ordered.All()[0]
		if m, ok := first.(*marker); ok {
			in.ordered.Drop(1)
			in.markers.Report(m.lane, m.Epoch, m.last, m.summary)
			return nil, true
		}
		switch b = first.(*Batch); {
		case b.Next == b.Len():
			in.ordered.Drop(1)
			in.discard(b)
			moved = true
		case !in.early.admits(&b.Envelope, in.Epoch()):
			in.ordered.Drop(1)
			in.park(b)
		default:
			return b, moved
		}
	}
	return nil, moved
}

// Demand sums up the tuples that wait.
func (in *Inbox) Demand() queue.Demand {
	c, d := in.port.task.Component, queue.Demand{Priority: in.urgent.TopPriority(), Since: deadline.Never}
	if oldest := in.urgent.Oldest(); oldest != nil {
		d.Add(oldest.Item.demand(c))
	}
	for _, m := range in.ordered.All() {
		if e := m.Head(); e.Next < e.Headers.Len() {
			d.Add(e.demand(c))
			break
		}
	}
	return d
}

// Expire gives up the queued tuples whose hard deadline has passed, and returns the next such deadline.
func (in *Inbox) Expire() deadline.Instant {
	var current, serving Message // a call may be reading either
	if in.serving != nil {
		serving = in.serving.Item
	}
	if queued := in.ordered.All(); len(queued) > 0 { // batches that have waited may have been put ahead of it
		current = queued[max(0, slices.IndexFunc(queued, func(m Message) bool { return m.Head().Next > 0 }))]
	}
	due := in.inspectEarly()
	spent := func(m Message) bool {
		e := m.Head()
		emptied := e.due < in.port.task.Now && !in.port.expireIn(e)
		if emptied && m != current && m != serving && !e.Questions.Pending() && e.decoding == nil {
			in.discard(m.(*Batch))
			return true
		}
		due = min(due, e.due)
		return false
	}
	in.ordered.DeleteFunc(spent)
	in.urgent.DeleteFunc(func(b *Batch) bool { return spent(b) })
	in.early.waiting = slices.DeleteFunc(in.early.waiting, spent)
	return due
}

// expireIn expires what it can of one batch, and reports whether any tuple is left.
func (p *Port) expireIn(e *Envelope) (left bool) {
	p.Blocked(false) // so that the blame is up to date
	e.due = deadline.Never
	for i, h := range e.Headers.From(e.Next) {
		if h.Hard && h.Deadline < p.task.Now {
			p.Dequeued(&h, e)
			p.Expire(&h, e.Epoch)
			e.void(i)
			continue
		}
		left = true
		if h.Hard {
			e.due = min(e.due, h.Deadline)
		}
	}
	return left
}

// StartAt sets the first epoch.
func (in *Inbox) StartAt(epoch uint64) { in.markers.StartAt(epoch) }

// Epoch returns the open epoch, which is the oldest that has not ended.
func (in *Inbox) Epoch() uint64 { return in.markers.Open() }

// Hold keeps an epoch from being complete, until Release.
func (in *Inbox) Hold(epoch uint64) { in.holds[epoch]++ }

// Release undoes one Hold.
func (in *Inbox) Release(epoch uint64) {
	in.holds[epoch]--
	if in.holds[epoch] == 0 {
		delete(in.holds, epoch)
	}
}

// Held reports whether the open epoch is held.
func (in *Inbox) Held() bool { return in.holds[in.Epoch()] > 0 }

// HeldEpochs returns how many epochs are held.
func (in *Inbox) HeldEpochs() int { return len(in.holds) }

// Complete reports whether all of the open epoch has arrived and been dealt with.
func (in *Inbox) Complete() bool { return in.markers.Reached() && !in.Held() }

// Ended reports whether every sender's last marker has come.
func (in *Inbox) Ended() bool { return len(in.ended) == in.port.task.Component.Lanes }

// HasEnded reports whether a task sends to this one, and all that it has sent has left the queue.
func (in *Inbox) HasEnded(sender wire.TaskID) bool {
	g := in.port.x.graph
	if !g.HasTask(sender) {
		return false
	}
	return slices.ContainsFunc(g.ByTask[sender].Outputs, func(e *graph.Edge) bool {
		return e.Receiver == in.port.task.Component && in.markers.Ended(e.Lane(sender, false))
	})
}

// Resumes reports whether a later run goes on from the last epoch.
func (in *Inbox) Resumes() bool { return in.stoppedAt > 0 }

// Marker returns what all the markers of a complete epoch say together. Input that is left for a later
// run holds event time still, but not in the epochs before its sender stopped.
func (in *Inbox) Marker() wire.Marker {
	summary, last := in.markers.Peek()
	summary.Behind = summary.Behind || in.behind
	if in.Resumes() && in.Epoch() >= in.stoppedAt {
		summary.Watermark = wire.Watermark{Active: true}
	}
	return wire.Marker{Epoch: in.Epoch(), Last: last, Resumes: last && in.Resumes(), Summary: summary}
}

// EndEpoch passes the marker of a complete epoch on, as [Port.EndEpoch] does, and opens the next epoch.
func (in *Inbox) EndEpoch(m wire.Marker, aggregates bool) {
	in.port.EndEpoch(m, aggregates)
	in.markers.Pass()
	in.early.pile.remove(in.port, in.early.parked[in.Epoch()])
	in.requeue(in.early.parked[in.Epoch()], in.port.marker.Holdup.Slowest)
	delete(in.early.parked, in.Epoch())
}

// Progress says what the open epoch waits for, as far as the queue tells.
func (in *Inbox) Progress() stats.TaskProgress {
	p := stats.TaskProgress{Epoch: in.Epoch()}
	due := func(m Message) bool { return m.Head().Epoch <= p.Epoch }
	if slices.ContainsFunc(in.ordered.All(), due) || in.HasUrgent() && due(in.urgent.Oldest().Item) {
		p.Wait, p.Work = stats.WaitTurn, in.port.stats.Calls
		in.port.ReportCredit(&p)
	}
	return p
}
