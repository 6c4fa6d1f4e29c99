package engine

import (
	"math/bits"
	"sort"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// overtaking is how a spout's tuples with a priority get ahead of its backlog.
//
// Such a tuple is put in a ranked queue, and also keeps its place in the backlog, which stays in the
// order of emission. Positions and watermarks follow the backlog's front, and so only ever cover a
// prefix. A checkpoint must hold the effects of exactly that prefix. So where a spout resumes, an
// epoch is not cut until the front has passed all its roots that overtook, and those that come after
// its time is up already belong to a later one.
type overtaking[T any] struct {
	urgent ranked[urgentTuple[T]]
	ageing deadline.Ageing
	// early holds the accounts of the epochs after the current one, as far as they have roots.
	early []epochAccount
	// reach is the ordinal after the furthest tuple that has overtaken, if the spout resumes.
	reach uint64
	// postponedTo is no earlier than the first epoch of any newcomer, to which that moves the tuples of earlier ones.
	postponedTo uint64
	// byBand counts the roots in flight.
	byBand [33]int
	one    [1]T // scratch
}

type urgentTuple[T any] struct {
	arrival
	value T
}

// band groups priorities that are within a factor of two.
func band(priority uint32) int { return bits.Len32(priority) }

// urgentRun is the most tuples with a priority that are admitted before they are sent.
const urgentRun = 64

// enrol puts those of the backlog's last n tuples that have a priority in the ranked queue.
func (s *source[T]) enrol(n int) {
	runs, values := s.backlog.runs.all(), s.backlog.values.all()
	first := len(runs)
	for values = values[len(values)-n:]; n > 0; n -= runs[first].count {
		first--
	}
	for _, a := range runs[first:] {
		if s.profiler.Priorities.Add(a.priority, uint64(a.count)); a.priority > 0 {
			s.urgent.push(deadline.Rank{Priority: a.priority, Since: a.at}, urgentTuple[T]{a, values[0]})
		}
		values = values[a.count:]
	}
}

// clearUrgent deals with a tuple with a priority at the backlog's front, and reports whether it is
// gone: admitted earlier, or shed.
func (s *source[T]) clearUrgent(a *arrival, values []T) bool {
	if s.stillWaits(a) {
		shed := s.shedIfHopeless(a, s.epoch, values)
		if shed {
			s.urgent.remove(s.urgent.oldest)
		}
		return shed
	}
	s.locate(s.parts.pass(a.first), values)
	return true
}

// admitUrgent admits by rank, but for the turns that ageing gives to the oldest tuple.
func (s *source[T]) admitUrgent() bool {
	if !s.fitsUrgent() || s.outOfReserve() {
		return false
	}
	for n := 0; n < urgentRun && s.fitsUrgent(); n++ {
		if a, _ := s.backlog.front(); s.ageing.OldestFirst(s.waited(a)) {
			s.admitOldest(1)
			break // the front must be cleared before it is looked at again
		}
		s.overtake(s.urgent.first())
	}
	return true
}

// admitUrgentFront admits the tuple with a priority at the backlog's front, unless it has gone ahead.
func (s *source[T]) admitUrgentFront(a *arrival) bool {
	waits := s.stillWaits(a)
	if waits {
		s.overtake(s.urgent.oldest)
	}
	return waits
}

func (s *source[T]) stillWaits(front *arrival) bool {
	return s.urgent.len() > 0 && s.urgent.oldest.item.first == front.first
}

// earlyInFlight counts the roots of later epochs. They may be waiting for the current one to end, so
// they must not keep the rest of it out of the window.
func (s *source[T]) earlyInFlight() (roots int) {
	for i := range s.early {
		roots += s.early[i].inFlight
	}
	return roots
}

// mustCut reports whether the window is to let through all that the end of the current epoch waits for. Roots that
// a newcomer has moved to a later epoch fill the window, and may themselves be waiting for that end.
func (s *source[T]) mustCut() bool {
	return s.epoch < s.postponedTo && s.now >= s.cutAt
}

// fitsUrgent reports whether there is a tuple with a priority, and room for the first. It will pass
// the less urgent roots in flight, so those do not count against the window.
func (s *source[T]) fitsUrgent() bool {
	if s.urgent.len() == 0 || s.roots.room() == 0 {
		return false
	}
	ahead := 0
	for _, roots := range s.byBand[band(s.urgent.top()):] {
		ahead += roots
	}
	if ahead >= s.window.Size() {
		s.window.Limited()
	}
	return ahead < s.window.Size()
}

// waited returns how long a tuple has been passed over. One with a hard deadline never comes of
// age, or the more urgent would be shed in its place.
func (s *source[T]) waited(a *arrival) time.Duration {
	if s.patience(a) != deadline.Never {
		return 0
	}
	return s.now.Sub(a.at)
}

// overtake admits a tuple of the ranked queue, or sheds it if it is too late.
func (s *source[T]) overtake(p *place[urgentTuple[T]]) {
	u := s.urgent.remove(p)
	epoch, values := s.bind(u.first), append(s.one[:0], u.value)
	if !s.shedIfHopeless(&u.arrival, epoch, values) {
		s.emit(&u.arrival, epoch, s.parts.id(u.first), values)
		if !s.c.Source.Live {
			s.emitted++
		}
	}
	clear(values)
}

// bind returns the epoch of a tuple that leaves out of turn. Epochs never fall as ordinals rise.
func (s *source[T]) bind(ordinal uint64) uint64 {
	if !s.c.Source.Resumes {
		return s.epoch
	}
	epoch := s.epoch
	if ordinal < s.reach {
		for s.accountOf(epoch).reach <= ordinal {
			epoch++
		}
		return epoch
	}
	if s.now >= s.cutAt {
		epoch += uint64(s.now.Sub(s.cutAt)/s.w.program.spec.Epoch) + 1
	}
	for epoch > s.epoch+uint64(len(s.early)) {
		s.early = append(s.early, epochAccount{})
	}
	if s.w.frontiers.on { // or a successor would emit this tuple a second time
		s.parts.between(s.reach, ordinal+1, func(at stretch) {
			s.w.frontiers.move(s.id, s.before+at.end, at.name, at.after(int(at.end-at.first)))
		})
	}
	s.reach, s.accountOf(epoch).reach = ordinal+1, ordinal+1
	return epoch
}

// cutDue reports whether the current epoch is to end before anything more leaves the backlog.
func (s *source[T]) cutDue() bool {
	return s.now >= s.cutAt && s.passed() >= s.accountOf(s.epoch).reach
}

// owed returns how many tuples must leave the backlog, even in a pause, before epochs can end again.
func (s *source[T]) owed() int { return int(s.reach - min(s.reach, s.passed())) }

func (s *source[T]) demand() demand {
	d := demand{priority: s.urgent.top(), since: deadline.Never}
	if s.backlog.len() > 0 {
		a, _ := s.backlog.front()
		d.since, d.hard = a.at, s.patience(a) != deadline.Never
	}
	return d
}

// id returns the id of the root that a tuple which has not been passed will be.
func (ps *partitions) id(ordinal uint64) uint64 {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	at := ps.from(ordinal)[0]
	return at.salt + uint64(at.offset) + ordinal - at.first
}

// between calls f with the stretches that have positions from one ordinal until another. The last
// is cut short there.
func (ps *partitions) between(first, end uint64, f func(stretch)) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, at := range ps.from(first) {
		if at.first >= end {
			break
		}
		if at.end = min(at.end, end); at.placed {
			f(at)
		}
	}
}

// from returns the stretches that end after an ordinal. The lock must be held.
func (ps *partitions) from(ordinal uint64) []stretch {
	all := ps.ahead.all()
	return all[sort.Search(len(all), func(i int) bool { return all[i].end > ordinal }):]
}
