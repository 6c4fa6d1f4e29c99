package engine

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// refill takes what the spout has emitted into the backlog, if that has room.
func (s *source[T]) refill() {
	// A waiting source reads only a little ahead, so that a drain is soon over.
	most, room := 1, min(s.window.Size(), 2*maxBatch)
	if s.c.Source.Live {
		most, room = maxBacklog, maxBacklog/4
	} else if len(s.c.Mappings) > 0 { // only what has been read can overtake
		most = maxBatch
	}
	if s.backlog.len() < most && !s.exhausted && !s.awaitsObserver() {
		var n int
		n, s.exhausted = s.intake.take(&s.backlog, room)
		if n > 0 {
			s.takenIn = s.epoch
			s.w.activity.note()
		}
		if len(s.c.Mappings) > 0 {
			s.enrol(n)
		}
		if s.taken += uint64(n); !s.c.Source.Live { // its tuples become roots when they are admitted
			return
		}
		s.emitted += uint64(n)
		for runs := s.backlog.runs.all(); n > 0; runs = runs[:len(runs)-1] {
			a := &runs[len(runs)-1]
			s.sweepAt, n = min(s.sweepAt, s.patience(a)), n-a.count
			if a.notice != nil { // whose records are counted when it is heeded
				s.emitted--
			}
		}
	}
}

// awaitsObserver reports whether the spout must read no further until Observe has caught up. The last
// tuples of an input that ends get further room, or a hung Observe would never meet its time limit.
func (s *source[T]) awaitsObserver() bool {
	if s.observer == nil || s.c.Source.Live || !s.observer.full() {
		return false
	}
	ending := s.reading().Err() != nil || s.intake.sawEOF()
	return !ending || s.observer.behind() >= maxUnobserved+maxBacklog
}

// patience returns until when a tuple in the backlog is worth admitting.
func (s *source[T]) patience(a *arrival) deadline.Instant {
	if !s.c.Source.Live || a.within == 0 {
		return deadline.Never
	}
	return a.at.Add(s.window.Patience(a.within - s.c.Source.Margin))
}

// shed drops the tuples of the backlog that could no longer finish in time. Those are nearly always
// at the front; the rest is swept less often, for tuples that brought their own timing. It also heeds
// the notices at the front.
func (s *source[T]) shed() bool {
	before := s.backlog.len()
	for s.backlog.len() > 0 && !s.cutDue() && !s.halted {
		a, values := s.backlog.front()
		if a.notice != nil {
			s.heed(a, values)
		} else if a.priority > 0 && !s.clearUrgent(a, values) || a.priority == 0 && !s.shedIfHopeless(a, s.epoch, values) {
			break
		}
		s.backlog.drop(len(values))
	}
	if s.now >= s.sweepAt && s.rewinds() { // a root beyond the checkpoint's position must not be in its ledger
		s.sweepAt = deadline.Never
	} else if s.now >= s.sweepAt {
		s.sweepAt = deadline.Never
		s.backlog.deleteFunc(func(a *arrival, values []T) bool {
			if a.priority > 0 {
				return false
			}
			shed := s.shedIfHopeless(a, s.epoch, values)
			if !shed {
				s.sweepAt = min(s.sweepAt, s.patience(a))
			}
			return shed
		})
		// A sweep takes time, so the longer the backlog, the rarer.
		s.sweepAt = max(s.sweepAt, s.now.Add(minRest+time.Duration(s.backlog.len())*time.Microsecond))
	}
	return s.backlog.len() < before
}

func (s *source[T]) shedIfHopeless(a *arrival, epoch uint64, values []T) bool {
	if s.patience(a) >= s.now {
		return false
	}
	v := verdict{
		Cause:   wire.Cause{Outcome: outcome.Shed, Component: s.bottleneck, Error: "it could not have finished in time"},
		latency: max(s.now.Sub(a.at), a.within), priority: a.priority,
	}
	if a.stale {
		v.Component, v.Error = s.c.id, "it was emitted after its deadline"
	}
	s.parts.see(&s.parts.shed, a.first, len(values), s.now)
	s.account(&v, epoch, len(values))
	if s.unseen(v.Outcome) {
		s.keepTrace(&v, a.within, s.firstHop(a.at))
	}
	for i := 0; s.roots.keepValues && i < len(values); i++ {
		s.tell(values[i], &v)
	}
	return true
}

