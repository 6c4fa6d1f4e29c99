package apps

import (
	"context"
	"time"

	"github.com/gale-stream/gale/spout"
)

// sequence emits the numbers from 0 on, and can resume. It pauses after each batch.
type sequence struct {
	batch int
	pause time.Duration
	next  int64
}

var (
	_ spout.Spout[int] = (*sequence)(nil)
	_ spout.Resumer    = (*sequence)(nil)
)

func (s *sequence) Resume(_ context.Context, from spout.Positions) error {
	s.next = from["numbers"]
	return nil
}

func (s *sequence) Next(c *spout.Call[int]) error {
	for range s.batch {
		c.EmitAt(int(s.next), spout.Position{Partition: "numbers", Offset: s.next}, spout.Timing{})
		s.next++
	}
	time.Sleep(s.pause)
	return nil
}
