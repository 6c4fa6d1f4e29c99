package filespout

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// CSV says how the rows of a table become structs. The zero value suits most files.
//
// Each exported field takes the column of its name, whatever their order, letter case, spaces and punctuation. The
// tag `csv:"name|other name,optional"` gives it other names, and lets its column be absent; `csv:"-"` leaves it out.
// A field is a string, a bool, a number, a [time.Time], a [time.Duration], an [encoding.TextUnmarshaler], or a
// pointer to one of these, which an empty value leaves nil.
//
// The header is the first line that names all the columns. Titles above it, empty rows, repeats of it and other
// columns are skipped. A row above it, or a later header with other columns, is an error.
type CSV struct {
	// Separator separates the fields. The default is whichever of comma, semicolon, tab and | the header has.
	Separator rune
	// Columns names the columns of files that have no header. The default separator is then a comma.
	Columns []string
	// NoQuotes makes a quote a character like any other, as it is in many files with tabs.
	NoQuotes bool
	// DecimalComma reads 1,5 as one and a half, and refuses 1.5.
	DecimalComma bool
	// TimeLayout is a layout for [time.Parse]. The default is RFC 3339, in which a space may replace the T, and
	// the zone, seconds or time of day may be missing. Zone is the location of a time that names none; the default
	// is UTC.
	TimeLayout string
	Zone       *time.Location
}

// ErrNoHeader is wrapped by the error for a CSV file in which no line names all the columns.
var ErrNoHeader = errors.New("no header was found")

// maxTitle is how many lines that are not blank may come before the header.
const maxTitle = 100

// ReadCSV reads a table's rows outside a topology. It decompresses and converts r as the spout does a file. A bad
// row yields an error that names its line, and reading goes on. Any other error ends the sequence.
func ReadCSV[T any](r io.Reader, format CSV) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		table, err := newTable[T](format, func(err error) error { return err })
		if err != nil {
			yield(none, err)
			return
		}
		c := layout{maxLine: defaultMaxLine, newSyntax: table.newSyntax}.cursor(textfile.NewReader(r))
		row, err := c.first()
		for ; err == nil; row, err = c.await() {
			v, fault := none, row.fault
			if !row.blank && fault == nil {
				v, fault = decodeRow[T](c.syntax)
			}
			if fault != nil {
				fault = fmt.Errorf("line %d: %w", c.line+1, fault)
			}
			if !row.blank && !yield(v, fault) {
				return
			}
			c.pass(row)
		}
		if errors.Is(err, io.EOF) {
			err = c.syntax.headless()
		}
		if err != nil {
			yield(none, err)
		}
	}
}

// csvSyntax reads one file. Until it has a header, its records are lines.
type csvSyntax struct {
	table *table
	// header is nil until it is found. nearest says why the line that came nearest is none, for lacking so many columns.
	header  *header
	titles  []string
	nearest error
	lacking int

	// rival is set once a header of other columns has been met.
	rival error

	splitter *splitter
	// fields are those of the last record.
	fields []string
}

func (t *table) newSyntax() syntax {
	s := &csvSyntax{table: t, header: t.given}
	if t.given != nil {
		s.splitter = newSplitter(t.separators()[0], t.NoQuotes)
	}
	return s
}

func (s *csvSyntax) cut(text []byte, final bool) record {
	if s.header == nil {
		return lineSyntax{}.cut(text, final)
	}
	var r record
	r, s.fields = s.splitter.split(text, final)
	switch {
	case r.size == 0 || r.fault != nil:
	case !slices.ContainsFunc(s.fields, hasText), s.header.repeats(s.fields):
		r.blank = true
	case !r.open && s.table.rivals(s.header, s.fields):
		s.rival = s.table.mark(fmt.Errorf("%.80q is a header with other columns than the first; put its table in a file of its own", r.text))
		return record{}
	case !utf8.Valid(r.text):
		r.fault = errNotUTF8
	}
	return r
}

func (s *csvSyntax) obstacle() error { return s.rival }

func hasText(field string) bool { return strings.TrimSpace(field) != "" }

