package ingest

import (
	"math"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
)

// Admit makes roots of as many tuples as there is room for, and reports whether it did anything. While
// the spout is held, it admits only what the end of an epoch waits for.
func (f *Feed[T]) Admit(now deadline.Instant, held bool) bool {
	f.now = now
	switch {
	case f.backlog.Len() == 0, held && f.Passed() >= f.overtaken:
		return false
	case !held && f.admitUrgent():
		return true
	case f.host.Blocked(false):
		return false
	}
	most := min(f.backlog.Len(), wire.MaxBatch, f.host.Room())
	room := f.window.Size() - f.inFlight + f.epochs.earlyInFlight()
	if f.outweighs(f.epochs.current, maxWindow) {
		room = 0
	}
	if room < most && !f.epochs.mustCut(now) {
		f.window.Limited()
		if !f.cfg.Source.Live && room < f.window.Step(wire.MaxBatch) {
			return false
		}
		most = room
	}
	return f.admitOldest(most)
}

// outweighs reports whether the roots in flight, of the epochs up to the given one, have so much extra weight.
func (f *Feed[T]) outweighs(through uint64, extra int) bool {
	return f.heavy.through(through) >= extra && f.inFlight >= f.cfg.Tasks
}

// admitOldest admits from the front of the backlog, as far as the next tuple with a priority, and no more than
// the weight of a batch.
func (f *Feed[T]) admitOldest(most int) bool {
	admitted, extra := 0, 0
	for admitted < most && extra < wire.MaxBatch && !f.CutDue(f.now) {
		a, values := f.backlog.front()
		if a.Priority > 0 {
			return f.admitUrgentFront(a) || admitted > 0
		}
		if a.Notice != nil || f.admitBy(a) < f.now {
			break
		}
		span := f.partitions.Pass(a.First)
		values = values[:min(len(values), most-admitted, int(span.End-span.First))]
		if a.Extra > 0 {
			values = values[:min(len(values), 1+(wire.MaxBatch-extra-1)/a.Extra)]
			extra += len(values) * a.Extra
		}
		f.movePast(&span, len(values))
		f.admit(a, f.epochs.current, span.ID(), values)
		f.backlog.drop(len(values))
		admitted += len(values)
	}
	return admitted > 0
}

func (f *Feed[T]) admit(a *Arrival, epoch, id uint64, values []T) {
	if !f.cfg.Source.Live {
		f.emitted += uint64(len(values))
	}
	f.countInFlight(len(values), epoch, a.Priority, a.Extra)
	f.host.Admit(a, epoch, id, values)
}

// movePast moves both event time and the position past the first n tuples of a span.
func (f *Feed[T]) movePast(span *partition.Span, n int) {
	f.partitions.Admitted(span, n, f.now)
	f.advance(span, n)
}

// advance tells the host of the position after the first n tuples of a span, before they are sent.
func (f *Feed[T]) advance(span *partition.Span, n int) {
	if name, placed := span.Partition(); placed && f.cfg.Source.Resumes {
		f.host.Advance(span.Through(n), name, span.After(n))
	}
}

// repeat is a lost root that is to be admitted again.
type repeat[T any] struct {
	value    T
	id       uint64
	priority uint32
	within   time.Duration
	extra    int
	labels   []trace.Label
}

// Repeat has a cohort's lost root admitted again, as a new root with the same id and as much time.
func (f *Feed[T]) Repeat(value T, c *lineage.Cohort, seq uint64) {
	r := repeat[T]{value: value, id: c.Origin + seq, priority: c.Priority, within: c.Limit() + c.Margin, extra: c.Extra}
	if c.Labels != nil {
		r.labels = []trace.Label{c.Label(seq)}
	}
	f.repeats.Push(r)
	f.epochs.heldUntil = math.MaxUint64
}

// AdmitRepeat admits the next lost root, ahead of the window, and reports whether it did.
func (f *Feed[T]) AdmitRepeat(now deadline.Instant) bool {
	if f.repeats.Len() == 0 || f.host.Room() == 0 || f.host.Blocked(false) {
		return false
	}
	r, epoch := f.repeats.Pop(), f.epochs.current
	f.emitted++
	f.countInFlight(1, epoch, r.priority, r.extra)
	f.host.Admit(&Arrival{At: now, Within: r.within, Priority: r.priority, Extra: r.extra, Labels: r.labels}, epoch, r.id, []T{r.value})
	if f.repeats.Len() == 0 {
		f.epochs.heldUntil = epoch
	}
	return true
}