// admit makes roots of as many tuples as there is room for.
func (s *source[T]) admit() bool {
	if s.backlog.len() == 0 {
		return false
	}
	switch held := len(s.pausers) > 0 && s.reading().Err() == nil || s.paused() || s.awaitsCommit(); {
	case held && s.owed() == 0:
		return false
	case !held && s.admitUrgent():
		return true
	case s.blocked():
		return false
	}
	most := min(s.backlog.len(), maxBatch, s.roots.room())
	if room := s.window.Size() - s.roots.inFlight + s.earlyInFlight(); room < most && !s.mustCut() {
		s.window.Limited()
		if most = room; !s.c.Source.Live && room < s.window.Step(maxBatch) {
			return false
		}
	}
	return s.admitOldest(most)
}

// admitOldest admits from the front of the backlog, as far as the next tuple with a priority.
func (s *source[T]) admitOldest(most int) bool {
	admitted := 0
	for admitted < most && !s.cutDue() {
		a, values := s.backlog.front()
		if a.priority > 0 {
			return s.admitUrgentFront(a) || admitted > 0
		}
		if a.notice != nil || s.patience(a) < s.now {
			break
		}
		at := s.parts.pass(a.first)
		values = values[:min(len(values), most-admitted, int(at.end-at.first))]
		s.locate(at, values)
		if !s.c.Source.Live {
			s.emitted += uint64(len(values))
		}
		s.emit(a, s.epoch, at.salt+uint64(at.offset), values)
		s.backlog.drop(len(values))
		admitted += len(values)
	}
	return admitted > 0
}

// locate moves event time and the frontier past the first tuples of a stretch, which are admitted next.
func (s *source[T]) locate(at stretch, values []T) {
	s.parts.see(at.partition, at.first, len(values), s.now)
	s.moveFrontier(at, len(values))
}

func (s *source[T]) moveFrontier(at stretch, n int) {
	if s.w.frontiers.on && s.c.Source.Resumes && at.placed {
		s.w.frontiers.move(s.id, s.before+at.first+uint64(n), at.name, at.after(n))
	}
}

// repeat is a lost root that is to be emitted again.
type repeat[T any] struct {
	value    T
	id       uint64
	priority uint32
}

// repeat emits the next lost root as a new one, and reports whether it did.
func (s *source[T]) repeat() bool {
	if s.repeats.len() == 0 || s.roots.room() == 0 || s.blocked() {
		return false
	}
	r := s.repeats.pop()
	s.emitted++
	s.emit(&arrival{at: s.now, within: s.c.Source.Deadline, priority: r.priority}, s.epoch, r.id, []T{r.value})
	if s.repeats.len() == 0 {
		s.heldUntil = s.epoch
	}
	return true
}

// emitCohort makes one cohort of the values, whose ids rise from the given one, and sends them.
func (s *source[T]) emitCohort(a *arrival, epoch, id uint64, values []T, followed bool) {
	c := cohort{
		origin: id - s.roots.head, epoch: epoch, priority: a.priority,
		started: s.now, admitted: s.now, finished: s.now, deadline: deadline.Never,
	}
	if s.c.Source.Live {
		c.started = a.at
	}
	if a.within > 0 {
		c.deadline = c.started.Add(a.within - s.c.Source.Margin)
	}
	if followed {
		c.path = s.firstHop(c.started)
	}
	terms := wire.Terms{
		Deadline: c.deadline, Hard: s.c.Source.Live && a.within > 0, Level: 1, Origin: c.origin, Priority: a.priority,
		Owner: s.id, Source: s.c.id, Trail: wire.Trail{Slowest: s.c.id, Path: c.path},
	}
	if terms.Hard {
		s.oldest = min(s.oldest, c.deadline)
	}
	s.tickets = s.roots.nextTickets(s.tickets, len(values))
	s.roots.add(c, values)
	s.byBand[band(c.priority)] += len(values)
	s.accountOf(epoch).inFlight += len(values)
	s.record(c.deadline, s.roots.tail, s.tickets...)
	if a.fault != nil {
		s.fail(&wire.Header{Ticket: s.tickets[0], Terms: terms}, epoch, a.fault)
		return
	}
	s.out.pass(&terms, epoch, values, s.tickets...)
}
