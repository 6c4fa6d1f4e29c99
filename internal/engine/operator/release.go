package operator

import (
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/perfguard"
)

// releaser is the [trigger] that gives a shadowed sink the results of its sealed epochs, and then ends each epoch.
type releaser struct{ pair *pair }

func (releaser) alarm() deadline.Instant { return deadline.Never }

func (r releaser) step() bool {
	p := r.pair
	s, e := p.shadow, p.shadow.releasing()
	if e == nil {
		return false
	}
	s.released = e.at
	switch {
	case e.next < len(e.results):
		if p.saturated() {
			return false
		}
		r.releaseNext(e)
		return true
	case len(p.flying)+p.retries.Len() > 0:
		return false
	}
	done, moved := p.stepEnd(s.ending(e))
	if done {
		s.dropReleased()
	}
	return moved
}

// releaseNext hands a result to the sink, or to its handler if it has missed the guarantee.
func (r releaser) releaseNext(e *sealedEpoch) {
	p, index := r.pair, e.next
	result := &e.results[index]
	e.next++
	p.shadow.waits.Record(p.Now.Sub(result.Value), 1)
	if result.Met {
		p.Stats.Released++
	} else {
		p.Stats.Withheld++
	}
	if result.Met || p.user.withheld != nil {
		h := p.Rootless(result.From)
		h.Level = result.Level
		p.launch(&attempt{header: h, epoch: e.Number, values: e.values, at: index, lease: p.Lease(), judged: true, withheld: !result.Met, result: index})
	}
}

// releasing returns the sealed epoch whose results may leave, or nil, as it does for a nil shadow. Where a later
// run could compute the results again, they wait for the epoch's commit.
func (s *shadow) releasing() *sealedEpoch {
	if s == nil || s.sealed.Len() == 0 {
		return nil
	}
	if e, saver := s.sealed.All()[0], s.task.Env.Saver; !saver.Durable || e.Number <= saver.Committed() {
		return e
	}
	return nil
}

// callFor names a call in the release of the oldest sealed epoch, by the index of its result.
func (s *shadow) callFor(index int) outbox.Call {
	e := s.sealed.All()[0]
	return outbox.Call{Writer: e.Writer, Epoch: e.Number, Index: index}
}

// ending returns what EndEpoch is told of an epoch, once the sink has been given its results. Those
// on which it has failed are missing too.
func (s *shadow) ending(e *sealedEpoch) bolt.Epoch {
	if failures := s.task.Stats.Spoiled; s.failures < failures {
		s.store.Forfeit(e.Number)
		s.overlap.lose(perfguard.Damage{}, e.Number)
		s.failures, s.dropped = failures, true
	}
	ending := e.Epoch
	if s.dropped { // perhaps since this epoch was sealed
		ending.Missing = max(ending.Missing, s.store.Missing())
	}
	return ending
}

// dropReleased forgets the oldest sealed epoch, which the sink is done with.
func (s *shadow) dropReleased() {
	e := s.sealed.Pop()
	s.failures, s.waiting, s.bytes = s.task.Stats.Spoiled, s.waiting-len(e.results), s.bytes-e.bytes
	s.task.Port.ForgetDamage(e.Number)
	s.throttle()
}
