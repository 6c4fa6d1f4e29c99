package main

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/gale-stream/gale/cmd/galebench/internal/stopwatch"
	"github.com/gale-stream/gale/spout"
)

// hopBatch is the most that one call of Next emits.
const hopBatch = 4096

// hopSource is a spout that emits as fast as Emit lets it. Each task has one range of the tuples.
type hopSource[T any] struct {
	stopwatch.Starter
	job   *hopJob
	tuple func(n int64) T
	// sent counts the task's own tuples.
	sent int64
}

// batch returns the range of the tuples to emit now, which is empty after the last.
func (s *hopSource[T]) batch() (from, to int64) {
	s.Start()
	bound := func(task int) int64 { return s.job.Tuples * int64(task) / int64(s.Task.Count) }
	from = bound(s.Task.Index) + s.sent
	to = min(from+hopBatch, bound(s.Task.Index+1))
	s.sent += to - from
	return from, to
}

func (s *hopSource[T]) Next(c *spout.Call[T]) error {
	from, to := s.batch()
	if from == to {
		return io.EOF
	}
	for n := from; n < to; n++ {
		c.Emit(s.tuple(n))
	}
	return nil
}

// placedSource is a [hopSource] that can resume. Each task's range is a partition.
type placedSource[T any] struct{ hopSource[T] }

func (s *placedSource[T]) Resume(_ context.Context, from spout.Positions) error {
	s.sent = from[strconv.Itoa(s.Task.Index)]
	return nil
}

func (s *placedSource[T]) Next(c *spout.Call[T]) error {
	at := spout.Position{Partition: strconv.Itoa(s.Task.Index), Offset: s.sent}
	from, to := s.batch()
	if from == to {
		return io.EOF
	}
	for n := from; n < to; n++ {
		c.EmitAt(s.tuple(n), at, spout.Timing{})
		at.Offset++
	}
	return nil
}

// metronome is a spout that emits each tuple at its scheduled time. Its tasks take the tuples in turn. The schedule
// does not slip, and a live tuple's clock starts at its scheduled time, so all waiting counts.
type metronome[T any] struct{ hopSource[T] }

func (s *metronome[T]) Next(c *spout.Call[T]) error {
	s.Start()
	j, step := s.job, int64(s.Task.Count)
	began, n := j.began(), s.sent*step+int64(s.Task.Index)
	if n >= j.Tuples {
		return io.EOF
	}
	if wait := j.due(n) - time.Since(began); wait > 0 {
		nap(max(wait, j.Bunch))
	}
	dueNow := int64(time.Since(began).Seconds()*j.Rate) + 1
	for end := min(dueNow, n+hopBatch*step, j.Tuples); n < end; n += step {
		if j.Live {
			c.EmitTimed(s.tuple(n), spout.Timing{Arrival: began.Add(j.due(n))})
		} else {
			c.Emit(s.tuple(n))
		}
		s.sent++
	}
	return nil
}
