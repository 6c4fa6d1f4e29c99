// Package milan reads Telecom Italia's mobile-activity data, in the forms that people have it in.
//
// The work has two halves, which may run in different processes. A [Reader] finds the data rows of
// a file and learns how they are laid out. A [Parser] turns each of those [Line]s into a [Row].
// What could be read in two ways is refused by one or the other, with its file, line and cause.
package milan

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Activity is a kind of traffic.
type Activity uint8

// The activities. SMS and calls are the sums of what came in and what went out.
const (
	SMS Activity = iota
	Calls
	Internet

	// Activities is how many there are.
	Activities = 3
)

func (a Activity) String() string { return [...]string{"sms", "calls", "internet"}[a] }

// Cell is the id of a square of the city's grid.
type Cell uint64

// Day is a date, in the digits YYYYMMDD.
type Day uint64

func (d Day) String() string { return fmt.Sprintf("%04d-%02d-%02d", d/10000, d/100%100, d%100) }

// Row is what one data row says.
type Row struct {
	Cell    Cell
	Day     Day
	Amounts [Activities]Amount
}

// Line is a data row as it was written, with all that is needed to parse it.
type Line struct {
	Text string
	// Number counts the file's lines from 1.
	Number uint64
	// File is the file's index among those of the run.
	File   uint32
	Layout Layout
}

// lineError says where in a file err was found.
func lineError(name string, number uint64, text string, err error) error {
	return fmt.Errorf("%s:%d: %w: %s", name, number, err, excerpt(text, 80))
}

// excerpt quotes the first limit bytes of text, so that it is safe to print.
func excerpt(text string, limit int) string {
	if len(text) <= limit {
		return strconv.Quote(text)
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return strconv.Quote(text[:limit]) + "..."
}

// Printable returns a file's name, quoted if a terminal would not show it as it is.
func Printable(name string) string {
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// leadingDigits returns how many digits s starts with.
func leadingDigits(s string) int {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

func allDigits(s string) bool { return leadingDigits(s) == len(s) }
