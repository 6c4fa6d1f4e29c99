package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// reading is the spout's way through one input. The input is a partition, whose offsets count its rows. A file's
// note is a mark at or before the position, which shows whether it still holds the rows that were counted.
//
// A file is read from its start, for its headers and in case it is compressed. A stream brings only new rows.
type reading struct {
	input
	text   *textfile.Reader
	reader *milan.Reader
	isFile bool

	lines []milan.Line   // read, and not yet emitted
	at    spout.Position // of lines[0]
	// mark lies after lines.
	mark textfile.Mark
	// skip is how many more rows the last run has counted, and stored is its mark.
	skip   int64
	stored textfile.Mark
}

// bookkeeper is the call of a spout, whatever that emits.
type bookkeeper interface {
	Context() context.Context
	Annotate(partition, note string)
	Skip(last spout.Position)
	Lose(last spout.Position, records int64, cause error)
}

// begin opens an input, of which some rows have been counted. note is empty if there is none.
func (in input) begin(ctx context.Context, source milan.Source, counted int64, note string) (_ *reading, err error) {
	r := &reading{input: in, at: spout.Position{Partition: in.partition, Offset: counted}}
	if size, _ := in.size(); size != unknownSize {
		r.isFile, r.skip = true, counted
	}
	if note != "" {
		r.stored, err = textfile.ParseMark(note)
	}
	if err == nil {
		r.text, err = in.open(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.name, err)
	}
	if r.reader, err = milan.NewReader(r.text, source); err != nil {
		return nil, errors.Join(err, r.text.Close())
	}
	return r, nil
}

// read fills r.lines, which must have been emitted, or leaves it empty while it skips rows.
func (r *reading) read(c bookkeeper) (err error) {
	switch r.lines, err = r.reader.Next(c.Context()); {
	case errors.Is(err, io.EOF) && r.skip > 0:
		return fmt.Errorf("%s: it has %d rows, and %d have been counted already; %w", r.name, r.at.Offset-r.skip, r.at.Offset, errOtherFile)
	case err != nil || !r.isFile:
		return err
	}
	// A checkpoint may cut after any row, so rows go with the mark before them. But a last line that may be
	// half written goes with its own.
	note := r.mark
	if r.mark = r.reader.Mark(); r.mark.Open() {
		note = r.mark
	}
	c.Annotate(r.partition, note.String())
	return r.skipCounted(c)
}

// last returns the position of the row before r.lines.
func (r *reading) last() spout.Position {
	return spout.Position{Partition: r.partition, Offset: r.at.Offset - 1}
}

// markEnd stores the mark after a file's last row.
func (r *reading) markEnd(c bookkeeper) {
	if r.isFile && r.at.Offset > 0 {
		c.Annotate(r.partition, r.mark.String())
		c.Skip(r.last())
	}
}

var errOtherFile = errors.New("it is not the file that the state was built on")

// skipCounted drops the rows that the last run has counted. If its last was half written, that is read again.
func (r *reading) skipCounted(c bookkeeper) error {
	skipped := min(r.skip, int64(len(r.lines)))
	if r.skip -= skipped; skipped > 0 && r.skip == 0 {
		torn, err := r.checkStored(c.Context())
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		if torn {
			skipped, r.at.Offset = skipped-1, r.at.Offset-1
			c.Lose(spout.Position{}, 1, fmt.Errorf("%s:%d: %w", r.name, r.lines[skipped].Number, textfile.ErrTorn))
		}
	}
	r.lines = r.lines[skipped:]
	return nil
}

// checkStored refuses a file that no longer holds the stored mark, and reports whether the line before that has grown.
func (r *reading) checkStored(ctx context.Context) (torn bool, err error) {
	text, err := r.open(ctx)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, text.Close()) }()
	if err = text.Resume(r.stored); err == nil {
		err = text.Fill()
	}
	switch {
	case errors.Is(err, textfile.ErrChanged), errors.Is(err, textfile.ErrShorter):
		return false, fmt.Errorf("rows that have been counted have changed; %w", errOtherFile)
	case err != nil && !errors.Is(err, io.EOF):
		return false, err
	}
	return text.Outgrown(r.stored), nil
}
