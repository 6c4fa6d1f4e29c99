package sqlsink

import (
	"database/sql/driver"
	"time"

	"github.com/gale-stream/gale/connector"
)

// Column is a column's name, with the function that takes its value from a tuple.
type Column[T any] struct {
	name    string
	kind    kind
	value   func(T) (driver.Value, error)
	sqlType string // of a custom column
	// pinned is why the user's function cannot move, or nil.
	pinned error
}

type kind int

const (
	text kind = iota
	integer
	float
	boolean
	instant
	blob
	custom
)

func column[T, V any](name string, k kind, value func(T) V) Column[T] {
	return Column[T]{
		name: name, kind: k, pinned: connector.CheckFunc("column "+name, value),
		value: func(v T) (driver.Value, error) { return value(v), nil },
	}
}

// Text returns a column of strings.
func Text[T any](name string, value func(T) string) Column[T] { return column(name, text, value) }

// Int returns a column of 64-bit integers.
func Int[T any](name string, value func(T) int64) Column[T] { return column(name, integer, value) }

// Float returns a column of floating-point numbers.
func Float[T any](name string, value func(T) float64) Column[T] { return column(name, float, value) }

// Bool returns a column of booleans.
func Bool[T any](name string, value func(T) bool) Column[T] { return column(name, boolean, value) }

// Time returns a column of instants. SQLite keeps them as RFC 3339 text in UTC, which sorts by time.
func Time[T any](name string, value func(T) time.Time) Column[T] {
	return column(name, instant, value)
}

// Bytes returns a binary column. A nil slice is stored as an empty one.
func Bytes[T any](name string, value func(T) []byte) Column[T] {
	c := column(name, blob, value)
	c.value = func(v T) (driver.Value, error) { return append([]byte{}, value(v)...), nil }
	return c
}

// Value returns a column of any other type, such as a decimal or a [database/sql.Null]. It is the only kind of
// column that may be NULL. sqlType, such as NUMERIC(12,2), is used if the sink creates the table.
func Value[T any, V driver.Valuer](name, sqlType string, value func(T) V) Column[T] {
	c := column(name, custom, value)
	c.sqlType = sqlType
	c.value = func(v T) (driver.Value, error) { return driver.DefaultParameterConverter.ConvertValue(value(v)) }
	return c
}
