package window

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/bolt"
)

// output takes a keeper's results. Each covers the epochs from first on.
type output[K comparable, A any] interface {
	emit(r Result[K, A], first uint64)
	omit(why error, first uint64)
}

// window is a window that has tuples, with the range of its panes.
type window struct {
	start, end int64
	from, to   int
}

// windowFrom returns a key's first window that ends at or after a time.
func (k *keeper[K, T, S, A]) windowFrom(o *open[S], end int64) (w window, ok bool) {
	i := k.panesBefore(o, end)
	switch {
	case i == o.count():
		return w, false
	case !k.overlaps():
		return window{o.pane(i).Start, o.pane(i).End, i, i + 1}, true
	}
	w.end = k.nextEnd(max(end-1, o.pane(i).Start))
	w.start = w.end - k.size
	w.from, w.to = o.touching(w.start, w.end)
	return w, true
}

// panesBefore returns how many of a key's panes are only in windows that end before a time.
func (k *keeper[K, T, S, A]) panesBefore(o *open[S], end int64) int {
	if k.overlaps() {
		return o.startedBefore(k.nextEnd(end-1) - k.size)
	}
	return o.endedBy(end - 1)
}

// fire does what is due for a key at the time of its timer. It goes no further, even if the watermark has, so that the
// windows of all keys close in the order of their ends.
func (k *keeper[K, T, S, A]) fire(t bolt.Timer[K], out output[K, A]) {
	o, ok := k.state.Peek(t.Key)
	if !ok {
		return
	}
	if k.kind == byCount {
		k.closeCounts(t.Key, o, t.Flushed, out)
		return
	}
	now, early := never, o.Newest.Early
	switch {
	case t.At.IsZero():
		k.correct(t.Key, &o, out)
	case t.Clock == k.closes:
		// The timer may have been set under a shorter grace, by which its window closed before the restart.
		now = max(t.At.UnixNano()-k.grace, min(k.restored, t.At.UnixNano()-o.Terms.grace()))
		k.closeUntil(t.Key, &o, now, k.closed, out)
		k.dropUntil(t.Key, &o, now-k.late)
	}
	if t.Clock == bolt.ProcessingTime && !t.Flushed {
		k.emitEarly(t.Key, &o, t.At.UnixNano(), out)
	}
	if o.empty() {
		k.state.Delete(t.Key)
		if early != 0 {
			k.state.CancelTimer(t.Key, bolt.ProcessingTime, time.Unix(0, early))
		}
		return
	}
	if t.Clock == k.closes || t.At.IsZero() {
		k.plan(t.Key, &o, now, t.Flushed)
	}
	k.state.Set(t.Key, o)
}

// closeUntil emits the windows that end by until. Those that end after ended are flushed.
func (k *keeper[K, T, S, A]) closeUntil(key K, o *open[S], until, ended int64, out output[K, A]) {
	for {
		w, ok := k.windowFrom(o, o.Due)
		if !ok {
			o.Due = forever
			return
		}
		if w.end > until {
			if !k.watchesStarts() {
				o.Due = w.end
			}
			return
		}
		k.emit(key, Final, w.end > ended, o, w, out)
		o.Due = w.end + 1
	}
}

// dropUntil forgets the closed windows that end by a time.
func (k *keeper[K, T, S, A]) dropUntil(key K, o *open[S], until int64) {
	n := k.panesBefore(o, until+1)
	for i := range n {
		k.fold.drop(key, *o.pane(i))
	}
	o.dropFirst(n)
}

// plan sets a key's next timer, once all is done that was due by now.
func (k *keeper[K, T, S, A]) plan(key K, o *open[S], now int64, flushed bool) {
	if k.watchesStarts() {
		k.watchStart(o, now, flushed)
	}
	oldest := o.pane(0)
	k.wake(key, min(o.Due, k.lastEnd(oldest.Start, oldest.End)+k.late))
}

// watchStart has a key's first open session looked at once the watermark passes its start, and from then on at least
// once in each gap. In between, it holds the watermark.
func (k *keeper[K, T, S, A]) watchStart(o *open[S], now int64, flushed bool) {
	w, ok := k.windowFrom(o, o.Due)
	switch {
	case !ok:
	case flushed || w.end <= k.closed:
		o.Due = w.end
	case w.start >= k.closed:
		o.Due = w.start + 1
	default:
		o.Due = min(w.end, max(now, k.closed)+k.size)
		k.holds.add(w.start, o.Due, k.size)
	}
}

