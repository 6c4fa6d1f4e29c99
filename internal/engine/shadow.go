package engine

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// shadow stands between a shadowed sink and its input.
type shadow[In any] struct {
	t       *task
	store   perfguard.Store[held[In]]
	tallies barrier[perfguard.Tally]
	spouts  map[wire.TaskID]int // their numbers in tallies
	full    bool
	waits   stats.Recorder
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
	s.throttle()
}

// throttle pauses the spouts while the store is full. They go on cutting epochs, so it empties.
func (s *shadow[In]) throttle() {
	limit := s.t.c.Calls.Shadow
	if s.full {
		limit = (limit + 1) / 2
	}
	if full := s.store.Len() >= limit; full != s.full {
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
	if sender, ok := s.spouts[m.From]; ok {
		s.tallies.report(sender, m.Epoch, m.Last, m.Roots)
	}
}

// settle readies the results of an epoch, if all its roots have their outcomes.
func (s *shadow[In]) settle(epoch uint64, damage perfguard.Damage) bool {
	if !s.tallies.reached() {
		return false
	}
	roots, _ := s.tallies.peek()
	s.tallies.pass()
	s.store.Settle(epoch, roots, damage)
	return true
}

// take returns the next result of the settled epoch, and whether it meets the guarantee.
func (s *shadow[In]) take() (r perfguard.Result[held[In]], released, ok bool) {
	if r, ok = s.store.Take(); !ok {
		return r, false, false
	}
	s.waits.Record(s.t.now.Sub(r.Value.since), 1)
	s.throttle()
	if released = perfguard.Meets(r.Level, s.t.c.guarantee); released {
		s.t.stats.Released++
	} else {
		s.t.stats.Withheld++
	}
	return r, released, true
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
