package keyed

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/gale-stream/gale/internal/base/heap"
)

// Clock is what a timer goes by. Times are in Unix nanoseconds.
type Clock uint8

// The clocks, which package bolt numbers alike.
const (
	EventTime Clock = iota
	ProcessingTime
)

// AtOnce is the time before all others.
const AtOnce = math.MinInt64

var timerParts = [...]string{EventTime: timersPart + "event", ProcessingTime: timersPart + "processing"}

// timer is the key of a timer's entry. The names of its fields are stored. The time is first, so that timers on disk are in its order.
type timer[K comparable] struct {
	At  int64
	Key K
}

func (t timer[K]) owner() K { return t.Key }

// String is for errors, which speak of the key.
func (t timer[K]) String() string { return fmt.Sprint(t.Key) }

// agenda orders the timers of one clock. Many share a time, so it has a heap of the times, and a lane for each.
type agenda[K comparable] struct {
	table *table[timer[K], struct{}]
	lanes lanes[int64]
	// times may also hold times whose lanes are gone.
	times heap.Heap[int64, struct{}]
	// spilled is nil, or the key of a record before which all timers on disk are in memory too. spilledAt is its time.
	spilled   []byte
	spilledAt int64
}

func newAgenda[K comparable](s *Store, clock Clock) *agenda[K] {
	kind, _ := kindFor[timer[K], struct{}](timer[K].owner) // K has passed
	a := &agenda[K]{table: kind.newTable(s, timerParts[clock], timed)}
	if a.table.watcher = a; a.table.disk != nil {
		a.table.disk.evicted = a.evicted
	}
	return a
}

func (a *agenda[K]) added(s slot) {
	at := a.table.at(s).key.At
	if !a.lanes.add(at, s) {
		return
	}
	a.times.Push(at, struct{}{})
	if a.times.Len() > 2*len(a.lanes.heads)+leastWalk {
		a.times = heap.Heap[int64, struct{}]{}
		for at := range a.lanes.heads {
			a.times.Push(at, struct{}{})
		}
	}
}

func (a *agenda[K]) removed(s slot) { a.lanes.remove(a.table.at(s).key.At, s) }

func (a *agenda[K]) evicted(t timer[K]) {
	if a.spilled != nil && t.At > a.spilledAt {
		return
	}
	if record := a.table.disk.recordKey(t); a.spilled == nil || bytes.Compare(record, a.spilled) < 0 {
		a.spilled, a.spilledAt = record, t.At
	}
}

// first returns the earliest timer in memory, or none.
func (a *agenda[K]) first() (at int64, s slot) {
	for a.times.Len() > 0 {
		at, _ = a.times.Min()
		if s = a.lanes.first(at); s != none {
			return at, s
		}
		a.times.Pop()
	}
	return never, none
}

// next returns a time that no timer is earlier than, unless there is no timer.
func (a *agenda[K]) next() (int64, bool) {
	at, s := a.first()
	if a.spilled != nil {
		return min(at, a.spilledAt), true
	}
	return at, s != none
}

// take returns the earliest timer, unless it is after until. It holds the session's lock when it returns.
func (a *agenda[K]) take(session *Session, until int64) (s slot) {
	for {
		session.lock()
		at, s := a.first()
		switch {
		case a.spilled != nil && a.spilledAt <= until && (s == none || a.spilledAt < at):
			session.unlock()
			a.refill(session)
		case at <= until:
			return s
		default:
			return none
		}
	}
}

// refill brings the next timers from disk into memory.
func (a *agenda[K]) refill(session *Session) {
	t, left := a.table, writeAtOnce
	var next []byte
	var e entry[timer[K], struct{}]
	var damage error
	_, end := t.disk.bounds(0, nil)
	err := t.disk.cache.db.Scan(a.spilled, end, func(record, value []byte) bool {
		if e, damage = t.disk.decode(record, value); damage != nil {
			return false
		}
		if left--; left < 0 {
			next = bytes.Clone(record)
			return false
		}
		session.lock()
		if cached, _ := t.find(e.key); cached == nil {
			t.disk.admit(&e, len(record)+len(value))
		}
		session.unlock()
		return true
	})
	if err := errors.Join(err, damage); err != nil {
		t.disk.fail(err)
	}
	session.lock()
	a.spilled, a.spilledAt = next, e.key.At
	session.unlock()
}

