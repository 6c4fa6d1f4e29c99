// Package filespout reads the lines of text files, and can follow files as they grow and are rotated.
package filespout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
)

// Config says which files to read, and how.
type Config[T any] struct {
	// Paths are the names of files, or patterns of [path/filepath.Match]. Each file is read by one
	// task, so on a cluster every host must see the same files.
	Paths []string
	// Follow waits for more lines and new files, instead of ending.
	Follow bool
	// Header is the number of lines to skip at the top of each file.
	Header int
	// MaxLine is the length in bytes past which a line is a dead letter. The default is 1 MiB.
	MaxLine int

	// Decode makes a tuple of a line. The default reads it as JSON. Blank lines are skipped.
	Decode func(Line) (T, error)
	// DeadLetter is given each line that Decode refuses, and the start of each that is too long. If it
	// is nil, they are logged.
	DeadLetter func(l Line, cause error)
}

// Line is a line of a file.
type Line struct {
	Path string
	// Number counts from 1.
	Number int64
	// Text has no line ending. It is overwritten after the call, so copy what you keep.
	Text []byte
}

// Text is a Decode that makes a string of each line.
func Text(l Line) (string, error) { return string(l.Text), nil }

// New returns the constructor of the spout. A line ends in LF, CRLF or CR. A byte order mark is
// dropped, and if it is that of UTF-16 the text is converted to UTF-8.
func New[T any](c Config[T]) func() spout.Resumable[T] {
	return func() spout.Resumable[T] { return &fileSpout[T]{config: c} }
}

const (
	defaultMaxLine = 1 << 20
	// poll is how often files that are followed are looked at, when they have nothing to read.
	poll = 100 * time.Millisecond
)

type fileSpout[T any] struct {
	config  Config[T]
	decoder *connector.Decoder[Line, T]
	outage  connector.Outage
	files   *fileSet
}

func (s *fileSpout[T]) Open(_ context.Context, t spout.Task) error {
	if len(s.config.Paths) == 0 {
		return errors.New("the file spout has nothing to read; set Paths")
	}
	if s.config.MaxLine <= 0 {
		s.config.MaxLine = defaultMaxLine
	}
	s.outage = connector.Outage{Log: t.Log, Source: "a file"}
	s.decoder = connector.Format[Line, T]{
		Decode: s.config.Decode, DeadLetter: s.config.DeadLetter,
		Payload: func(l Line) []byte { return l.Text },
		Locate:  func(l Line) string { return fmt.Sprintf("%s, line %d", l.Path, l.Number) },
	}.Open(t)
	s.files = newFileSet(t, s.config.Paths, s.config.Follow, layout{header: int64(s.config.Header), maxLine: s.config.MaxLine})
	return s.files.scan()
}

func (s *fileSpout[T]) Resume(_ context.Context, from spout.Positions) error {
	return s.files.resume(from)
}

func (s *fileSpout[T]) Next(c *spout.Call[T]) error {
	if s.config.Follow {
		s.follow(c)
		return nil
	}
	return s.readInTurn(c)
}

// readInTurn reads on in the first file that is not finished.
func (s *fileSpout[T]) readInTurn(c *spout.Call[T]) error {
	if err := s.files.announce(c.Lag); err != nil {
		return err
	}
	f := s.files.first()
	if f == nil {
		return io.EOF
	}
	more, err := s.read(c, f)
	if err == nil && !more {
		s.files.drop(f)
	}
	return err
}

// follow reads on in each file. Those that were rotated away come first, to keep lines in order.
func (s *fileSpout[T]) follow(c *spout.Call[T]) {
	trouble := s.files.rescan()
	busy, older := false, false
	for _, f := range s.files.retiredFirst() {
		if older && !f.retired {
			break
		}
		more, err := s.read(c, f)
		if err != nil {
			trouble = err
			continue
		}
		busy, older = busy || more, older || more && f.retired
		if !more && f.final {
			s.files.drop(f)
		}
	}
	if trouble != nil {
		s.outage.Begin(trouble)
	} else {
		s.outage.End()
	}
	if !busy {
		select {
		case <-c.Context().Done():
		case <-time.After(poll):
		}
	}
}

// read emits the lines of a file's next block, and reports whether there may be more at once.
func (s *fileSpout[T]) read(c *spout.Call[T], f *file) (more bool, err error) {
	before := f.partition
	more, err = s.files.read(f, func(text []byte, tooLong bool) {
		line := Line{Path: f.path, Number: f.lines, Text: text}
		if tooLong {
			s.decoder.Refuse(c, line, spout.Position{}, fmt.Errorf("the line is longer than MaxLine, %d bytes", s.config.MaxLine))
		} else if v, ok := s.decoder.Decode(c, line, spout.Position{}); ok {
			c.EmitAt(v, spout.Position{Partition: f.partition, Offset: f.lines}, spout.Timing{})
		}
	})
	if before != "" && before != f.partition {
		c.Lag(before, 0)
	}
	if f.partition != "" && err != nil {
		c.Lag(f.partition, spout.Unreachable)
	} else if f.partition != "" {
		c.Lag(f.partition, f.unread(more))
	}
	return more, err
}

func (s *fileSpout[T]) Close() error {
	s.files.close()
	return nil
}
