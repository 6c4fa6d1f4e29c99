package window

import (
	"math"
	"time"

	"github.com/gale-stream/gale/bolt"
)

// spot says how a tuple changes its key's windows. It holds all that depends on a clock or on the keeper's fields, so
// the change can be made again later.
type spot struct {
	// start and end are the span that the tuple's pane will have. It takes the place of all panes that it overlaps.
	start, end int64
	first      uint64
	early, due int64
	terms      *terms
}

// effect is what [keeper.put] has done with a tuple.
type effect uint8

const (
	straggled effect = iota
	// updated means that it is in the state, and folded that it is only in the copy, which has yet to be set.
	updated
	folded
)

// put adds a tuple that covers the epochs from first on. Count windows ignore its time.
//
// o is a copy of its key's state, which is empty for a new key. The caller reads and sets that, since a call through
// the keeper's interface would copy it several times more.
func (k *keeper[K, T, S, A]) put(key K, o *open[S], v *T, at int64, first uint64) effect {
	if k.kind == byCount {
		at = o.Seen
	}
	s := spot{start: o.Newest.Start, end: o.Newest.End, first: first, early: o.Newest.Early, due: o.Due, terms: o.Terms}
	switch {
	case !o.Newest.holds(at) || at < k.closed:
		if !k.place(key, o, &s, at) {
			return straggled
		}
	case k.kind == bySession:
		s.end = max(s.end, at+k.size)
	}
	if k.early > 0 && s.early == 0 && k.lastEnd(s.start, s.end) > k.closed {
		s.early = nextMultiple(k.early, k.now())
		k.state.SetTimer(key, bolt.ProcessingTime, time.Unix(0, s.early))
	}
	if k.kind == byCount && at+1 == s.end && s.end >= s.due {
		k.wakeAtEpochEnd(key)
	}
	if k.inPlace {
		k.update(key, s, *v)
		return updated
	}
	k.apply(key, o, &s, v)
	return folded
}

// update is apart from put so that only this path allocates.
func (k *keeper[K, T, S, A]) update(key K, s spot, v T) {
	k.state.Update(key, func(o *open[S]) { k.apply(key, o, &s, &v) })
}

// apply makes a change. It reads nothing of the keeper that moves.
func (k *keeper[K, T, S, A]) apply(key K, o *open[S], s *spot, v *T) {
	if o.Due, o.Terms = s.due, s.terms; k.kind == byCount {
		o.Seen++
	}
	if s.start == o.Newest.Start && !o.empty() {
		k.add(key, &o.Newest, s, v)
		return
	}
	from, to := o.touching(s.start, s.end)
	p := pane[S]{Start: s.start, First: math.MaxUint64}
	if from < to {
		p = *o.pane(from)
	}
	for i := from + 1; i < to; i++ {
		next := o.pane(i)
		tuples, first := p.Tuples+next.Tuples, min(p.First, next.First)
		p = k.fold.merge(key, p, *next)
		p.Tuples, p.First = tuples, first
	}
	p.Start, p.Grown = s.start, p.id()-s.start
	k.add(key, &p, s, v)
	o.replace(from, to, p)
}

func (k *keeper[K, T, S, A]) add(key K, p *pane[S], s *spot, v *T) {
	p.Value = k.fold.add(key, p.id(), p.Tuples, p.Value, *v)
	p.End, p.Tuples, p.First, p.Early = s.end, p.Tuples+1, min(p.First, s.first), s.early
}

// place finds the spot of any tuple, sets the timers that it needs, and returns false for a straggler.
func (k *keeper[K, T, S, A]) place(key K, o *open[S], s *spot, at int64) bool {
	due := o.Due
	if o.empty() {
		due, s.terms = forever, k.terms
	}
	s.early, s.due = 0, due
	if k.kind == bySession && !k.placeInSession(o, s, at) || k.kind != bySession && !k.placeInPane(o, s, at) {
		return false
	}
	if at < k.closed {
		k.noteCorrections(key, s, at)
	}
	switch {
	case k.kind == byCount:
		if o.empty() {
			k.state.SetTimer(key, bolt.ProcessingTime, k.flushTime())
		}
	case s.due < due:
		if due != forever {
			k.state.CancelTimer(key, k.closes, time.Unix(0, due+k.grace))
		}
		k.wake(key, s.due)
	case due <= k.closed: // Its timer is there, unless the call for it has failed.
		k.wake(key, due)
	}
	return true
}

func (k *keeper[K, T, S, A]) placeInPane(o *open[S], s *spot, at int64) bool {
	if i, to := o.touching(at, at+1); i < to {
		p := o.pane(i)
		s.start, s.end, s.early = p.Start, p.End, p.Early
	} else {
		s.start, s.end = k.paneAt(at)
		if i > 0 { // The rules of a time zone may have changed since its neighbours were cut.
			s.start = max(s.start, o.pane(i-1).End)
		}
		if i < o.count() {
			s.end = min(s.end, o.pane(i).Start)
		}
		s.first = min(s.first, k.firstEpoch(s.start))
	}
	switch last := k.lastEnd(s.start, s.end); {
	case last <= k.closed:
		return last > k.expired()
	case k.overlaps():
		s.due = min(s.due, k.nextEnd(max(at, k.closed)))
	default:
		s.due = min(s.due, last)
	}
	return true
}

// placeInSession keeps the sessions of a key apart, and the bounds of a closed one as they are. So a tuple that is so
// old that it might belong to a forgotten session is taken only into a session that spans it.
func (k *keeper[K, T, S, A]) placeInSession(o *open[S], s *spot, at int64) bool {
	s.start, s.end = at, at+k.size
	from, to := o.touching(s.start, s.end)
	spanned := from < to && o.pane(from).holds(at)
	if at < k.expired() && !spanned {
		return false
	}
	if from < to {
		p := o.pane(from)
		if p.End <= k.closed {
			s.start, s.end, s.early = p.Start, p.End, p.Early
			return spanned && p.End > k.expired()
		}
		s.start, s.end, s.early = min(at, p.Start), max(s.end, o.pane(to-1).End), p.Early
	}
	if s.start == at {
		s.first = min(s.first, k.firstEpoch(at-k.size))
	}
	switch {
	case s.end <= k.closed || spanned:
	case k.watchesStarts():
		s.due = min(s.due, s.start+1)
	default:
		s.due = min(s.due, s.end)
	}
	return true
}

// noteCorrections records the windows of a late tuple whose final results have gone out, if they had any.
func (k *keeper[K, T, S, A]) noteCorrections(key K, s *spot, at int64) {
	first, last := s.end, min(k.lastEnd(s.start, s.end), k.closed, s.due-1)
	if k.overlaps() {
		first = k.nextEnd(max(at, k.expired()))
	}
	for end := first; end <= last; end += max(1, k.slide) {
		k.corrections.Set(key, end, struct{}{})
	}
	if first <= last {
		k.wakeAtEpochEnd(key)
	}
}

// firstEpoch returns the first epoch that a window with the given start covers, whatever arrived.
func (k *keeper[K, T, S, A]) firstEpoch(start int64) uint64 {
	if k.kind == byCount {
		return math.MaxUint64
	}
	return k.timeline.First(start)
}
