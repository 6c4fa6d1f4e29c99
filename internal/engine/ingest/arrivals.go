package ingest

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// Arrival describes some consecutive tuples of a spout that have the same timing and weight.
type Arrival struct {
	// First is the ordinal of the first, and Count their number.
	First uint64
	Count int
	// At is when their clock started, for a live source. The last of them came up to Spread later.
	At     deadline.Instant
	Spread time.Duration
	// Within is the time from then to their deadline, or 0 for none.
	Within time.Duration
	// Stale is set if they were emitted after their deadline, which is no bolt's doing, and Old if after half of their time.
	Stale, Old bool
	// Extra is the extra weight of each.
	Extra int
	// Labels is nil, or has the label of each. What is in it never changes.
	Labels []trace.Label

	// A tuple that has any of the rest is an arrival by itself.
	Priority uint32
	// Fault fails the tuple as it is admitted.
	Fault error
	// Notice stands in the place of a tuple.
	Notice *partition.Notice
}

// LabelsOf returns the labels of n tuples from an ordinal on, or nil if they have none.
func (a *Arrival) LabelsOf(ordinal uint64, n int) []trace.Label {
	if a.Labels == nil {
		return nil
	}
	return a.Labels[ordinal-a.First:][:n]
}

// Grain returns the most by which the clock of a tuple with so much time, or 0 for any, may start early.
func Grain(within time.Duration) time.Duration {
	const most = 50 * time.Microsecond
	if within > 0 {
		return min(most, within/1000)
	}
	return most
}

// end returns the ordinal that follows it.
func (a *Arrival) end() uint64 {
	if a.Notice != nil {
		return a.First + uint64(a.Notice.Ordinals())
	}
	return a.First + uint64(a.Count)
}

// absorbs reports whether the next tuples may have this arrival's timing, and so travel in its batches. No
// two tuples of a live source arrive at quite the same time, so those that come within a grain take the
// time of the first. It is the earlier time, so no late root can seem on time.
func (a *Arrival) absorbs(next *Arrival) bool {
	return a.At <= next.At && next.At.Sub(a.At)+next.Spread <= Grain(a.Within) &&
		a.Within == next.Within && a.Stale == next.Stale && a.Extra == next.Extra && a.ordinary() && next.ordinary() &&
		(a.Labels == nil) == (next.Labels == nil)
}

func (a *Arrival) ordinary() bool { return a.Priority == 0 && a.Fault == nil && a.Notice == nil }

// Arrivals is a queue of tuples that a spout has emitted. The zero Arrivals is empty.
type Arrivals[T any] struct {
	values   queue.FIFO[T]
	arrivals queue.FIFO[Arrival]
	extra    int // of all tuples
}

// maxReadAhead is the extra weight of the tuples that a spout may emit before its feed takes them.
const maxReadAhead = 1 << 13

// Full reports whether the queue has so many tuples, or is as heavy as a spout may read ahead.
func (q *Arrivals[T]) Full(tuples int) bool { return q.Len() >= tuples || q.extra >= maxReadAhead }

// Len returns the number of tuples.
func (q *Arrivals[T]) Len() int { return q.values.Len() }

// All returns the timings of all tuples, oldest first. The slice is valid until the queue changes.
func (q *Arrivals[T]) All() []Arrival { return q.arrivals.All() }

// Time gives the next a.Count values their timing. [Arrivals.Push] must follow before the queue is read.
func (q *Arrivals[T]) Time(a Arrival) {
	q.extra += a.Count * a.Extra
	if all := q.arrivals.All(); len(all) > 0 && all[len(all)-1].absorbs(&a) {
		last := &all[len(all)-1]
		last.Count, last.Labels = last.Count+a.Count, append(last.Labels, a.Labels...)
	} else if a.Count > 0 {
		q.arrivals.Push(a)
	}
}

// Notify adds an arrival that has a notice. Runs of sifted records that are alike become one, so that a spout which
// sheds much is not blocked by the number of its runs.
func (q *Arrivals[T]) Notify(a Arrival) {
	if all := q.arrivals.All(); len(all) > 0 {
		if last := &all[len(all)-1]; last.Notice != nil && last.Within == a.Within && last.Stale == a.Stale && last.Old == a.Old && last.Notice.Absorb(a.Notice) {
			return
		}
	}
	var none T
	q.arrivals.Push(a)
	q.values.Push(none)
}

// Push adds values that have been given their timing.
func (q *Arrivals[T]) Push(values ...T) { q.values.Push(values...) }

// MoveTo empties q into the end of another queue.
func (q *Arrivals[T]) MoveTo(to *Arrivals[T]) {
	if to.Len() == 0 {
		*q, *to = *to, *q
		return
	}
	to.values.Push(q.values.All()...)
	to.arrivals.Push(q.arrivals.All()...)
	q.values.Drop(q.values.Len())
	q.arrivals.Drop(q.arrivals.Len())
	to.extra, q.extra = to.extra+q.extra, 0
}

// front returns the oldest arrival, with its values. There must be one.
func (q *Arrivals[T]) front() (*Arrival, []T) {
	a := &q.arrivals.All()[0]
	return a, q.values.All()[:a.Count]
}

// drop removes n tuples of the oldest arrival.
func (q *Arrivals[T]) drop(n int) {
	q.values.Drop(n)
	a := &q.arrivals.All()[0]
	a.First, a.Count, q.extra = a.First+uint64(n), a.Count-n, q.extra-n*a.Extra
	if a.Labels != nil {
		a.Labels = a.Labels[n:]
	}
	if a.Count == 0 {
		q.arrivals.Drop(1)
	}
}

// deleteFunc removes the arrivals for which del returns true.
func (q *Arrivals[T]) deleteFunc(del func(*Arrival, []T) bool) {
	values, arrivals := q.values.All(), q.arrivals.All()
	read, keptValues, keptArrivals := 0, 0, 0
	for i := range arrivals {
		own := values[read:][:arrivals[i].Count]
		read += len(own)
		if del(&arrivals[i], own) {
			q.extra -= len(own) * arrivals[i].Extra
			continue
		}
		keptValues += copy(values[keptValues:], own)
		arrivals[keptArrivals] = arrivals[i]
		keptArrivals++
	}
	q.values.Truncate(keptValues)
	q.arrivals.Truncate(keptArrivals)
}
