package engine

import (
	"fmt"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/deadline"
	"github.com/gale-stream/gale/internal/perfguard"
	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/internal/wire"
)

// shadow stands between a shadowed sink and its input.
type shadow[In any] struct {
	t       *task
	store   perfguard.Store[held[In]]
	tallies barrier[perfguard.Tally]
	spouts  map[wire.TaskID]int // their numbers in tallies
	// sealed holds the settled epochs that have not been released, and waiting counts their results.
	sealed  fifo[*sealed[In]]
	waiting int
	full    bool
	waits   stats.Recorder
	// released is the event time of the latest epoch whose release has begun.
	released eventTime
}

type held[In any] struct {
	value In
	since deadline.Instant
}

func newShadow[In any](t *task) *shadow[In] {
	s := &shadow[In]{t: t, spouts: map[wire.TaskID]int{}}
	for _, c := range t.c.spouts {
		for i := range c.Parallelism {
			s.spouts[c.task(i)] = len(s.spouts)
		}
	}
	s.tallies = newBarrier(len(s.spouts), perfguard.Tally.Plus)
	return s
}

// begin sets the first epoch. With checkpoints, spouts tell a newcomer of all those since the last.
func (s *shadow[In]) begin(epoch uint64) {
	if w := s.t.w; w.saver.on {
		epoch = w.restored + 1
	}
	s.tallies.startAt(epoch)
}

// hold keeps a tuple until its epoch is settled. That finishes it, as far as its root is concerned.
func (s *shadow[In]) hold(a *attempt[In]) {
	r := perfguard.Result[held[In]]{Value: held[In]{value: a.value, since: s.t.now}, From: a.epoch, Level: 1}
	if h := &a.header; h.Owner == wire.NoOwner {
		r.From, r.Level = h.Seq, h.Level
	} else {
		s.t.finish(&h.Terms, a.epoch, h.Ticket)
	}
	if a.stray {
		r.Level = 0
	}
	s.store.Hold(a.epoch, r)
	s.t.w.activity.note()
	s.throttle()
}

// throttle pauses the spouts while the store is full. They go on cutting epochs, so it empties.
func (s *shadow[In]) throttle() {
	limit := s.t.c.Calls.Shadow
	if s.full {
		limit = (limit + 1) / 2
	}
	if full := s.store.Len()+s.waiting >= limit; full != s.full {
		s.full = full
		s.tellSpouts()
	}
}

func (s *shadow[In]) tellSpouts() {
	for id := range s.spouts {
		s.t.w.tell(id, &wire.Control{Pause: &wire.Pause{From: s.t.id, To: id, Full: s.full}})
	}
}

func (s *shadow[In]) tally(m *wire.Settled) {
	if sender, ok := s.spouts[m.From]; ok && (!m.Alone || m.Epoch-1 <= s.tallies.through[sender]) {
		s.tallies.report(sender, m.Epoch, m.Last, m.Roots)
	}
}

// settle gives the results of an epoch their levels and seals them, if all its roots have their outcomes.
func (s *shadow[In]) settle(e bolt.Epoch, at eventTime, damage perfguard.Damage) bool {
	for s.tallies.open <= e.Number {
		if !s.tallies.reached() {
			return false
		}
		roots, _ := s.tallies.peek()
		if epoch := s.tallies.open; epoch == e.Number {
			s.store.Settle(epoch, roots, damage)
		} else { // what befell it was known only to the task that this one replaces
			s.store.Settle(epoch, roots, perfguard.Damage{From: s.t.c.lostFrom(s.t.w.restored), Loss: 1, Lasting: true})
		}
		s.tallies.pass()
	}
	e.Writer = fmt.Sprintf("%s/%s/%d", s.t.w.run, s.t.c.Name, s.t.index)
	results := s.store.Take()
	s.sealed.push(&sealed[In]{Epoch: e, at: at, results: results})
	s.waiting += len(results)
	return true
}

func (p *pair[In, Out]) settled(m *wire.Settled) {
	if p.shadow != nil {
		p.shadow.tally(m)
	}
}

func (p *pair[In, Out]) report(s *stats.Snapshot) {
	if p.shadow != nil {
		s.ReleaseWait = s.ReleaseWait.Plus(p.shadow.waits.Histogram())
	}
}
