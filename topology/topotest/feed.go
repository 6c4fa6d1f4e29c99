package topotest

import (
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
)

// Feed is a spout that a test gives tuples to. Its input ends with [Harness.Drain].
type Feed[T any] struct {
	h      *Harness
	offers chan offer[T]

	mu    sync.Mutex
	roots []spout.Root[T]
	log   []entry[T] // what was sent to a resumable spout
}

type offer[T any] struct {
	values []T
	timing spout.Timing
}

// NewFeed returns a feed. Give its Spout or Resumable method to topology.AddSpout.
func NewFeed[T any](h *Harness) *Feed[T] { return &Feed[T]{h: h, offers: make(chan offer[T])} }

// Spout is the constructor of the feed's tasks.
func (f *Feed[T]) Spout() spout.Spout[T] { return feedTask[T]{f} }

// Send makes one task emit the values, and returns when nothing more can happen without time passing. The clock
// moves only if the spout is held back by earlier tuples that are waiting for time to pass.
func (f *Feed[T]) Send(values ...T) {
	f.h.t.Helper()
	f.SendTimed(spout.Timing{}, values...)
}

// SendTimed is Send with an arrival time or a deadline for these values.
func (f *Feed[T]) SendTimed(timing spout.Timing, values ...T) {
	f.h.t.Helper()
	f.h.settle()
	select {
	case f.offers <- offer[T]{values: values, timing: timing}:
	case <-time.After(patience):
		f.h.t.Fatal("topotest: nothing reads the feed; is its spout in the topology, and not drained?")
	}
	f.h.settle()
}

// Roots returns how the roots have ended so far, in the order of their outcomes.
func (f *Feed[T]) Roots() []spout.Root[T] {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.roots)
}

// Outcomes returns just the outcomes of [Feed.Roots].
func (f *Feed[T]) Outcomes() []outcome.Outcome {
	var outcomes []outcome.Outcome
	for _, r := range f.Roots() {
		outcomes = append(outcomes, r.Outcome)
	}
	return outcomes
}

type feedTask[T any] struct{ feed *Feed[T] }

func (t feedTask[T]) Next(c *spout.Call[T]) error {
	select {
	case o := <-t.feed.offers:
		for _, v := range o.values {
			c.EmitTimed(v, o.timing)
		}
	case <-c.Context().Done():
	}
	return nil
}

func (t feedTask[T]) Observe(r spout.Root[T]) {
	t.feed.mu.Lock()
	defer t.feed.mu.Unlock()
	t.feed.roots = append(t.feed.roots, r)
}
