package engine

import (
	"sync"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/wire"
)

// parcel is what a channel carries: a *batch of the receiver's type, or a *mark.
type parcel interface {
	head() *envelope
}

// receiver is a role that has inputs.
type receiver interface {
	accept(p parcel)
}

// owner is a role that tuples are acked to.
type owner interface {
	acknowledge(a *wire.Acks)
}

type mail struct {
	parcels []parcel
	acks    []*wire.Acks
	// errands are rare events. They run under the task's lock.
	errands []func()
}

// mailbox is how other goroutines reach a task.
type mailbox struct {
	mu sync.Mutex
	mail
	scheduled bool // the task is on the ready queue, or having its turn
	woken     bool // since its turn began
	watched   bool // it is on the warden's round
	// urgent is set while there are parcels with a priority.
	urgent atomic.Bool
}

func (b *mailbox) beginTurn() {
	b.mu.Lock()
	b.woken = false
	b.mu.Unlock()
}

func (t *task) endTurn(more bool) {
	t.box.mu.Lock()
	again := more || t.box.woken
	t.box.scheduled = again
	t.box.mu.Unlock()
	if again {
		t.w.ready.push(t)
	}
}

// wake makes sure that the task gets a turn that begins after now.
func (t *task) wake() {
	t.box.mu.Lock()
	t.wakeAndUnlock()
}

// wakeFor is wake for a choosy ready queue.
func (t *task) wakeFor(d demand) {
	t.box.mu.Lock()
	t.w.ready.raise(t, d)
	t.wakeAndUnlock()
}

func (t *task) wakeAndUnlock() {
	idle, unwatched := !t.box.scheduled, !t.box.watched
	t.box.scheduled, t.box.woken, t.box.watched = true, true, true
	t.box.mu.Unlock()
	if unwatched {
		t.w.warden.enrol(t)
	}
	if idle {
		t.w.ready.push(t)
	}
}

func (t *task) post(p parcel) {
	due := p.head().due
	t.box.mu.Lock()
	t.box.parcels = append(t.box.parcels, p)
	if t.w.ready.choosy {
		t.w.ready.raise(t, t.demandOf(p.head()))
		t.box.urgent.CompareAndSwap(false, p.head().priority > 0)
	}
	t.wakeAndUnlock()
	t.w.warden.watch(due)
}

func (t *task) postAcks(a *wire.Acks) {
	t.box.mu.Lock()
	t.box.acks = append(t.box.acks, a)
	t.wakeAndUnlock()
}

func (t *task) postErrand(errand func()) {
	t.box.mu.Lock()
	t.box.errands = append(t.box.errands, errand)
	t.wakeAndUnlock()
}

// collect hands the mail to the role.
func (t *task) collect() {
	t.box.mu.Lock()
	m := t.box.mail
	t.box.mail = t.spare
	if t.w.ranked {
		t.box.urgent.Store(false)
	}
	t.box.mu.Unlock()

	t.readClock()
	for _, errand := range m.errands {
		errand()
	}
	if len(m.parcels) > 0 && m.parcels[0].head().Sent != 0 { // a mark does not say when it left
		t.profiler.handOvers.Record(t.now.Sub(m.parcels[0].head().Sent), 1)
	}
	for _, p := range m.parcels {
		t.role.(receiver).accept(p)
	}
	for _, a := range m.acks {
		t.role.(owner).acknowledge(a)
		t.w.acks.Put(a)
	}
	clear(m.errands)
	clear(m.parcels)
	clear(m.acks)
	t.spare = mail{parcels: m.parcels[:0], acks: m.acks[:0], errands: m.errands[:0]}
}
