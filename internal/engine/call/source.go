package call

import (
	"context"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// Emitted is what a spout has emitted. Labels and Extras are parallel to a prefix of Values, and a port's Requests to all.
type Emitted[T any] struct {
	Values   []T
	Timings  []Timed
	Labels   []trace.Label
	Extras   []int // their extra weights
	Places   []partition.Place
	Requests []*Request
}

// Intake receives a spout's tuples and notices.
type Intake[T any] interface {
	// Put must copy what it keeps.
	Put(e *Emitted[T])
	Lag(partition string, unread int64)
	Notify(n partition.Notice)
	Annotate(partition, note string)
}

// handOverAt is how many tuples, or how much extra weight, one call of Next may collect before they are handed to
// the intake.
const handOverAt = 1024

// Source is one call of a spout that emits T. spout.Call has the same underlying type.
type Source[T any] struct {
	ctx     context.Context
	live    *Live
	intake  Intake[T]
	holding atomic.Bool
	traced  bool
	out     Emitted[T]
	sieve   Sieve // may be nil
	skipped Skipped

	scale *weight.Scale
	// extra is the extra weight of the first so many values. due is the number of values at which more is done than
	// to collect them.
	weighed, extra, due int
}

// NewSource returns a Source that passes emitted tuples to the intake. live is nil for a waiting source.
func NewSource[T any](ctx context.Context, live *Live, intake Intake[T]) *Source[T] {
	return &Source[T]{ctx: ctx, live: live, intake: intake, scale: weight.For[T]()}
}

// Holding reports whether something was emitted and not handed over. Any goroutine may call it.
func (s *Source[T]) Holding() bool { return s.holding.Load() }

// Context ends when the spout should stop.
func (s *Source[T]) Context() context.Context { return s.ctx }

// Add emits v.
func (s *Source[T]) Add(v T) {
	if s.live != nil {
		s.out.Timings = s.live.stamp(s.out.Timings, len(s.out.Values), 0)
	}
	s.out.Values = append(s.out.Values, v)
	if len(s.out.Values) >= s.due {
		s.added()
	}
}

func (s *Source[T]) added() {
	n := len(s.out.Values)
	if n == 1 {
		s.holding.Store(true)
	}
	s.weigh()
	switch {
	case n >= handOverAt || s.extra >= handOverAt:
		s.Flush()
	case s.scale == nil:
		s.due = handOverAt
	case s.extra == 0:
		s.due = min(n+weight.Every, handOverAt)
	}
}

// weigh weighs the values that have not been.
func (s *Source[T]) weigh() {
	out, first := &s.out, s.weighed
	s.weighed = len(out.Values)
	if weight.Extra(s.scale, out.Values[first:]) == 0 {
		return
	}
	out.Extras = append(out.Extras, make([]int, first-len(out.Extras))...)
	for i := first; i < s.weighed; i++ {
		own := weight.Extra(s.scale, out.Values[i:i+1])
		out.Extras, s.extra = append(out.Extras, own), s.extra+own
	}
}

// AddTimed emits v with its own timing.
func (s *Source[T]) AddTimed(v T, t *Timing) {
	if s.sieve == nil || !s.sift(false, "", 0, t, true) {
		s.addLabelled(v, t)
	}
}

func (s *Source[T]) addLabelled(v T, t *Timing) {
	if s.labels(t) {
		s.label(t.Label())
	}
	s.addTimed(v, Times{Arrival: t.Arrival, Deadline: t.Deadline})
}

// labels reports whether a timing has a label that is of use.
func (s *Source[T]) labels(t *Timing) bool {
	return t.ID != "" || s.traced && (t.TraceParent != "" || t.Follow)
}

// KeepParents has the trace headers of tuples passed on, which is of use only to a tracer.
func (s *Source[T]) KeepParents() { s.traced = true }

// label labels the next value.
func (s *Source[T]) label(l trace.Label) {
	out := &s.out
	for len(out.Labels) < len(out.Values) {
		out.Labels = append(out.Labels, trace.Label{})
	}
	out.Labels = append(out.Labels, l)
}

func (s *Source[T]) addTimed(v T, t Times) {
	out := &s.out
	out.Timings, out.Values = s.live.time(out.Timings, len(out.Values), t), append(out.Values, v)
	if len(out.Values) >= s.due {
		s.added()
	}
}

// AddAt emits v with its position and timing. It takes pointers, which it does not keep, because so many
// arguments would not fit in registers.
func (s *Source[T]) AddAt(v *T, name string, offset int64, t *Timing) {
	if s.sieve != nil && s.sift(true, name, offset, t, true) {
		return
	}
	i, places := len(s.out.Values), s.out.Places
	if n := len(places) - 1; n >= 0 && places[n].End == i && places[n].Offset+int64(i-places[n].First) == offset && places[n].Partition == name {
		places[n].End++
	} else {
		s.out.Places = append(s.out.Places, partition.Place{Partition: name, Offset: offset, First: i, End: i + 1})
	}
	if t.Deadline != 0 || s.live != nil || s.labels(t) {
		s.addLabelled(*v, t)
		return
	}
	s.out.Values = append(s.out.Values, *v)
	if len(s.out.Values) >= s.due {
		s.added()
	}
}

// Lag passes a partition's lag on. A lag of 0 is passed on after the tuples before it.
func (s *Source[T]) Lag(partition string, unread int64) {
	if unread == 0 {
		s.Flush()
	}
	s.intake.Lag(partition, unread)
}

// Notify passes a notice on, after the tuples before it.
func (s *Source[T]) Notify(n partition.Notice) {
	s.Flush()
	s.intake.Notify(n)
}

// Annotate passes a partition's note on, after the tuples before it.
func (s *Source[T]) Annotate(partition, note string) {
	s.Flush()
	s.intake.Annotate(partition, note)
}

// Flush hands over what has been emitted.
func (s *Source[T]) Flush() {
	s.flushSkipped()
	if out := &s.out; len(out.Values) > 0 {
		s.weigh()
		s.intake.Put(out)
		s.holding.Store(false)
		clear(out.Values)
		clear(out.Requests)
		clear(out.Labels)
		out.Values, out.Timings, out.Places, out.Requests = out.Values[:0], out.Timings[:0], out.Places[:0], out.Requests[:0]
		out.Labels, out.Extras, s.weighed, s.extra, s.due = out.Labels[:0], out.Extras[:0], 0, 0, 0
	}
}
