// Package nexmark makes a topology of each Nexmark query, whose rows can be compared with those of a reference.
package nexmark

import (
	"context"
	"errors"
	"time"

	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/market"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/queries"
	"github.com/gale-stream/gale/cmd/galebench/internal/stopwatch"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

var two = topology.Parallelism(market.Partitions)

// Query is one query of the suite.
type Query struct {
	Name string
	// Reference computes the right rows without Gale.
	Reference func(market.Feed) digest.Digest
	eventTime bool
	add       adder
}

// The values of a query's eventTime.
const timed, untimed = true, false

// adder adds a query's bolts and its sink.
type adder func(b *topology.Builder, in queries.Streams, watch *stopwatch.Watch, folder string) Rows

// Rows returns the digest of a query's rows, once the topology has ended. If the topology was stopped and resumed within
// this process, it covers all the runs.
type Rows func() (digest.Digest, error)

// Add adds the spout, the query and a sink, and returns a watch that runs from the first event to the last row. A query
// that writes files puts them in folder, which must be empty, and does not stop the watch.
func (q Query) Add(b *topology.Builder, newSpout func() spout.Resumable[market.Event], folder string) (Rows, *stopwatch.Watch) {
	watch := stopwatch.Add(b)
	events := topology.AddSpout(b, "events", func() *watchedSpout { return &watchedSpout{newSpout(), watch.Starter()} }, two)
	if q.eventTime {
		topology.EventTime(events, market.Event.Time, topology.Watermarks{Lag: 4 * time.Second})
	}
	return q.add(b, queries.Split(b, events), watch, folder), watch
}

// watchedSpout starts a watch before its first event.
type watchedSpout struct {
	spout.Resumable[market.Event]
	stopwatch.Starter
}

func (s *watchedSpout) Open(ctx context.Context, t spout.Task) error {
	err := s.Starter.Open(ctx, t)
	if opener, ok := s.Resumable.(spout.Opener); ok {
		return errors.Join(err, opener.Open(ctx, t))
	}
	return err
}

func (s *watchedSpout) Next(c *spout.Call[market.Event]) error {
	s.Start()
	return s.Resumable.Next(c)
}
