// Package column holds slices of tuples with their type hidden.
//
// A program compiles generic code again for each of its types. So the engine is plain code that moves tuples in columns,
// at the price of a dynamic call for each run of them.
package column

import (
	"reflect"

	"github.com/gale-stream/gale/internal/base/weight"
)

// Column is an *[Of] of some type. A method that takes a second column panics unless that has the same type.
type Column interface {
	// Empty returns a new column of the same type.
	Empty() Column
	// Cap returns how many values it holds before it needs a new array.
	Cap() int
	// Weighed returns the values in [first, end), for weighing on the scale of their type.
	Weighed(scale *weight.Scale, first, end int) weight.Run

	// Append appends the values of another column in [first, end).
	Append(from Column, first, end int)
	// Gather appends the values of another column that lie at the given distances from first.
	Gather(from Column, first int, picks []int32)
	// Take moves all values of another column into this empty one, without copying them. The other is left empty, with
	// room for as many again.
	Take(from Column)
	// Share makes it a view of the first n values in the array of another column.
	Share(from Column, n int)
	// Delete removes the i-th value.
	Delete(i int)
	// Truncate keeps the first n values, and lets go of what the others refer to.
	Truncate(n int)
}

// Of is the [Column] of Ts. Its longer methods are not inlined, or their wrappers would compile them a second time.
type Of[T any] struct {
	Values []T
	// flat is set if a T has no pointers, so that one which is left in the array keeps nothing alive.
	flat bool
}

// New returns an empty column.
func New[T any]() *Of[T] { return &Of[T]{flat: flat(reflect.TypeFor[T]())} }

func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return flat(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if !flat(f.Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

// Copy returns a new column with the values of c in [first, end).
func Copy(c Column, first, end int) Column {
	own := c.Empty()
	own.Append(c, first, end)
	return own
}

// Empty is part of [Column].
func (c *Of[T]) Empty() Column { return &Of[T]{flat: c.flat} }

// Cap is part of [Column].
func (c *Of[T]) Cap() int { return cap(c.Values) }

// Weighed is part of [Column].
func (c *Of[T]) Weighed(scale *weight.Scale, first, end int) weight.Run {
	return weight.RunOf(scale, c.Values[first:end])
}

// Append is part of [Column].
//
//go:noinline
func (c *Of[T]) Append(from Column, first, end int) {
	c.Values = append(c.Values, from.(*Of[T]).Values[first:end]...)
}

// Gather is part of [Column].
//
//go:noinline
func (c *Of[T]) Gather(from Column, first int, picks []int32) {
	values, all := c.Values, from.(*Of[T]).Values[first:]
	for _, i := range picks {
		values = append(values, all[i])
	}
	c.Values = values
}

// Take is part of [Column].
//
//go:noinline
func (c *Of[T]) Take(from Column) {
	other, spare := from.(*Of[T]), c.Values
	if n := len(other.Values); cap(spare) < n {
		spare = make([]T, 0, n+n/4)
	}
	c.Values, other.Values = other.Values, spare
}

// Share is part of [Column].
func (c *Of[T]) Share(from Column, n int) { c.Values = from.(*Of[T]).Values[:n] }

// Delete is part of [Column].
//
//go:noinline
func (c *Of[T]) Delete(i int) { c.Truncate(i + copy(c.Values[i:], c.Values[i+1:])) }

// Truncate is part of [Column].
//
//go:noinline
func (c *Of[T]) Truncate(n int) {
	if !c.flat {
		clear(c.Values[n:])
	}
	c.Values = c.Values[:n]
}
