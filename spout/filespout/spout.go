package filespout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout/textfile"
)

const (
	defaultMaxLine = 1 << 20
	// maxAbreast is how many followed files are read side by side.
	maxAbreast = maxOpen / 4
)

// fileSpout emits the records of a catalog's texts.
type fileSpout[T any] struct {
	config  Config[T]
	catalog *catalog
	notes   map[string]string
	decoder *connector.Decoder[Line, T]
	// syntax is that of the record that is being decoded.
	syntax syntax
	// scratch is the copy of a line that the user's functions get, since the text itself is yet to be checked.
	scratch []byte
}

func (s *fileSpout[T]) Open(_ context.Context, t spout.Task) error {
	c := &s.config
	l := layout{header: int64(c.Header), maxLine: cmp.Or(max(c.MaxLine, 0), defaultMaxLine), newSyntax: func() syntax { return lineSyntax{} }}
	decode := c.Decode
	switch {
	case len(c.Paths) == 0:
		return errors.New("the file spout has nothing to read; set Paths")
	case c.CSV != nil && c.Decode != nil:
		return errors.New("the file spout has both CSV and Decode; set one")
	case c.CSV != nil:
		table, err := newTable[T](*c.CSV, bolt.Private)
		if err != nil {
			return err
		}
		l.newSyntax = table.newSyntax
		decode = func(Line) (T, error) { return decodeRow[T](s.syntax) }
	}
	s.decoder = connector.Format[Line, T]{
		Decode: decode, DeadLetter: c.DeadLetter,
		Payload: func(l Line) []byte { return l.Text },
		Locate:  func(l Line) string { return fmt.Sprintf("%s:%d", l.Path, l.Number) },
	}.Open(t)
	s.catalog = newCatalog(t, c.Paths, c.Follow, l)
	return s.catalog.check()
}

func (s *fileSpout[T]) Prepare(r spout.Resumption) { s.notes = r.Notes }

func (s *fileSpout[T]) Resume(_ context.Context, from spout.Positions) error {
	return s.catalog.restore(from, s.notes)
}

func (s *fileSpout[T]) Locate(at spout.Position) string {
	path, known := s.catalog.places.Load(at.Partition)
	if !known {
		return fmt.Sprintf("line %d of a file that is gone", at.Offset)
	}
	return fmt.Sprintf("%s:%d", path, at.Offset)
}

func (s *fileSpout[T]) Close() error {
	if s.catalog != nil {
		s.catalog.handles.close()
	}
	return nil
}

// Next reads a block of each text whose turn it is. If there is none, it waits and lists the files again.
func (s *fileSpout[T]) Next(c *spout.Call[T]) error {
	turns := s.turns()
	for _, t := range turns {
		if err := s.takeTurn(c, t); err != nil || c.Context().Err() != nil {
			return err
		}
	}
	wait, first := time.Until(s.catalog.nextScan), s.catalog.nextScan.IsZero()
	switch {
	case len(turns) > 0 && (wait > 0 || !s.config.Follow):
		return nil
	case !s.config.Follow && !first && !s.catalog.unsettled():
		return io.EOF
	case wait > 0:
		if !connector.Sleep(c.Context(), wait) {
			return nil
		}
	}
	err := s.catalog.scan(c.Context())
	s.report(c)
	return err
}

// turns returns the texts to read now: the first that is due or, under Follow, the oldest of each series.
func (s *fileSpout[T]) turns() (turns []*text) {
	busy := map[string]bool{}
	for _, t := range s.catalog.texts {
		if t.turn != due {
			continue
		}
		if name := series(t.note.origin); !busy[name] {
			busy[name], turns = true, append(turns, t)
		}
		if !s.config.Follow || len(turns) == maxAbreast {
			break
		}
	}
	return turns
}

// report passes on what a scan has found. Every text that is due holds the watermark back before any is read.
func (s *fileSpout[T]) report(c *spout.Call[T]) {
	for _, l := range s.catalog.losses {
		s.catalog.log().Warn("lines are lost", "error", l.cause)
		c.Lose(spout.Position{}, l.records, l.cause)
	}
	for _, partition := range s.catalog.gone {
		c.Forget(partition)
	}
	s.catalog.losses, s.catalog.gone = nil, nil
	for _, t := range s.catalog.texts {
		if t.turn == due && t.lag <= 0 && (!t.retired() || t.file.size != t.size) {
			setLag(c, t, 1)
		}
	}
}

func setLag[T any](c *spout.Call[T], t *text, lag int64) {
	if t.lag != lag {
		t.lag = lag
		c.Lag(t.partition, lag)
	}
}

