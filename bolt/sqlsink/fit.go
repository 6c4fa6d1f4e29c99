package sqlsink

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// columnType is the type of a column in the database.
type columnType struct {
	name   string
	family family
	// size is the most characters or digits, or 0 for no limit. scale is the digits after the point.
	size, scale int
}

// A family holds the types that change values in the same way.
type family int

const (
	unknown family = iota

	// PostgreSQL's types.
	whole
	single
	double
	anyDecimal
	fixedPoint
	characters
	padded
	shortText // whose size is in bytes
	uuid
	truth
	binary
	timestamp
	date
	timeOfDay

	// SQLite's affinities. A decimal is a number whose type is declared as one.
	untyped
	sqliteText
	sqliteNumber
	sqliteDecimal
	sqliteReal
)

func (c columnType) is(families ...family) bool { return slices.Contains(families, c.family) }

func (c columnType) isNumeric() bool {
	return c.is(whole, single, double, anyDecimal, fixedPoint, sqliteNumber, sqliteDecimal, sqliteReal)
}

// holdsSums is false for a 32-bit float, which stops counting at 16,777,216.
func (c columnType) holdsSums() bool {
	return c.is(unknown, untyped) || c.isNumeric() && !c.is(single)
}

func (c columnType) holdsLevels() bool {
	return c.is(unknown, untyped) || c.isNumeric() && (!c.is(fixedPoint) || c.size > c.scale)
}

// hasOneSpelling reports whether values of a kind are equal in the column only if their [identity] is.
func (c columnType) hasOneSpelling(k kind) bool {
	switch k {
	case text:
		return c.is(characters, uuid)
	case integer:
		return c.is(whole, anyDecimal, fixedPoint)
	case boolean:
		return c.is(truth)
	case instant:
		return c.is(timestamp, date)
	case blob:
		return c.is(binary)
	}
	return false
}

// fit returns a row in the form that the table stores unchanged, or says why it has none. A row of only
// a key fits too. Its level is at most the given one.
func (t *table[T]) fit(l *layout, r row, level float64) (row, error) {
	r = slices.Clone(r)
	for i, v := range r {
		if i == len(t.columns) {
			r[i] = l.types[i].floor(min(v.(float64), level))
			continue
		}
		if f, ok := v.(float64); ok && !finite(f) && (i >= t.firstAdded || t.dialect == SQLite && math.IsNaN(f)) {
			return nil, fmt.Errorf("column %s: %v would overwrite the row's value", t.names[i], f)
		}
		var err error
		if r[i], err = l.types[i].fit(v, t.columns[i].kind); err != nil {
			return nil, fmt.Errorf("column %s is %s, which %w; change the value, or the column's type", t.names[i], l.types[i].name, err)
		}
	}
	return r, nil
}

func (c columnType) fit(v any, k kind) (any, error) {
	switch {
	case c.isNumeric():
		return c.fitNumber(v, k)
	case c.is(timestamp, date, timeOfDay):
		return c.fitTime(v)
	}
	switch v := v.(type) {
	case string: // PostgreSQL cuts off spaces that do not fit
		if c.is(characters, padded) && c.size > 0 && utf8.RuneCountInString(v) > c.size || c.is(shortText) && len(v) > c.size {
			return nil, errors.New("is too short for the text")
		}
	case float64: // SQLite may write out only 15 digits
		if c.is(sqliteText) && parseFloat(strconv.FormatFloat(v, 'g', 15, 64)) != v {
			return strconv.FormatFloat(v, 'g', -1, 64), nil
		}
	}
	return v, nil
}

// fitTime gives instants in UTC, since a column with no zone would drop the offset.
func (c columnType) fitTime(v any) (any, error) {
	t, ok := v.(time.Time)
	if s, isText := v.(string); isText {
		parsed, err := time.Parse(time.RFC3339Nano, s)
		t, ok = parsed, err == nil
	}
	if !ok {
		return v, nil
	}
	// PostgreSQL keeps no more than microseconds in any column.
	switch t = t.Truncate(time.Microsecond); {
	case c.is(timeOfDay):
		return nil, errors.New("would drop the date")
	case c.is(date):
		if hour, minute, second := t.Clock(); hour+minute+second+t.Nanosecond() > 0 {
			return nil, errors.New("would drop the time of day")
		}
		return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC), nil
	case t.Nanosecond()%int(math.Pow10(9-c.scale)) != 0:
		return nil, errors.New("would round the time")
	}
	return t.UTC(), nil
}
