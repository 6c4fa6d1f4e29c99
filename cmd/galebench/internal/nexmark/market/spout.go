package market

import (
	"context"
	"io"
	"strconv"

	"github.com/gale-stream/gale/spout"
)

// Partitions is the number of a feed's partitions. Event i is in partition i modulo Partitions.
const Partitions = 2

// Spout is the constructor of a spout that emits the feed. Its tasks divide the partitions between them.
func (f Feed) Spout() spout.Resumable[Event] { return &reader{feed: f} }

type reader struct {
	feed       Feed
	events     Generator
	partitions []partition
}

type partition struct {
	number int64
	// next is the position of its next event.
	next spout.Position
}

var _ spout.Opener = (*reader)(nil)

// Open chooses the task's partitions.
func (s *reader) Open(_ context.Context, t spout.Task) error {
	s.events = s.feed.Generator()
	for p := t.Index; p < Partitions; p += t.Count {
		s.partitions = append(s.partitions, partition{int64(p), spout.Position{Partition: strconv.Itoa(p)}})
	}
	return nil
}

// Resume goes on from a checkpoint.
func (s *reader) Resume(_ context.Context, from spout.Positions) error {
	for i, p := range s.partitions {
		s.partitions[i].next.Offset = from[p.next.Partition]
	}
	return nil
}

// Next emits a batch of events from each of the task's partitions.
func (s *reader) Next(c *spout.Call[Event]) error {
	const batch = 1024
	var unread int64
	for i, p := range s.partitions {
		at, size := p.next, (s.feed.Events-p.number+Partitions-1)/Partitions
		for end := min(at.Offset+batch, size); at.Offset < end; at.Offset++ {
			c.EmitAt(s.events.Event(at.Offset*Partitions+p.number), at, spout.Timing{})
		}
		s.partitions[i].next = at
		c.Lag(at.Partition, size-at.Offset)
		unread += size - at.Offset
	}
	if unread == 0 {
		return io.EOF
	}
	return nil
}