// takeTurn reads on in a text, and deals with whatever has become of its file.
func (s *fileSpout[T]) takeTurn(c *spout.Call[T], t *text) error {
	err := s.catalog.open(t)
	if err == nil {
		err = s.read(c, t)
	}
	switch {
	case err == nil:
		setLag(c, t, t.estimate())
	case errors.Is(err, io.EOF):
		s.catchUp(c, t)
	case errors.Is(err, textfile.ErrChanged), errors.Is(err, textfile.ErrShorter):
		s.catalog.release(t) // Its lag stays, since a copy may have more.
	case errors.Is(err, errMoved):
		t.turn = stalled
	case !s.config.Follow || c.Context().Err() != nil:
		return fmt.Errorf("%s: %w", t.path, err)
	case t.adrift():
		s.catalog.release(t)
	case isTransient(err):
		s.catalog.warn(t.file, err)
		s.catalog.shut(t)
		t.turn = stalled
		setLag(c, t, spout.Unreachable)
	default: // it is tried again when it has changed
		s.catalog.warn(t.file, err)
		s.catalog.shut(t)
		t.turn = caughtUp
		setLag(c, t, 0)
	}
	return nil
}

// read emits the records of a text's next block. It returns io.EOF once there are none for now.
func (s *fileSpout[T]) read(c *spout.Call[T], t *text) error {
	cur := t.cursor
	failure := cur.Fill()
	if failure != nil && !errors.Is(failure, io.EOF) {
		s.emit(c, t, false, false) // what was read when the file was opened
		return failure
	}
	info, err := cur.Stat()
	if err != nil {
		return err
	}
	t.saw(info, failure == nil)
	s.emit(c, t, false, failure != nil || !cur.Compressed() && cur.Progress() >= info.Size())
	switch {
	case cur.obstacle() != nil:
		return cur.obstacle()
	case failure == nil:
		return nil
	case !t.hasFragment():
	case !s.config.Follow:
		ending, err := cur.Settle(c.Context())
		if err != nil || ending == textfile.Grown {
			return err
		} else if ending == textfile.Whole {
			s.emit(c, t, true, true)
		}
	case cur.Compressed() || t.final:
		s.emit(c, t, true, true)
	}
	return io.EOF
}

// emit passes on the records in a text's window. If final is set, the window's end ends one. If atEnd is set, it is
// the end of the file.
//
// A checkpoint may cut after any record, with the note that was given last. So a note lies at or before the
// position, and checks nothing that a user might yet mend; and it is renewed often enough to check most of what was read.
func (s *fileSpout[T]) emit(c *spout.Call[T], t *text, final, atEnd bool) {
	cur := t.cursor
	s.syntax = cur.syntax
	var last struct {
		record
		offset, line int64
	}
	for r := cur.peek(final); r.size > 0; r = cur.peek(final) {
		offset, line := cur.Offset(), cur.line
		torn := line+2 == t.next && !r.long && cur.Outgrown(t.note.mark)
		if torn {
			c.Lose(spout.Position{}, 1, fmt.Errorf("%s:%d: %w", t.path, line+1, textfile.ErrTorn))
			s.catalog.log().Warn(textfile.ErrTorn.Error(), "file", t.path, "line", line+1)
		}
		if !r.blank {
			last.record, last.offset, last.line = r, offset, line
		}
		if !r.blank && (line+1 >= t.next || torn) {
			if ends := atEnd && r.size == len(cur.Window()); ends || torn || t.stored.unread != spout.Unknown || line >= t.note.line+t.note.line/8 {
				t.note.place, t.note.unread, last.size = cur.placeAfter(r, offset, line), unreadUnless(ends), 0
				t.stored = t.note
				c.Annotate(t.partition, t.note.String())
			}
			s.emitRecord(c, t, r, line+1)
		}
		if r.open {
			break // and it stays in the window, in case it grows
		}
		cur.pass(r)
	}
	if last.size > 0 {
		t.note.place = cur.placeAfter(last.record, last.offset, last.line)
		c.Annotate(t.partition, t.note.String())
	}
}

func unreadUnless(ends bool) int64 {
	if ends {
		return 0
	}
	return spout.Unknown
}

func (s *fileSpout[T]) emitRecord(c *spout.Call[T], t *text, r record, number int64) {
	s.scratch = append(s.scratch[:0], r.text...)
	line := Line{Path: t.path, Number: number, Text: s.scratch}
	t.next = number + 1
	if r.fault != nil {
		s.decoder.Refuse(c, line, t.position(), r.fault)
	} else if v, ok := s.decoder.Decode(c, line, t.position()); ok {
		c.EmitAt(v, t.position(), spout.Timing{})
		t.storedNext = t.next
	}
}

// catchUp ends a text's turn at the end of its file, and sees to it that the checkpoints say so.
func (s *fileSpout[T]) catchUp(c *spout.Call[T], t *text) {
	t.turn, t.note.unread = caughtUp, 0
	if t.hasFragment() {
		t.note.unread = 1
	}
	if t.next > 0 && (t.note != t.stored || t.storedNext != t.next) {
		t.stored, t.storedNext = t.note, t.next
		c.Annotate(t.partition, t.note.String())
		c.Skip(t.position())
	}
	setLag(c, t, 0)
	switch {
	case t.adrift() && (!s.config.Follow || t.cursor.Compressed() || t.note.unread == 0 && t.final):
		s.catalog.release(t)
	case !s.config.Follow, t.cursor.Compressed():
		s.catalog.shut(t)
	}
}