// closeCounts emits a key's count windows that are full, and with flush the next one too, if it has new tuples.
func (k *keeper[K, T, S, A]) closeCounts(key K, o open[S], flush bool, out output[K, A]) {
	if until := o.Seen; flush {
		k.closeUntil(key, &o, k.nextEnd(until-1), until, out)
		k.dropUntil(key, &o, forever)
	} else if until >= o.Due {
		k.closeUntil(key, &o, until, until, out)
		k.dropUntil(key, &o, until)
		k.state.Set(key, o)
	}
	if o.empty() {
		k.state.Delete(key)
		k.state.CancelTimer(key, bolt.ProcessingTime, k.flushTime())
	} else {
		k.state.SetTimer(key, bolt.ProcessingTime, k.flushTime())
	}
}

var errNoLonger = errors.New("a correction was due, but this version has no Late")

// correct emits the windows of a key that have taken late tuples.
func (k *keeper[K, T, S, A]) correct(key K, o *open[S], out output[K, A]) {
	var ends []int64
	for end := range k.corrections.All(key) {
		ends = append(ends, end)
	}
	slices.Sort(ends)
	for _, end := range ends {
		k.corrections.Delete(key, end)
		if w, ok := k.windowFrom(o, end); ok && k.late > 0 {
			k.emit(key, Correction, false, o, w, out)
		} else {
			out.omit(errNoLonger, 1)
		}
	}
}

// emitEarly emits the open windows of a key that have a pane whose early result is due by now.
func (k *keeper[K, T, S, A]) emitEarly(key K, o *open[S], now int64, out output[K, A]) {
	var changed []pane[S] // from the first that is due on
	from, next := 0, max(o.Due, k.closed+1)
	for i := range o.count() {
		p := o.pane(i)
		if p.Early == 0 || p.Early > now {
			continue
		}
		if changed == nil {
			from, changed = i, o.appendPanes(nil, i, o.count())
		}
		changed[i-from].Early = 0
		for w, ok := k.windowFrom(o, max(next, p.End)); ok && w.start < p.End && k.early > 0; w, ok = k.windowFrom(o, next) {
			k.emit(key, Early, false, o, w, out)
			next = w.end + 1
		}
	}
	if changed != nil {
		o.replace(from, o.count(), changed...)
	}
}

// emit hands out a result of a window.
func (k *keeper[K, T, S, A]) emit(key K, kind Kind, flushed bool, o *open[S], w window, out output[K, A]) {
	r := Result[K, A]{Key: key, Kind: kind, Flushed: flushed}
	k.panes = o.appendPanes(k.panes[:0], w.from, w.to)
	defer clear(k.panes)
	first := uint64(math.MaxUint64)
	for i := range k.panes {
		r.Tuples, first = r.Tuples+k.panes[i].Tuples, min(first, k.panes[i].First)
	}
	if k.overlaps() {
		first = min(first, k.firstEpoch(w.start))
	}
	if k.kind != byCount {
		r.Start, r.End = k.instant(w.start), k.instant(w.end)
	}
	if err := k.total(&r, r.Kind == Final && k.late == 0 && !k.overlaps()); err != nil {
		out.omit(err, first)
		return
	}
	out.emit(r, first)
}

// total gives r the value of the buffered panes. A panic in user code must cost only this result, and not the timer of
// the key's other windows.
func (k *keeper[K, T, S, A]) total(r *Result[K, A], spent bool) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			merging := bolt.Private(fmt.Errorf("merging a window of the key %.80q", fmt.Sprint(r.Key)))
			err = fmt.Errorf("%w: panic: %v%s", merging, cause, userFrames())
		}
	}()
	r.Value = k.fold.total(r.Key, k.panes, spent)
	return nil
}

// userFrames lists where user code has panicked, a frame to a line. The function that has recovered calls it.
func userFrames() string {
	var text strings.Builder
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs)])
	for f, more := frames.Next(); more && !strings.Contains(f.Function, "/bolt/window.(*"); f, more = frames.Next() {
		if !strings.HasPrefix(f.Function, "runtime.") {
			fmt.Fprintf(&text, "\n%s (%s:%d)", f.Function, f.File, f.Line)
		}
	}
	return text.String()
}
