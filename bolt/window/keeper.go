package window

import (
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
)

// The times before and after all others. Adding a few of a shape's spans to either cannot overflow.
const (
	never   = math.MinInt64 + 4*int64(maxSpan)
	forever = math.MaxInt64 - 4*int64(maxSpan)
)

// store is what a keeper needs of a bolt.State.
type store[K comparable, V any] interface {
	Lookup(K) (V, bool)
	Peek(K) (V, bool)
	Set(K, V)
	Delete(K)
	All() iter.Seq2[K, V]
}

// keeper keeps the open windows of one task. It has no clock: times and epochs are arguments.
//
// All that must survive is in the state. The agendas and the timeline are derived from it by load.
type keeper[K comparable, T, A any] struct {
	Shape
	fold[T, A]
	state  store[K, open[A]]
	agenda agenda[K]
	// starts files keys under the start of their oldest session, if sessions keep their tuples.
	starts agenda[K]
	// staleAfter is how many more entries it may take before it is made anew. One long session would
	// otherwise keep those of all that have closed behind it.
	staleAfter int
	timeline   timeline
	// closed is the time up to which windows have closed.
	closed int64
}

// closing is a window's result, with the first epoch that it covers.
type closing[K comparable, A any] struct {
	Result[K, A]
	first uint64
	// failed is why it has no value, if merge has panicked.
	failed error
}

func (k *keeper[K, T, A]) load() {
	k.agenda, k.staleAfter = agenda[K]{}, 0
	firsts := map[int64]uint64{}
	for key, o := range k.state.All() {
		k.schedule(key, &o)
		if k.kind != byCount {
			for _, p := range o.detach(never) {
				firsts[p.Start] = max(firsts[p.Start], p.First)
			}
		}
	}
	var bounds []bound
	for start, first := range firsts {
		bounds = append(bounds, bound{start, first})
	}
	k.timeline = newTimeline(bounds)
}

// advance moves the clock on. The windows that end by then, with their grace, take no more tuples.
func (k *keeper[K, T, A]) advance(now int64) { k.closed = max(k.closed, now-k.grace) }

// slot returns the time under which a key belongs on the agenda, if it does.
func (k *keeper[K, T, A]) slot(o *open[A]) int64 {
	switch {
	case k.kind != byCount:
		return o.Due
	case o.Seen >= o.Due:
		return never
	}
	return forever
}

func (k *keeper[K, T, A]) schedule(key K, o *open[A]) {
	if slot := k.slot(o); slot != forever {
		k.agenda.file(key, slot)
	}
}

func (k *keeper[K, T, A]) fileStart(key K, o *open[A], filed int64) {
	if k.kind == bySession && k.keeps && o.start() != filed {
		k.starts.file(key, o.start())
		k.staleAfter--
	}
}

// earliest returns the earliest time that a later result may have, or a tuple in it if it keeps them.
func (k *keeper[K, T, A]) earliest() int64 {
	switch {
	case !k.keeps:
		return k.closed
	case k.kind == byTime:
		return k.nextEnd(k.closed) - k.size
	}
	if k.staleAfter <= 0 {
		k.starts, k.staleAfter = agenda[K]{}, 64
		for key, o := range k.state.All() {
			k.starts.file(key, o.start())
			k.staleAfter += 2
		}
	}
	start, ok := k.starts.first(func(key K, start int64) bool {
		o, _ := k.state.Peek(key)
		return o.start() == start
	})
	if !ok {
		return k.closed
	}
	return min(start, k.closed)
}

// put adds a tuple that covers the epochs from first on, and returns false for a straggler.
// Count windows ignore its time.
func (k *keeper[K, T, A]) put(key K, v T, at int64, first uint64) bool {
	var o open[A]
	if k.inPlace {
		o, _ = k.state.Lookup(key)
	} else {
		o, _ = k.state.Peek(key)
	}
	filed, began := k.slot(&o), o.start()
	if o.empty() {
		o.Due, filed = forever, forever
	}
	switch k.kind {
	case byCount:
		o.Due = min(o.Due, k.nextEnd(o.Seen))
		k.putInPane(&o, v, o.Seen, first)
		o.Seen++
	case byTime:
		if at < k.closed && k.lastStart(at)+k.size <= k.closed {
			return false
		}
		if from := max(at, k.closed); from < o.Due-k.slide {
			o.Due = k.nextEnd(from)
		}
		k.putInPane(&o, v, at, first)
	case bySession:
		if !k.putInSession(&o, v, at, first) {
			return false
		}
		o.Due = min(o.Due, at+k.size)
	}
	k.state.Set(key, o)
	if k.slot(&o) != filed {
		k.schedule(key, &o)
	}
	k.fileStart(key, &o, began)
	return true
}

func (k *keeper[K, T, A]) count(p *pane[A], v T, first uint64) {
	p.Value, p.Tuples, p.First = k.add(p.Value, v), p.Tuples+1, min(p.First, first)
}

