package main

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/spout"
)

// maxWarnings is how many skipped lines are logged.
const maxWarnings = 10

var (
	_ spout.Resumer  = (*fileSpout)(nil)
	_ spout.Preparer = (*fileSpout)(nil)
)

// fileSpout emits the data rows of the inputs, one input after the other.
type fileSpout struct {
	inputs   []input
	calendar milan.Calendar
	progress *progress
	pacer    *pacer // nil for a waiting source
	log      *slog.Logger
	warnings int
	from     spout.Positions
	notes    map[string]string

	open *reading // nil between two inputs
	next int      // the index of the input after it
	done int64    // the bytes of those before it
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
	r, err := in.begin(ctx, milan.Source{Name: in.name, Calendar: s.calendar}, 0, "")
	if err != nil {
		return err
	}
	if _, err = r.reader.Next(ctx); errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, r.text.Close())
}

func (s *fileSpout) Prepare(r spout.Resumption) { s.notes = r.Notes }

func (s *fileSpout) Resume(_ context.Context, from spout.Positions) error {
	s.from = from
	s.progress.fromStart.Store(len(from) == 0)
	return nil
}

// Next emits the rows that one read brings, or those of them that are due.
func (s *fileSpout) Next(c *spout.Call[milan.Line]) error {
	r := s.open
	if r == nil {
		return s.openNext(c.Context())
	}
	switch err := s.fill(c); {
	case errors.Is(err, io.EOF):
		return s.finish(c)
	case err != nil:
		return err
	}
	due := s.due(c.Context())
	for i := range r.lines[:due] {
		var timing spout.Timing
		if s.pacer != nil {
			timing.Arrival = s.pacer.take()
		}
		c.EmitAt(r.lines[i], r.at, timing)
		r.at.Offset++
	}
	r.lines = r.lines[due:]
	return nil
}

// fill reads more of the open input, once all its lines have been taken. It returns io.EOF at its end.
func (s *fileSpout) fill(c bookkeeper) error {
	r := s.open
	if len(r.lines) > 0 {
		return nil
	}
	err := r.read(c)
	s.progress.read.Store(s.done + r.text.Progress())
	return err
}

// due returns how many of the lines that have been read may be taken now. Under --rate, it waits for the first.
func (s *fileSpout) due(ctx context.Context) int {
	n := len(s.open.lines)
	if s.pacer == nil || n == 0 {
		return n
	}
	return s.pacer.wait(ctx, n)
}

// finish closes the open input, all of whose rows have been emitted.
func (s *fileSpout) finish(c bookkeeper) error {
	s.open.markEnd(c)
	s.done += s.open.text.Progress()
	return s.Close()
}

func (s *fileSpout) openNext(ctx context.Context) (err error) {
	if s.next == len(s.inputs) {
		return io.EOF
	}
	in := s.inputs[s.next]
	source := milan.Source{Name: in.name, Index: uint32(s.next), Calendar: s.calendar, Skipped: s.warn}
	s.next++
	s.open, err = in.begin(ctx, source, s.from[in.partition], s.notes[in.partition])
	return err
}

func (s *fileSpout) warn(skipped error) {
	if s.warnings++; s.warnings <= maxWarnings {
		s.log.Warn(skipped.Error())
	}
}

// Close closes the open input, if there is one.
func (s *fileSpout) Close() error {
	r := s.open
	if s.open = nil; r == nil {
		return nil
	}
	return r.text.Close()
}
