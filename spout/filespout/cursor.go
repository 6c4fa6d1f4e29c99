package filespout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// record is a line, or a row of CSV.
type record struct {
	text []byte
	// size is its length in the file, with its ending. It is 0 if there is no whole record at hand.
	size  int
	lines int64
	blank bool
	// open is set if it is the file's last and has no ending, and long if text is only its start.
	open, long bool
	// fault says why it cannot be decoded, if that is plain already.
	fault error
}

// syntax cuts one file's text into records.
type syntax interface {
	// cut returns the first record of text. If final is set, the end of the text ends a record.
	cut(text []byte, final bool) record
	// heading is given each record that is not blank, until it reports that one is data.
	heading(r record) (bool, error)
	// headless is the error of a file that ends here, with no data.
	headless() error
	// obstacle says why cut will return no further record, or is nil.
	obstacle() error
}

// lineSyntax makes a record of each line.
type lineSyntax struct{}

func (lineSyntax) cut(text []byte, final bool) record {
	line, size := textfile.CutLine(text)
	r := record{text: line, size: size, lines: 1, blank: isBlank(line)}
	if size == 0 && final {
		r.size, r.open = len(line), true
	}
	return r
}

func (lineSyntax) heading(record) (bool, error) { return false, nil }
func (lineSyntax) headless() error              { return nil }
func (lineSyntax) obstacle() error              { return nil }

func isBlank(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b != ' ' && b != '\t' })
}

// layout says how to read a file.
type layout struct {
	header    int64
	maxLine   int
	newSyntax func() syntax
}

// cursor steps through the records of an open file.
type cursor struct {
	*textfile.Reader
	layout
	syntax syntax
	// line is the number of lines that lie behind.
	line int64
	// inLongLine is set while the rest of a line that is too long is dropped.
	inLongLine bool
}

func (l layout) cursor(r *textfile.Reader) *cursor {
	return &cursor{Reader: r, layout: l, syntax: l.newSyntax()}
}

// peek returns the next record in the window.
func (c *cursor) peek(final bool) record {
	if c.inLongLine {
		rest, size := textfile.CutLine(c.Window())
		c.Discard(max(len(rest), size))
		c.inLongLine = size == 0
	}
	window := c.Window()
	if len(window) == 0 {
		return record{}
	}
	r := c.syntax.cut(window, final)
	if len(r.text) <= c.maxLine {
		return r
	}
	line, size := textfile.CutLine(window)
	if len(line) <= c.maxLine {
		return record{text: line, size: size, lines: 1, fault: fmt.Errorf("a quote is not closed within MaxLine, %d bytes", c.maxLine)}
	}
	return record{
		text: line[:c.maxLine:c.maxLine], size: c.maxLine + 1, lines: 1, long: true,
		fault: fmt.Errorf("the line is longer than MaxLine, %d bytes", c.maxLine),
	}
}

// pass moves on from the record that peek has returned.
func (c *cursor) pass(r record) {
	c.Discard(r.size)
	c.line, c.inLongLine = c.line+r.lines, r.long
}

// await is peek, but reads as much as it takes. The file's end ends a record. After the last, it returns io.EOF.
func (c *cursor) await() (record, error) {
	for {
		if r := c.peek(false); r.size > 0 {
			return r, nil
		}
		if err := c.obstacle(); err != nil {
			return record{}, err
		}
		err := c.Fill()
		if errors.Is(err, io.EOF) {
			if r := c.peek(true); r.size > 0 {
				return r, nil
			}
		}
		if err != nil {
			return record{}, cmp.Or(c.obstacle(), err)
		}
	}
}

// obstacle returns what keeps the cursor from its next record for good, or nil.
func (c *cursor) obstacle() error {
	if err := c.syntax.obstacle(); err != nil {
		return fmt.Errorf("line %d: %w", c.line+1, err)
	}
	return nil
}

var errOtherCompression = errors.New("the file is compressed, but not with gzip; unpack it first")

// first moves to the first record of data, and returns it, or io.EOF.
func (c *cursor) first() (record, error) {
	for {
		r, err := c.await()
		if isOtherArchive(c.Head()) {
			return record{}, errOtherCompression
		} else if err != nil {
			return record{}, err
		}
		if c.line >= c.header && !r.blank {
			if heading, err := c.syntax.heading(r); !heading || err != nil {
				return r, err
			}
		}
		c.pass(r)
	}
}

// firstSettled is first, but waits to see whether a record that has no ending is whole.
func (c *cursor) firstSettled(ctx context.Context) (record, error) {
	r, err := c.first()
	for ending := textfile.Grown; err == nil && r.open && ending != textfile.Whole; {
		if ending, err = c.Settle(ctx); err == nil {
			r, err = c.first()
		}
	}
	return r, err
}

// isOtherArchive knows zstd, xz, zip and bzip2.
func isOtherArchive(head []byte) bool {
	for _, magic := range []string{"\x28\xb5\x2f\xfd", "\xfd7zXZ", "PK\x03\x04", "BZh91AY&SY"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return true
		}
	}
	return false
}

// place is where reading goes on in a text.
type place struct {
	mark textfile.Mark
	// line is the number of lines before the record that comes next, or again if the mark is open.
	line int64
}

// placeAfter returns the place after a record that began at an offset, after some lines.
func (c *cursor) placeAfter(r record, offset, line int64) place {
	p := place{mark: c.Mark(offset, offset+int64(r.size)), line: line}
	if !p.mark.Open() {
		p.line += r.lines
	}
	return p
}

// resume moves from the first record to a place, unless that is the start. If the file is known to have held the
// place, less is checked.
func (c *cursor) resume(p place, known bool) error {
	if p.mark.End() > 0 {
		c.line = p.line
	}
	if known {
		return c.Return(p.mark)
	}
	return c.Resume(p.mark)
}

// placeBefore reads the records that begin before a line, and returns the place after them. It returns
// [textfile.ErrShorter] too if the file ends sooner.
func (c *cursor) placeBefore(line int64) (p place, err error) {
	for c.line+1 < line {
		r, err := c.await()
		if errors.Is(err, io.EOF) {
			return p, textfile.ErrShorter
		} else if err != nil {
			return p, err
		}
		// A mark can be taken only while its record is in the window, and is too costly to take for each.
		offset, before := c.Offset(), c.line
		c.pass(r)
		if c.line+1 >= line || c.peek(false).size == 0 {
			p = c.placeAfter(r, offset, before)
		}
	}
	return p, nil
}

// key is a hash of a text's first record of data. Texts that differ may share it, and copies of a text do.
type key uint64

func keyOf(first record) key { return key(xxhash.Sum64(first.text[:min(len(first.text), 1024)])) }
