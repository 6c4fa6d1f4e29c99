package bolt

import "github.com/gale-stream/gale/internal/engine/call"

// Caller is any *[Call].
type Caller interface {
	scope() *call.Scope
}

// Output names a further output of a bolt, beside the main one:
//
//	const invalid bolt.Output[string] = "invalid"
//
// topology.Output gives its stream. What is emitted to an output that nothing reads is dropped.
type Output[T any] string

// Emit is [Call.Emit] for this output.
func (o Output[T]) Emit(c Caller, v T) {
	s := c.scope()
	if emits := call.SideOf[T](s, string(o)); emits != nil {
		emits.Add(s, v)
	}
}

// EmitTo is [Call.EmitTo] for this output.
func (o Output[T]) EmitTo(c Caller, task int, v T) {
	s := c.scope()
	if emits := call.SideOf[T](s, string(o)); emits != nil {
		emits.AddTo(s, task, v)
	}
}
