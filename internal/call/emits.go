package call

// Of is one call of a bolt whose main output carries T. bolt.Call has the same underlying type, so
// pointers to the two convert freely, and users see none of this package.
type Of[T any] struct {
	scope Scope
	emits Emits[T]
}

// Scope returns the untyped part of the call.
func (c *Of[T]) Scope() *Scope { return &c.scope }

// Emits returns the main output.
func (c *Of[T]) Emits() *Emits[T] { return &c.emits }

// AnyTask is the target of a value that was emitted without naming one.
const AnyTask = -1 << 31

// Emits holds what a call has emitted to one output, until the call is confirmed or rejected.
type Emits[T any] struct {
	Values []T
	// targets is parallel to a prefix of Values, and empty unless AddTo was used.
	targets []int
}

// Add emits v.
func (e *Emits[T]) Add(v T) { e.Values = append(e.Values, v) }

// AddTo emits v for one task of a direct grouping.
func (e *Emits[T]) AddTo(task int, v T) {
	for len(e.targets) < len(e.Values) {
		e.targets = append(e.targets, AnyTask)
	}
	e.targets = append(e.targets, task)
	e.Add(v)
}

// Target returns the task that the i-th value was emitted for, or AnyTask.
func (e *Emits[T]) Target(i int) int {
	if i < len(e.targets) {
		return e.targets[i]
	}
	return AnyTask
}

// Empty reports whether nothing was emitted.
func (e *Emits[T]) Empty() bool { return len(e.Values) == 0 }

// Reset forgets all that was emitted.
func (e *Emits[T]) Reset() {
	if len(e.Values) > 1 { // one stale value is overwritten soon, but many could pin much memory
		clear(e.Values)
	}
	e.Values, e.targets = e.Values[:0], e.targets[:0]
}

// Side is a further output of a call.
type Side struct {
	Name string
	// Emits is an *Emits of the output's type.
	Emits interface{ Reset() }
}

// SideOf returns the call's output of that name and type, or nil if nothing reads it.
func SideOf[T any](s *Scope, name string) *Emits[T] {
	for i := range s.Sides {
		if side := &s.Sides[i]; side.Name == name {
			emits, _ := side.Emits.(*Emits[T])
			return emits
		}
	}
	return nil
}
