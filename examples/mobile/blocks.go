package main

import (
	"errors"
	"io"

	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/spout"
)

// These bounds on a block's rows and on their text keep it well within the size of a tuple.
const maxBlock, maxBlockBytes = 10_000, 1 << 20

// block is consecutive rows of one input.
type block struct{ Lines []milan.Line }

// blockSpout emits the data rows of the inputs in blocks. A block's position is that of its last row.
type blockSpout struct {
	*fileSpout
	size int

	// pending is the next block so far, and bytes the length of its text.
	pending []milan.Line
	bytes   int
}

func (j *job) newBlockSpout() *blockSpout {
	return &blockSpout{fileSpout: j.newFileSpout(), size: j.block}
}

// Next adds the rows that one read brings, or those of them that are due, and emits the blocks that they fill.
func (s *blockSpout) Next(c *spout.Call[block]) error {
	r := s.open
	if r == nil {
		return s.openNext(c.Context())
	}
	switch err := s.fill(c); {
	case errors.Is(err, io.EOF):
		s.flush(c)
		return s.finish(c)
	case err != nil:
		return err
	}
	for range s.due(c.Context()) {
		s.pending, s.bytes = append(s.pending, r.lines[0]), s.bytes+len(r.lines[0].Text)
		r.lines = r.lines[1:]
		r.at.Offset++
		if s.pacer != nil {
			s.pacer.take()
		}
		if len(s.pending) == s.size || s.bytes >= maxBlockBytes {
			s.flush(c)
		}
	}
	// A stream's next rows may be long in coming, unlike a file's.
	if !r.isFile && len(r.lines) == 0 {
		s.flush(c)
	}
	return nil
}

// flush emits the pending rows. Under --rate, they have arrived when the last of them has.
func (s *blockSpout) flush(c *spout.Call[block]) {
	if len(s.pending) == 0 {
		return
	}
	var timing spout.Timing
	if s.pacer != nil {
		timing.Arrival = s.pacer.latest
	}
	c.EmitAt(block{s.pending}, s.open.last(), timing)
	s.pending, s.bytes = make([]milan.Line, 0, s.size), 0
}
