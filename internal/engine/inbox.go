package engine

import (
	"slices"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// inbox is the queue of a task that has inputs, and its account of the epochs in it.
type inbox[T any] struct {
	t     *task
	queue fifo[parcel]
	marks barrier[wire.Summary]
	// urgent holds the batches with a priority, and serving is the one that front last chose.
	urgent  ranked[*batch[T]]
	serving *place[*batch[T]]
	ageing  deadline.Ageing
	// busy counts, by epoch, what has left the queue and is not done: parked batches, calls that
	// wait, retries, and forks.
	busy map[uint64]int
	// ended holds the senders whose last mark is here, if only in the queue.
	ended map[int]struct{}
	// stoppedAt is the first epoch with which one of those has ended although it has more input, which
	// a later run will read. It is 0 if none has.
	stoppedAt uint64

	// An aligned inbox parks the batches of later epochs until the open one has ended. It returns
	// their credit, or a sender might never get to the mark that is waited for. The spouts' windows
	// bound them instead.
	aligned bool
	parked  map[uint64][]parcel
}

func newInbox[T any](t *task) inbox[T] {
	return inbox[T]{
		t: t, marks: newBarrier(t.c.senders, wire.Summary.Beside), ageing: t.w.newAgeing(),
		busy: map[uint64]int{}, ended: map[int]struct{}{}, parked: map[uint64][]parcel{},
	}
}

func (in *inbox[T]) push(p parcel) {
	if m, ok := p.(*mark); ok {
		if m.last {
			in.ended[m.sender()] = struct{}{}
		}
		if m.resumes && (!in.resumes() || m.Epoch < in.stoppedAt) {
			in.stoppedAt = m.Epoch
		}
	} else if b := p.(*batch[T]); in.t.finished {
		in.turnAway(b)
		return
	} else if b.Epoch < in.marks.open { // it was meant for the task that this one replaces
		b.Epoch, b.stray = in.marks.open, true
	}
	if d := p.head().decoding; d != nil {
		in.t.asides.waiting.push(d)
	}
	if p.head().priority > 0 {
		in.pushUrgent(p.(*batch[T]))
	} else {
		in.queue.push(p)
	}
}

// turnAway loses tuples that come after the end, from a sender that was started again.
func (in *inbox[T]) turnAway(b *batch[T]) {
	for _, h := range b.headers.From(0) {
		in.t.miss(&h, b.Epoch, wire.Cause{Outcome: outcome.Lost, Component: in.t.c.id, Error: "it had already finished"})
	}
	in.discard(b)
}

// frontInOrder is [inbox.front] for the marks, and the batches with no priority.
func (in *inbox[T]) frontInOrder() (b *batch[T], moved bool) {
	for in.queue.len() > 0 {
		p := in.queue.all()[0]
		if m, ok := p.(*mark); ok {
			in.queue.drop(1)
			in.marks.report(m.sender(), m.Epoch, m.last, m.passage)
			return nil, true
		}
		b = p.(*batch[T])
		switch {
		case b.next == len(b.values):
			in.queue.drop(1)
			in.discard(b)
			moved = true
		case in.aligned && b.Epoch > in.marks.open:
			in.queue.drop(1)
			in.park(b)
		default:
			return b, moved
		}
	}
	return nil, moved
}

func (in *inbox[T]) park(b *batch[T]) {
	in.t.credit(&b.envelope, len(b.values))
	b.parked = true
	in.parked[b.Epoch] = append(in.parked[b.Epoch], b)
	in.hold(b.Epoch)
}

func (in *inbox[T]) discard(b *batch[T]) {
	in.t.credit(&b.envelope, len(b.values))
	if b.parked {
		in.release(b.Epoch)
	}
	b.recycle()
}

// hold keeps an epoch from ending until release.
func (in *inbox[T]) hold(epoch uint64) { in.busy[epoch]++ }

func (in *inbox[T]) release(epoch uint64) {
	if in.busy[epoch]--; in.busy[epoch] == 0 {
		delete(in.busy, epoch)
	}
}

// complete reports whether all of the open epoch has arrived and been dealt with.
func (in *inbox[T]) complete() bool { return in.marks.reached() && in.busy[in.marks.open] == 0 }

// resumes reports whether a later run goes on from the last epoch.
func (in *inbox[T]) resumes() bool { return in.stoppedAt > 0 }

// peek returns what the marks say of a complete epoch, and whether it is the last. Input that is left
// for a later run holds event time still, but not in the epochs before its sender stopped.
func (in *inbox[T]) peek() (passage wire.Summary, last bool) {
	if passage, last = in.marks.peek(); in.resumes() && in.marks.open >= in.stoppedAt {
		passage.Watermark = wire.Watermark{Active: true}
	}
	return passage, last
}

// endEpoch passes the mark of a complete epoch on, with what [inbox.peek] has said of it.
func (in *inbox[T]) endEpoch(passage wire.Summary, last, aggregates bool) {
	in.t.endEpoch(wire.Marker{Epoch: in.marks.open, Last: last, Resumes: last && in.resumes(), Summary: passage}, aggregates)
	in.marks.pass()
	ordinary := slices.DeleteFunc(in.parked[in.marks.open], func(p parcel) bool {
		if p.head().priority > 0 {
			in.rank(p.(*batch[T]))
		}
		return p.head().priority > 0
	})
	in.queue.pushFront(ordinary...)
	delete(in.parked, in.marks.open)
}

// expire gives up the queued tuples whose hard deadline has passed, and returns the next one.
func (in *inbox[T]) expire() deadline.Instant {
	due := deadline.Never
	var current, serving parcel // a call may be reading either
	if in.serving != nil {
		serving = in.serving.item
	}
	if in.queue.len() > 0 {
		current = in.queue.all()[0]
	}
	spent := func(p parcel) bool {
		e := p.head()
		if e.due < in.t.now && !in.sweep(e) && p != current && p != serving && !e.questions.asked && e.decoding == nil {
			in.discard(p.(*batch[T]))
			return true
		}
		due = min(due, e.due)
		return false
	}
	in.queue.deleteFunc(spent)
	in.urgent.deleteFunc(func(b *batch[T]) bool { return spent(b) })
	for epoch, parked := range in.parked {
		in.parked[epoch] = slices.DeleteFunc(parked, spent)
	}
	return due
}

// sweep expires what it can of one batch, and reports whether any tuple is left.
func (in *inbox[T]) sweep(e *envelope) (left bool) {
	t := in.t
	t.blocked()
	e.due = deadline.Never
	for i, h := range e.headers.From(e.next) {
		switch {
		case h.Hard && h.Deadline < t.now:
			t.dequeue(&h, e)
			t.expire(&h, e.Epoch)
			e.void(i)
		case h.Hard:
			e.due = min(e.due, h.Deadline)
			fallthrough
		default:
			left = true
		}
	}
	return left
}
