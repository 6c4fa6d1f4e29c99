package engine

import (
	"time"

	"github.com/gale-stream/gale/deadline"
)

// arrivals is a queue of tuples that a spout has emitted.
type arrivals[T any] struct {
	values fifo[T]
	runs   fifo[arrival]
}

// arrival is the timing of a run of tuples.
type arrival struct {
	// first is the ordinal of the first.
	first uint64
	// at is when their clock started, for a live source.
	at deadline.Instant
	// within is the time from then to their deadline, or 0 for none.
	within time.Duration
	count  int
	// A tuple with a priority is a run by itself.
	priority uint32
	// stale is set if they were emitted after their deadline, which is no bolt's doing.
	stale bool
	// fault, if set, fails the tuple as it is admitted. Such a tuple is a run by itself too.
	fault error
	// notice, if set, stands in the place of a tuple, and is also a run by itself.
	notice *notice
}

// maxGrain is the most by which a tuple's clock may start early.
const maxGrain = 50 * time.Microsecond

// joins reports whether the next tuples may share the run's timing, and so its batches. No two tuples of
// a live source arrive at quite the same time, so those that come within a grain take that of the first.
// It is the earlier one, so no late root can seem on time.
func (a *arrival) joins(next *arrival) bool {
	grain := maxGrain
	if a.within > 0 {
		grain = min(grain, a.within/1000)
	}
	return a.at <= next.at && next.at.Sub(a.at) <= grain &&
		a.within == next.within && a.stale == next.stale && a.ordinary() && next.ordinary()
}

func (a *arrival) ordinary() bool { return a.priority == 0 && a.fault == nil && a.notice == nil }

func (q *arrivals[T]) len() int { return q.values.len() }

// time gives the next values that are pushed their timing.
func (q *arrivals[T]) time(a arrival) {
	if runs := q.runs.all(); len(runs) > 0 && runs[len(runs)-1].joins(&a) {
		runs[len(runs)-1].count += a.count
	} else if a.count > 0 {
		q.runs.push(a)
	}
}

// front returns the oldest run. The queue must not be empty.
func (q *arrivals[T]) front() (*arrival, []T) {
	a := &q.runs.all()[0]
	return a, q.values.all()[:a.count]
}

// drop removes n tuples of the oldest run.
func (q *arrivals[T]) drop(n int) {
	q.values.drop(n)
	a := &q.runs.all()[0]
	if a.first, a.count = a.first+uint64(n), a.count-n; a.count == 0 {
		q.runs.drop(1)
	}
}

// deleteFunc removes the runs that del returns true for.
func (q *arrivals[T]) deleteFunc(del func(*arrival, []T) bool) {
	values, read, kept := q.values.all(), 0, 0
	q.runs.deleteFunc(func(a arrival) bool {
		run := values[read:][:a.count]
		read += a.count
		if del(&a, run) {
			return true
		}
		kept += copy(values[kept:], run)
		return false
	})
	q.values.truncate(kept)
}

// moveTo empties q into the end of another queue.
func (q *arrivals[T]) moveTo(to *arrivals[T]) {
	if to.len() == 0 {
		*q, *to = *to, *q
		return
	}
	to.values.push(q.values.all()...)
	to.runs.push(q.runs.all()...)
	q.values.drop(q.values.len())
	q.runs.drop(q.runs.len())
}
