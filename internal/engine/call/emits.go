package call

import (
	"slices"

	"github.com/gale-stream/gale/internal/base/column"
)

// Of is one call of a bolt whose main output carries T. bolt.Call has the same underlying type, so
// pointers to the two convert freely, and users see none of this package.
type Of[T any] struct {
	scope  Scope
	values column.Of[T] // of the scope's main output
}

// New returns a call that has emitted nothing.
func New[T any]() *Of[T] {
	c := &Of[T]{values: *column.New[T]()}
	c.scope.Main.Values = &c.values
	return c
}

// Scope returns the untyped part of the call.
func (c *Of[T]) Scope() *Scope { return &c.scope }

// Emit emits v on the main output.
func (c *Of[T]) Emit(v T) {
	c.values.Values = append(c.values.Values, v)
	c.scope.Main.Calls = append(c.scope.Main.Calls, c.scope.Index)
}

// Emitted returns how many values wait on all outputs.
func (s *Scope) Emitted() int {
	n := s.Main.Len()
	for i := range s.Sides {
		n += s.Sides[i].Len()
	}
	return n
}

// DropFrom forgets what the calls, or parts of a call, from the given one on have emitted to any output.
func (s *Scope) DropFrom(call int32) {
	s.Main.DropFrom(call)
	for i := range s.Sides {
		s.Sides[i].DropFrom(call)
	}
}

// AnyTask is the target of a value that was emitted without naming a task.
const AnyTask = -1 << 31

// Emits holds what calls have emitted to one output, until they are confirmed or rejected.
type Emits struct {
	Values column.Column
	// Calls is parallel to Values, and says which call of a stride emitted each value.
	Calls []int32
	// targets is parallel to a prefix of Values, and empty unless Aim was used.
	targets []int
}

// Aim makes the value that is emitted next one for a task of a direct grouping. Inlined, it would be compiled again for
// each type.
//
//go:noinline
func (e *Emits) Aim(task int) {
	for len(e.targets) < e.Len() {
		e.targets = append(e.targets, AnyTask)
	}
	e.targets = append(e.targets, task)
}

// Target returns the task that the i-th value was emitted for, or AnyTask.
func (e *Emits) Target(i int) int {
	if i < len(e.targets) {
		return e.targets[i]
	}
	return AnyTask
}

// Span returns the bounds in Values of what the calls in [first, end) emitted.
func (e *Emits) Span(first, end int32) (i, j int) {
	if n := len(e.Calls); n == 0 || first == 0 && e.Calls[n-1] < end {
		return 0, n
	}
	i, _ = slices.BinarySearch(e.Calls, first)
	j, _ = slices.BinarySearch(e.Calls, end)
	return i, j
}

// Delete removes the i-th value.
func (e *Emits) Delete(i int) {
	e.Values.Delete(i)
	e.Calls = slices.Delete(e.Calls, i, i+1)
	if i < len(e.targets) {
		e.targets = slices.Delete(e.targets, i, i+1)
	}
}

// Len returns the number of values.
func (e *Emits) Len() int { return len(e.Calls) }

// DropFrom forgets what the calls from the given one on have emitted.
func (e *Emits) DropFrom(call int32) {
	n, _ := slices.BinarySearch(e.Calls, call)
	e.truncate(n)
}

// Reset forgets all that was emitted.
func (e *Emits) Reset() { e.truncate(0) }

func (e *Emits) truncate(n int) {
	if n < e.Len() {
		e.Values.Truncate(n)
		e.Calls, e.targets = e.Calls[:n], e.targets[:min(n, len(e.targets))]
	}
}
