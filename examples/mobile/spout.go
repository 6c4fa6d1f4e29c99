package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/spout"
)

// maxWarnings is how many skipped lines are logged.
const maxWarnings = 10

var _ spout.Resumer = (*fileSpout)(nil)

// fileSpout emits the data rows of the inputs, one input after the other. Each is a partition, whose
// offsets count its rows.
type fileSpout struct {
	inputs   []input
	calendar milan.Calendar
	progress *progress
	pacer    *pacer // nil for a waiting source
	log      *slog.Logger
	warnings int
	from     spout.Positions

	next   int // the index of the input after the open one
	file   io.Closer
	reader *milan.Reader
	lines  []milan.Line   // read, and not yet emitted
	at     spout.Position // of lines[0]
	skip   int64          // how many more rows an earlier start has dealt with
}

func (j *job) newFileSpout() *fileSpout {
	s := &fileSpout{inputs: j.inputs, calendar: j.calendar, progress: &j.progress}
	if j.rate > 0 {
		s.pacer = &pacer{rate: j.rate}
	}
	return s
}

// Open looks at the start of each file, so that a wrong one is refused before any row is counted.
func (s *fileSpout) Open(ctx context.Context, t spout.Task) error {
	s.log = t.Log
	total, known := int64(0), true
	for _, in := range s.inputs {
		size, err := in.size()
		if err != nil {
			return err
		}
		if size == unknownSize {
			known = false
		} else if err := s.sample(ctx, in); err != nil {
			return err
		}
		total += size
	}
	if known {
		s.progress.total.Store(total)
	}
	return nil
}

func (s *fileSpout) sample(ctx context.Context, in input) error {
	file, err := in.open(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", in.name, err)
	}
	reader, err := milan.NewReader(file, milan.Source{Name: in.name, Calendar: s.calendar})
	if err == nil {
		_, err = reader.Next()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, file.Close())
}

func (s *fileSpout) Resume(_ context.Context, from spout.Positions) error {
	s.from = from
	s.progress.fromStart.Store(len(from) == 0)
	return nil
}

// Next emits the rows that one read brings, or those of them that are due.
func (s *fileSpout) Next(c *spout.Call[milan.Line]) error {
	if len(s.lines) == 0 {
		if err := s.read(c.Context()); err != nil || len(s.lines) == 0 {
			return err
		}
	}
	if s.pacer == nil {
		for i := range s.lines {
			c.EmitAt(s.lines[i], s.at, spout.Timing{})
			s.at.Offset++
		}
		s.lines = nil
		return nil
	}
	due := s.pacer.wait(c.Context(), len(s.lines))
	for _, line := range s.lines[:due] {
		c.EmitAt(line, s.at, spout.Timing{Arrival: s.pacer.take()})
		s.at.Offset++
	}
	s.lines = s.lines[due:]
	return nil
}

// read fills s.lines, or leaves it empty at the end of an input, and while it skips rows.
func (s *fileSpout) read(ctx context.Context) (err error) {
	if s.file == nil {
		if err := s.openNext(ctx); err != nil {
			return err
		}
	}
	switch s.lines, err = s.reader.Next(); {
	case !errors.Is(err, io.EOF):
		skipped := min(s.skip, int64(len(s.lines)))
		s.lines, s.skip = s.lines[skipped:], s.skip-skipped
		return err
	case s.skip > 0:
		return fmt.Errorf("%s: it has %d rows, and %d have been counted already; it is not the file that the state was built on",
			s.inputs[s.next-1].name, s.at.Offset-s.skip, s.at.Offset)
	}
	return s.Close()
}

func (s *fileSpout) openNext(ctx context.Context) error {
	if s.next == len(s.inputs) {
		return io.EOF
	}
	in := s.inputs[s.next]
	file, err := in.open(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", in.name, err)
	}
	source := milan.Source{Name: in.name, Index: uint32(s.next), Calendar: s.calendar, Skipped: s.warn}
	s.file, s.next = file, s.next+1
	// A file is read from its start, for its header and in case it is compressed. A stream brings new rows.
	s.at = spout.Position{Partition: in.partition, Offset: s.from[in.partition]}
	if size, _ := in.size(); size != unknownSize {
		s.skip = s.at.Offset
	}
	s.reader, err = milan.NewReader(s.progress.count(file), source)
	return err
}

func (s *fileSpout) warn(skipped error) {
	if s.warnings++; s.warnings <= maxWarnings {
		s.log.Warn(skipped.Error())
	}
}

// Close closes the open input, if there is one.
func (s *fileSpout) Close() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