func (k *keeper[K, T, A]) putInPane(o *open[A], v T, at int64, first uint64) {
	if at >= o.Newest.Start && at < o.Newest.End {
		k.count(&o.Newest, v, first)
		return
	}
	panes := o.detach(at)
	i, to := touching(panes, at, at+1)
	if i == to {
		start, end := k.paneAt(at)
		panes = slices.Insert(panes, i, pane[A]{Start: start, End: end, First: k.firstEpoch(start)})
	}
	k.count(&panes[i], v, first)
	o.attach(panes)
}

// putInSession takes a tuple from before the closed time only into a session that spans it. Any other
// might belong to one that has closed, and the sessions of a key never overlap.
func (k *keeper[K, T, A]) putInSession(o *open[A], v T, at int64, first uint64) bool {
	if at >= o.Newest.Start && at < o.Newest.End {
		k.count(&o.Newest, v, first)
		o.Newest.End = max(o.Newest.End, at+k.size)
		return true
	}
	panes := o.detach(at)
	from, to := touching(panes, at, at+k.size)
	if at < k.closed && (from == to || at < panes[from].Start) {
		return false
	}
	session := k.total(panes[from:to])
	session.Start, session.End = at, at+k.size
	if from < to {
		session.Start, session.End = min(at, panes[from].Start), max(session.End, panes[to-1].End)
	}
	if session.Start == at {
		session.First = min(session.First, k.firstEpoch(at-k.size))
	}
	k.count(&session, v, first)
	o.attach(slices.Replace(panes, from, to, session))
	return true
}

// firstEpoch returns the first epoch that a window with the given start covers, whatever arrived.
func (k *keeper[K, T, A]) firstEpoch(start int64) uint64 {
	if k.kind == byCount {
		return math.MaxUint64
	}
	return k.timeline.first(start)
}

// total merges panes, and leaves them as they are. Its span is not set.
func (k *keeper[K, T, A]) total(panes []pane[A]) pane[A] {
	if len(panes) == 1 && !k.overlaps() { // no other window will need it
		return panes[0]
	}
	total := pane[A]{First: math.MaxUint64}
	for i := range panes {
		p := &panes[i]
		total.Value, total.Tuples, total.First = k.merge(total.Value, p.Value), total.Tuples+p.Tuples, min(total.First, p.First)
	}
	return total
}

// close removes the windows that have ended, or with flush all, and returns them in the order of
// their ends.
func (k *keeper[K, T, A]) close(flush bool) (results []closing[K, A]) {
	until := k.closed
	if flush {
		until = forever
	}
	for slot, keys := k.agenda.take(until); keys != nil; slot, keys = k.agenda.take(until) {
		for _, key := range keys {
			if o, ok := k.state.Peek(key); ok && k.slot(&o) == slot {
				results = k.closeKey(results, key, o, flush)
			}
		}
	}
	if flush { // count windows that are not full are on no agenda
		for key, o := range maps.Collect(k.state.All()) {
			results = k.closeKey(results, key, o, flush)
		}
	}
	k.timeline.forget(k.closed - k.size)
	slices.SortStableFunc(results, func(a, b closing[K, A]) int { return a.End.Compare(b.End) })
	return results
}

func (k *keeper[K, T, A]) closeKey(results []closing[K, A], key K, o open[A], flush bool) []closing[K, A] {
	ended, until := k.closed, forever
	if k.kind == byCount {
		ended, until = o.Seen, k.nextEnd(o.Seen-1)
	}
	if !flush {
		until = ended
	}
	began := o.start()
	panes := o.detach(never)
	for len(panes) > 0 {
		start, done := panes[0].Start, 1
		if k.kind == bySession {
			o.Due = panes[0].End
		} else {
			o.Due = max(o.Due, k.nextEnd(start))
			start = o.Due - k.size
			done, _ = touching(panes, start+k.slide, forever)
		}
		if o.Due > until {
			break
		}
		from, to := touching(panes, start, o.Due)
		results = append(results, k.result(key, start, o.Due, panes[from:to], o.Due > ended))
		panes, o.Due = panes[done:], o.Due+k.slide
	}
	if len(panes) == 0 || flush {
		k.state.Delete(key)
		return results
	}
	o.attach(slices.Clone(panes)) // which lets go of the closed ones
	k.state.Set(key, o)
	k.schedule(key, &o)
	k.fileStart(key, &o, began)
	return results
}

func (k *keeper[K, T, A]) result(key K, start, end int64, panes []pane[A], flushed bool) closing[K, A] {
	c := closing[K, A]{Result: Result[K, A]{Key: key, Flushed: flushed}, first: math.MaxUint64}
	for i := range panes {
		c.Tuples, c.first = c.Tuples+panes[i].Tuples, min(c.first, panes[i].First)
	}
	c.failed = guard.Call(func() error { c.Value = k.total(panes).Value; return nil })
	if k.kind != byCount {
		c.Start, c.End = time.Unix(0, start).UTC(), time.Unix(0, end).UTC()
	}
	if k.overlaps() {
		c.first = min(c.first, k.firstEpoch(start))
	}
	return c
}