// NextTimer returns a time that no timer of a clock is earlier than, unless there is no timer.
func (s *Store) NextTimer(clock Clock) (at int64, ok bool) { return s.agendas[clock].next() }

// LimitTimers has the timers of a clock ignored that are set for a time after last, from now on.
func (s *Store) LimitTimers(clock Clock, last int64) { s.lastTimer[clock] = last }

// timers is a session's access to the timers of both clocks.
type timers[K comparable] struct {
	session *Session
	handles [2]Handle[timer[K], struct{}]
	agendas [2]*agenda[K] // nil if the bolt has no timers
	// fired is the timer that is firing, if that is on clock.
	firing bool
	clock  Clock
	fired  timer[K]
}

func (ts *timers[K]) open(store *Store, session *Session) {
	ts.session = session
	for clock, a := range store.agendas {
		if a != nil {
			ts.agendas[clock] = a.(*agenda[K])
			ts.handles[clock] = ts.agendas[clock].table.handle(session)
		}
	}
}

// last returns the latest time for which a timer may be set. It panics unless the bolt can have timers of the clock.
func (ts *timers[K]) last(clock Clock) int64 {
	switch ts.session.lock(); {
	case int(clock) >= len(ts.agendas):
		ts.session.refuse(fmt.Errorf("there is no clock %d; use bolt.EventTime or bolt.ProcessingTime", clock))
	case ts.agendas[clock] == nil:
		ts.session.refuse(errors.New("the bolt has no OnTimer method, so it can have no timers; add the method, or use bolt.WithTimers"))
	}
	last := ts.session.store.lastTimer[clock]
	ts.session.unlock()
	return last
}

var errTimerLoop = errors.New("OnTimer has set its key a timer that is no later than the one that fired, which would never end")

func (ts *timers[K]) set(key K, clock Clock, at int64) {
	if at > ts.last(clock) {
		return
	}
	if ts.firing && clock == ts.clock && key == ts.fired.Key && at <= ts.fired.At {
		panic(errTimerLoop)
	}
	h, t := &ts.handles[clock], timer[K]{at, key}
	e := h.lock(t)
	switch {
	case e != nil && e.live:
	case h.table.keysMayFail:
		ts.session.unlock()
		h.Set(t, struct{}{})
	default: // what Set would do, without looking for the timer again
		if e == nil {
			e = h.insert(t)
		}
		h.table.remember(e, h.slot, *ts.session.call)
		h.table.setLive(e, h.slot, true)
	}
	ts.session.unlock()
}

// SetTimer sets a timer, unless it is set.
func (s *State[K, V]) SetTimer(key K, clock Clock, at int64) { s.timers.set(key, clock, at) }

// CancelTimer removes a timer, if it is set.
func (s *State[K, V]) CancelTimer(key K, clock Clock, at int64) {
	s.timers.last(clock)
	s.timers.handles[clock].Delete(timer[K]{at, key})
}

// TakeTimer removes the earliest timer of a clock, unless it is after until. The timer is firing until [State.Fired].
func (s *State[K, V]) TakeTimer(clock Clock, until int64) (key K, at int64, ok bool) {
	ts, a := &s.timers, s.timers.agendas[clock]
	taken := a.take(ts.session, until)
	defer ts.session.unlock()
	if taken == none {
		return key, 0, false
	}
	e := a.table.at(taken)
	a.table.erase(e, taken, *ts.session.call)
	ts.firing, ts.clock, ts.fired = true, clock, e.key
	return e.key.Key, e.key.At, true
}

// Fired follows the call for a timer.
func (s *State[K, V]) Fired() { s.timers.firing = false }
