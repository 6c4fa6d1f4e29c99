package milan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

const byteOrderMark = "\ufeff"

// Source describes one file of a run.
type Source struct {
	// Name is for messages, and Index for the File of its lines.
	Name     string
	Index    uint32
	Calendar Calendar
	// Skipped, if set, is told of each line that is left out although it might have been a row.
	Skipped func(error)
}

// Reader finds the data rows of one file. Whatever follows the header is a row, good or bad, unless
// it is plainly something else.
type Reader struct {
	source Source
	chunks chunker
	rest   string // the lines of the current chunk that are still to come
	number uint64
	rows   []Line

	layout    Layout // zero until a header or a row has shown it
	markKnown bool
	preamble  []Line // what came before the layout was known
	fields    []string
	goodStamp string // the last that examine had to parse
}

// NewReader reads the first bytes of a text, and refuses a file of another kind.
func NewReader(text *textfile.Reader, source Source) (*Reader, error) {
	err := text.Fill()
	if err == nil || errors.Is(err, io.EOF) {
		err = checkKind(text.Head())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Name, err)
	}
	return &Reader{source: source, chunks: chunker{text: text}}, nil
}

// Next returns the rows that are at hand, and waits only if there is none. The slice is valid until
// the next call. The error is io.EOF at the end; after any other, the rest cannot be trusted.
func (r *Reader) Next(ctx context.Context) ([]Line, error) {
	for r.rows = r.rows[:0]; len(r.rows) == 0; {
		var err error
		if r.rest, err = r.chunks.next(ctx); err != nil {
			return nil, r.end(err)
		}
		if err := r.scan(); err != nil {
			return nil, err
		}
	}
	return r.rows, nil
}

// Mark returns the place after the rows that Next has just returned. If it is open, they end with the file's last
// line, which has no ending.
func (r *Reader) Mark() textfile.Mark { return r.chunks.mark(r.number - r.rows[len(r.rows)-1].Number) }

func (r *Reader) end(err error) error {
	switch {
	case errors.Is(err, errLongLine):
		return r.errorAt(r.number+1, string(r.chunks.text.Window()), err)
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("%s: %w", r.source.Name, err)
	case r.layout.Fields == 0:
		return r.notData()
	}
	return io.EOF
}

func (r *Reader) errorAt(number uint64, text string, err error) error {
	return lineError(r.source.Name, number, text, err)
}

func (r *Reader) skip(number uint64, text, what string) {
	if r.source.Skipped != nil {
		r.source.Skipped(r.errorAt(number, text, errors.New("skipped "+what)))
	}
}

// scan collects the rows of the current chunk.
func (r *Reader) scan() error {
	if r.layout.Fields > 0 && !r.markKnown {
		r.learnMark(r.rest)
	}
	for r.rest != "" {
		from := r.rest
		var text string
		text, r.rest = cutLine(from)
		r.number++
		if r.plainlyRow(text) {
			r.add(r.number, text)
		} else if err := r.examine(strings.TrimPrefix(text, byteOrderMark), from); err != nil {
			return err
		}
	}
	return nil
}

func cutLine(lines string) (line, rest string) {
	line, rest, _ = cut(lines, '\n')
	if n := len(line) - 1; n >= 0 && line[n] == '\r' {
		line = line[:n]
	}
	return line, rest
}

// add fills the new line in place, which is several times as fast as copying a literal.
func (r *Reader) add(number uint64, text string) {
	if len(r.rows) == cap(r.rows) {
		r.rows = slices.Grow(r.rows, 1)
	}
	r.rows = r.rows[:len(r.rows)+1]
	line := &r.rows[len(r.rows)-1]
	line.Text, line.Number, line.File, line.Layout = text, number, r.source.Index, r.layout
}

// plainlyRow reports whether a line starts with a digit, as no header does, and has a plain stamp.
// Most rows are looked at no further.
func (r *Reader) plainlyRow(text string) bool {
	if r.layout.Fields == 0 || text == "" || !isDigit(text[0]) {
		return false
	}
	for range r.layout.Columns[timeColumn] {
		_, text, _ = cut(text, r.layout.Separator)
	}
	return r.plainStamp(text)
}

// plainStamp reports whether s starts like a time that raises no question of date order.
func (r *Reader) plainStamp(s string) bool {
	return len(s) >= 3 && isDigit(s[0]) && (isDigit(s[1]) && isDigit(s[2]) || r.source.Calendar.Order != "")
}

// examine deals with any line. from is the rest of the chunk, that line included.
func (r *Reader) examine(text, from string) error {
	if r.layout.Fields == 0 {
		return r.seekLayout(text, from)
	}
	stamp := r.stampOf(text)
	if stamp != "" && stamp == r.goodStamp || r.plainStamp(stamp) {
		r.add(r.number, text)
		return nil
	}
	switch _, err := r.source.Calendar.day(stamp); {
	case err == nil:
		r.goodStamp = stamp
		r.add(r.number, text)
		return nil
	case errors.Is(err, errDateOrder): // every such row would fail, so the run ends here
		return r.errorAt(r.number, text, fieldError(timeColumn, stamp, err))
	}
	switch layout, isHeader, err := parseHeader(text); {
	case err != nil:
		return r.errorAt(r.number, text, err)
	case isHeader: // files have been joined
		r.adopt(layout, r.rest)
	case isFiller(text):
	case slices.ContainsFunc(r.fields, saysTotal):
		r.skip(r.number, text, "a row of totals")
	default:
		r.add(r.number, text)
	}
	return nil
}

// stampOf splits text into r.fields, and returns its time, or "" unless it has a row's fields.
func (r *Reader) stampOf(text string) string {
	var err error
	if r.fields, err = split(r.fields, text, r.layout.Separator); err != nil || len(r.fields) != int(r.layout.Fields) {
		return ""
	}
	return r.fields[r.layout.Columns[timeColumn]]
}

func saysTotal(field string) bool {
	return slices.Contains([]string{"total", "totals", "totale", "subtotal", "grandtotal", "sum"}, plainName(field))
}

// adopt starts on a layout, whose first lines are ahead.
func (r *Reader) adopt(l Layout, ahead string) {
	if l.Separator != ';' {
		l.Mark = '.'
	}
	r.layout, r.markKnown, r.preamble = l, false, nil
	r.learnMark(ahead)
}

// learnMark settles the decimal mark by a vote of the next values that can be read in only one way.
func (r *Reader) learnMark(ahead string) {
	const enough = 100
	var points, commas int
	for ahead != "" && points+commas < enough {
		var text string
		text, ahead = cutLine(ahead)
		if !r.plainlyRow(text) {
			if _, isHeader, _ := parseHeader(text); isHeader {
				break
			}
		}
		if r.stampOf(text) == "" {
			continue
		}
		for _, field := range r.layout.Columns[smsIn:] {
			switch n, err := scanNumber(r.fields[field]); {
			case err != nil || n.ambiguous:
			case n.mark == '.':
				points++
			case n.mark == ',':
				commas++
			}
		}
	}
	switch {
	case commas > points:
		r.layout.Mark, r.markKnown = ',', true
	case points > 0:
		r.layout.Mark, r.markKnown = '.', true
	}
}
