package bolt

import "github.com/gale-stream/gale/internal/engine/call"

// Caller is any *[Call], whatever the type of its main output.
type Caller interface {
	scope() *call.Scope
}

// Output names a side output: a stream that a bolt emits besides its main output.
//
//	const invalid bolt.Output[string] = "invalid"
//
// The topology must declare it with topology.Output, which returns its stream. If no bolt reads that
// stream, the values are dropped.
type Output[T any] string

// Emit is [Call.Emit] for this output. If the topology has not declared the output for this bolt, or has
// declared it with another type, Emit panics. The call then fails with an error that names the output.
func (o Output[T]) Emit(c Caller, v T) { call.EmitAside(c.scope(), string(o), call.AnyTask, v) }

// EmitTo is [Call.EmitTo] for this output. It fails the call in the same cases as [Output.Emit].
func (o Output[T]) EmitTo(c Caller, task int, v T) { call.EmitAside(c.scope(), string(o), task, v) }
