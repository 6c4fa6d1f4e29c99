package milan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxPreamble is how many lines of titles and notes may come before the header or the first good row.
const maxPreamble = 100

var errNotData = errors.New("this is not mobile-activity data: it has no header like " +
	"datetime,CellID,smsin,smsout,callin,callout,internet, nor the 8 fields of the original form")

// seekLayout deals with a line that comes before the layout is known.
func (r *Reader) seekLayout(text, from string) error {
	if layout, isHeader, err := parseHeader(text); isHeader && err == nil {
		r.adopt(layout, r.rest)
		return nil
	}
	if isFiller(text) {
		return nil
	}
	if layout, found := guessLayout(text, r.source.Calendar); found && (layout.Fields == 8 || allEndIn(from, layout.Separator)) {
		if err := r.startHeaderless(layout, from); err != nil {
			return err
		}
		return r.examine(text, from)
	}
	r.preamble = append(r.preamble, Line{Text: strings.Clone(text), Number: r.number})
	if len(r.preamble) > maxPreamble {
		return r.notData()
	}
	return nil
}

// allEndIn reports whether the last field of every row is empty. If it is not, nine fields are more
// likely an index and eight than eight and a stray separator.
func allEndIn(lines string, separator byte) bool {
	for line := range strings.Lines(lines) {
		if line = strings.TrimRight(line, "\r\n"); !isFiller(line) && line[len(line)-1] != separator {
			return false
		}
	}
	return true
}

// startHeaderless adopts a published form. A line before its first good row is a bad row if it has
// a number among its fields, and otherwise a title, or a header whose names are not known.
func (r *Reader) startHeaderless(layout Layout, ahead string) error {
	preamble := r.preamble
	r.adopt(layout, ahead)
	for _, line := range preamble {
		if _, _, err := parseHeader(line.Text); err != nil {
			return r.errorAt(line.Number, line.Text, err)
		}
		fields, err := split(nil, line.Text, layout.Separator)
		switch {
		case err != nil || slices.ContainsFunc(fields, func(f string) bool { return isNumber(f) || r.source.Calendar.knows(f) }):
			r.add(line.Number, line.Text)
		case len(fields) >= columns && !slices.Contains(fields[1:columns], ""):
			_, _, err := findColumns(fields)
			return r.errorAt(line.Number, line.Text, err)
		default:
			r.skip(line.Number, line.Text, "a title")
		}
	}
	return nil
}

// notData says why no layout was found.
func (r *Reader) notData() error {
	if len(r.preamble) == 0 {
		return fmt.Errorf("%s: it is empty", r.source.Name)
	}
	for _, line := range r.preamble {
		if _, _, err := parseHeader(line.Text); err != nil {
			return r.errorAt(line.Number, line.Text, err)
		}
		if strings.Contains(line.Text, "\x00") {
			return fmt.Errorf("%s: this is not a table of text, but binary data", r.source.Name)
		}
	}
	return r.errorAt(r.preamble[0].Number, r.preamble[0].Text, errNotData)
}