func (s *csvSyntax) heading(r record) (bool, error) {
	if s.header != nil {
		return false, nil
	}
	for _, separator := range s.table.separators() {
		splitter := newSplitter(separator, s.table.NoQuotes)
		_, names := splitter.split(r.text, true)
		h, lacking, err := s.table.bind(names)
		switch {
		case err != nil && lacking == 0:
			return false, err
		case err != nil && (s.nearest == nil || lacking < s.lacking):
			s.nearest, s.lacking = fmt.Errorf("%w %w", s.table.mark(fmt.Errorf("%.80q", r.text)), err), lacking
		case err == nil && (s.header == nil || len(h.names) > len(s.header.names)):
			s.header, s.splitter = h, splitter
		}
	}
	if s.header != nil {
		return true, s.checkTitles()
	}
	if s.titles = append(s.titles, string(r.text)); len(s.titles) > maxTitle {
		return true, s.headless()
	}
	return true, nil
}

// checkTitles refuses lines above the header that read as rows, as in a file that was sorted. Where all
// fields are text, any title would.
func (s *csvSyntax) checkTitles() error {
	titles, row := s.titles, reflect.New(s.table.typ).Elem()
	s.titles = nil
	for _, title := range titles {
		_, fields := s.splitter.split([]byte(title), true)
		typed := func(c column) bool {
			return row.FieldByIndex(c.index).Kind() != reflect.String && hasText(fields[c.at])
		}
		if len(s.header.columns) > 1 && s.header.fill(row, fields) == nil && slices.ContainsFunc(s.header.columns, typed) {
			return s.table.mark(fmt.Errorf("%.80q comes before the header, and may be a row or a title; move it, or skip it with Header", title))
		}
	}
	return nil
}

func (s *csvSyntax) headless() error {
	if s.header != nil || s.nearest == nil {
		return nil
	}
	return fmt.Errorf("%w: the line %w", ErrNoHeader, s.nearest)
}

// decodeRow returns the record that a CSV file's syntax has cut last.
func decodeRow[T any](from syntax) (v T, err error) {
	s := from.(*csvSyntax)
	if err = s.header.fill(reflect.ValueOf(&v).Elem(), s.fields); err != nil {
		var none T
		return none, err
	}
	return v, nil
}

// splitter cuts rows into fields.
type splitter struct {
	separator string
	// reader is nil if quotes mean nothing.
	reader *csv.Reader
	feed   lineFeed
}

func newSplitter(separator rune, noQuotes bool) *splitter {
	s := &splitter{separator: string(separator)}
	if !noQuotes {
		s.reader = csv.NewReader(&s.feed)
		s.reader.Comma, s.reader.FieldsPerRecord, s.reader.ReuseRecord = separator, -1, true
	}
	return s
}

// split returns the first row of text. A row with a misplaced quote is taken to be one line, so that it cannot
// swallow the good rows after it.
func (s *splitter) split(text []byte, final bool) (record, []string) {
	first := lineSyntax{}.cut(text, final)
	switch {
	case first.size == 0 || first.blank:
		return first, nil
	case s.reader == nil:
		return first, strings.Split(string(first.text), s.separator)
	}
	s.feed = lineFeed{text: text, final: final}
	fields, err := s.reader.Read()
	if err != nil && s.feed.starved && !final {
		return record{text: text}, nil
	} else if syntaxErr, ok := errors.AsType[*csv.ParseError](err); ok {
		first.fault = syntaxErr.Err
		return first, nil
	}
	r := s.feed.row
	r.text = text[:len(bytes.TrimRight(text[:r.size], "\r\n"))]
	return r, fields
}

// lineFeed gives a [csv.Reader] one line at a time, so that it takes no more than its row. Each ends in LF.
type lineFeed struct {
	text  []byte
	final bool
	// row covers the lines that have been begun, and rest is what is left of the last.
	row     record
	rest    []byte
	inLine  bool
	starved bool
}

func (f *lineFeed) Read(p []byte) (int, error) {
	if !f.inLine {
		line := lineSyntax{}.cut(f.text[f.row.size:], f.final)
		if line.size == 0 {
			f.starved = true
			return 0, io.EOF
		}
		f.row.size, f.row.lines, f.row.open = f.row.size+line.size, f.row.lines+1, line.open
		f.rest, f.inLine = line.text, true
	}
	n := copy(p, f.rest)
	if f.rest = f.rest[n:]; n == len(p) {
		return n, nil
	}
	p[n], f.inLine = '\n', false
	return n + 1, nil
}
