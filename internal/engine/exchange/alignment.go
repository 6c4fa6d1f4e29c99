package exchange

import (
	"slices"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

// Alignment says which tuples wait at a task until their epoch is the open one. Only a task that acts on
// the ends of epochs needs that.
type Alignment uint8

const (
	// NoneWait is for a task that does nothing at the end of an epoch.
	NoneWait Alignment = iota
	// LiveOvertake lets live tuples pass, so that a root which is slow to end its epoch holds up no other.
	LiveOvertake
	// LiveWaitBriefly has a tuple with a hard deadline wait for a quarter of its time. After that they all pass,
	// until the ends of epochs have caught up with them.
	LiveWaitBriefly
	// AllWait lets nothing pass.
	AllWait
)

// early holds the batches that have come before their epoch is open. Their credit has been returned, or
// a sender might never get to the marker that they wait for. The spouts' windows bound them instead, and
// where they have no roots the task's [pile].
type early struct {
	alignment Alignment
	parked    map[uint64][]Message
	pile      pile
	// waiting holds those with a hard deadline, in the order in which they came. They pass at passAt.
	waiting []Message
	passAt  deadline.Instant
	// ahead is the latest epoch of which a batch has been let through early.
	ahead uint64
}

// Align sets which tuples wait for their epoch. It must come before any does.
func (in *Inbox) Align(a Alignment) {
	in.early.alignment = a
	in.port.hoard.byEpoch = in.port.hoard.byEpoch || a != NoneWait
}

// Ahead returns the latest epoch of which tuples may have been taken before it was open.
func (in *Inbox) Ahead() uint64 { return in.early.ahead }

// Aligned reports whether any tuples wait for their epoch.
func (in *Inbox) Aligned() bool { return in.early.alignment != NoneWait }

// admits reports whether a batch may be taken now, as far as its epoch goes.
func (e *early) admits(b *Envelope, open uint64) bool {
	switch {
	case e.alignment == NoneWait, b.Epoch <= open:
		return true
	case e.alignment == LiveOvertake && (b.hard || b.fallback), e.alignment == LiveWaitBriefly && b.hard && e.ahead > open:
		e.ahead = max(e.ahead, b.Epoch)
		return true
	}
	return false
}

func (in *Inbox) park(b *Batch) {
	e := &in.early
	in.port.creditUpTo(&b.Envelope, b.Len())
	if !e.pile.add(in.port, &b.Envelope) {
		in.discard(b)
		return
	}
	in.holdFor(b)
	if !b.hard {
		e.parked[b.Epoch] = append(e.parked[b.Epoch], b)
		return
	}
	e.waiting = append(e.waiting, b)
	if e.alignment == LiveWaitBriefly && b.due != deadline.Never {
		e.passAt = min(e.passAt, b.Sent.Add(b.due.Sub(b.Sent)/4))
		in.port.task.InspectAt(e.passAt)
	}
}

// inspectEarly lets the batches with a hard deadline pass if they have waited long enough. It returns when to look again.
func (in *Inbox) inspectEarly() deadline.Instant {
	e := &in.early
	if len(e.waiting) == 0 {
		return deadline.Never
	}
	keeper := in.awaited()
	for _, m := range e.waiting {
		m.Head().keptBy(keeper, in.port.task.Now)
	}
	if in.port.task.Now >= e.passAt {
		e.ahead = max(e.ahead, in.Epoch()+1)
		in.requeue(nil, keeper)
		in.port.task.Wake()
	}
	return e.passAt
}

// requeue puts some parked batches back at the front of the queues, with all that have a hard deadline. Their
// wait is due to the given component.
func (in *Inbox) requeue(parked []Message, keeper uint16) {
	e := &in.early
	parked, e.waiting, e.passAt = append(e.waiting, parked...), nil, deadline.Never
	ordinary := slices.DeleteFunc(parked, func(m Message) bool {
		b := m.(*Batch)
		b.keptBy(keeper, in.port.task.Now)
		if b.rank > 0 {
			in.enqueue(b)
		}
		return b.rank > 0
	})
	in.ordered.PushFront(ordinary...)
}

// awaited returns a component whose marker the open epoch lacks, or else the task's own.
func (in *Inbox) awaited() uint16 {
	t := in.port.task
	for _, e := range in.port.x.graph.Edges {
		if e.Receiver != t.Component || e.Grouping == spec.Return {
			continue
		}
		for i := range e.Sender.Parallelism {
			if in.markers.Through(e.Lane(e.Sender.Task(i), false)) < in.Epoch() {
				return e.Sender.ID
			}
		}
	}
	return t.Component.ID
}
