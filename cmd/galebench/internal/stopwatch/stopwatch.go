// Package stopwatch times a topology from its first tuple to its last result, and gathers what its sinks have found.
// It works wherever the tasks run, provided that their machines' clocks agree.
package stopwatch

import (
	"cmp"
	"context"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
	"github.com/gale-stream/gale/topology"
)

// Watch receives a reading from each [Starter] and [Stopper] as its task closes. Read it after the topology has ended.
type Watch struct {
	starts topology.Outbox[time.Time]
	stops  topology.Outbox[stop]

	first, last time.Time
	// rows holds the latest digest of each of the sink's tasks, by its index.
	rows map[int]digest.Digest
}

type stop struct {
	Task int
	At   time.Time
	Rows digest.Digest
}

// Add adds a watch to a topology.
func Add(b *topology.Builder) *Watch {
	w := &Watch{rows: map[int]digest.Digest{}}
	w.starts = topology.AddOutbox(b, "starts", func(at time.Time) {
		if w.first.IsZero() || at.Before(w.first) {
			w.first = at
		}
	})
	w.stops = topology.AddOutbox(b, "stops", func(s stop) {
		w.rows[s.Task] = s.Rows
		if s.At.After(w.last) {
			w.last = s.At
		}
	})
	return w
}

// Seconds returns the time from the first start to the last stop, or until now if the topology has no [Stopper].
func (w *Watch) Seconds() float64 { return max(cmp.Or(w.last, time.Now()).Sub(w.first), 1).Seconds() }

// Rows returns the digest of all that the sinks have found.
func (w *Watch) Rows() (all digest.Digest) {
	for _, rows := range w.rows {
		all.Merge(rows)
	}
	return all
}

// Starter is for a spout to embed. It gives the spout its Open and Close.
type Starter struct {
	Task bolt.Task

	watch *Watch
	life  context.Context
	at    time.Time
}

// Starter returns a starter for one task.
func (w *Watch) Starter() Starter { return Starter{watch: w} }

// Open sets s.Task.
func (s *Starter) Open(ctx context.Context, t bolt.Task) error {
	s.life, s.Task = ctx, t
	return nil
}

// Start starts the watch. Only its first call counts.
func (s *Starter) Start() {
	if s.at.IsZero() {
		s.at = time.Now()
	}
}

// Close sends the time of the start, so that sending it delays no tuple.
func (s *Starter) Close() error {
	if s.at.IsZero() {
		return nil
	}
	return s.watch.starts.Send(s.life, s.at)
}

// Stopper is for a sink to embed. It gives the sink its Open.
type Stopper struct {
	Task bolt.Task

	watch *Watch
	life  context.Context
}

// Stopper returns a stopper for one task.
func (w *Watch) Stopper() Stopper { return Stopper{watch: w} }

// Open sets s.Task.
func (s *Stopper) Open(ctx context.Context, t bolt.Task) error {
	s.life, s.Task = ctx, t
	return nil
}

// Stop stops the watch, and only then asks for the task's rows. Call it in the sink's Close.
func (s *Stopper) Stop(rows func() digest.Digest) error {
	at := time.Now()
	return s.watch.stops.Send(s.life, stop{Task: s.Task.Index, At: at, Rows: rows()})
}
