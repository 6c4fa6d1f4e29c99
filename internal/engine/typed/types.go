// Package typed holds the code of a bolt that depends on the types of its tuples, and hides those types from the engine.
//
// A program compiles this code again for each of its bolts, so it does no more than make the calls.
package typed

import (
	"context"
	"reflect"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/call"
)

// Types is the code for the types that a bolt takes and emits.
type Types struct {
	// Input is an empty column of the bolt's input, and Scale weighs that.
	Input column.Column
	Scale *weight.Scale
	// NewCall returns a call that has no input and has emitted nothing.
	NewCall func() Call
	// Bind looks up the methods of a bolt.
	Bind func(code any) Methods
}

// Call is what a bolt's methods are called with.
type Call struct {
	// Handle is the bolt's view of Scope: a *[bolt.Call] of its output's type.
	Handle bolt.Caller
	Scope  *call.Scope
	// Input holds the value of a single call's tuple.
	Input column.Column
}

// Methods holds a bolt's methods. It has nil for those that the bolt lacks.
type Methods struct {
	Execute func(c *Call) error
	// ExecuteAll calls Execute for the values in [first, end), until a call fails or the stride stops.
	ExecuteAll func(c *Call, values column.Column, first, end int, s Stride) error
	Tick       func(c bolt.Caller) error
	EndEpoch   func(c bolt.Caller, e bolt.Epoch) error
}

// Stride is the engine's side of some calls in a row.
type Stride interface {
	// EndCall follows the i-th call, and reports whether the next is to be made.
	EndCall(i int) (more bool, err error)
}

// Of returns the types of a bolt that takes In and emits Out.
func Of[In, Out any]() Types {
	return Types{Input: column.New[In](), Scale: weight.For[In](), NewCall: newCall[In, Out], Bind: bind[In, Out]}
}

func newCall[In, Out any]() Call {
	c := call.New[Out]()
	return Call{Handle: (*bolt.Call[Out])(c), Scope: c.Scope(), Input: column.New[In]()}
}

func bind[In, Out any](code any) (m Methods) {
	if b, ok := code.(bolt.Bolt[In, Out]); ok {
		m.Execute = func(c *Call) error {
			return b.Execute(c.Handle.(*bolt.Call[Out]), c.Input.(*column.Of[In]).Values[0])
		}
		m.ExecuteAll = func(c *Call, values column.Column, first, end int, s Stride) error {
			handle, run := c.Handle.(*bolt.Call[Out]), values.(*column.Of[In]).Values[first:end]
			for i := range run {
				if err := b.Execute(handle, run[i]); err != nil {
					return err
				}
				if more, err := s.EndCall(i); !more {
					return err
				}
			}
			return nil
		}
	}
	if b, ok := code.(bolt.Ticker[Out]); ok {
		m.Tick = func(c bolt.Caller) error { return b.Tick(c.(*bolt.Call[Out])) }
	}
	if b, ok := code.(bolt.EpochEnder[Out]); ok {
		m.EndEpoch = func(c bolt.Caller, e bolt.Epoch) error { return b.EndEpoch(c.(*bolt.Call[Out]), e) }
	}
	return m
}

// Side is a side output of a bolt.
type Side struct {
	Name string
	Type reflect.Type
	// Values is an empty column of that type.
	Values column.Column
}

// SideOf returns the side output of that name, which carries T.
func SideOf[T any](name string) Side { return Side{name, reflect.TypeFor[T](), column.New[T]()} }

// ExecuteBatch calls a [bolt.Batcher] of these types, with an item for each of the calls.
func ExecuteBatch[In, Out any](ctx context.Context, code any, calls []*Call) error {
	items := make([]bolt.Item[In, Out], len(calls))
	for i, c := range calls {
		items[i] = bolt.Item[In, Out]{Value: c.Input.(*column.Of[In]).Values[0], Call: c.Handle.(*bolt.Call[Out])}
	}
	return code.(bolt.Batcher[In, Out]).ExecuteBatch(ctx, items)
}

// EventTime returns the event time of the i-th value.
type EventTime func(values column.Column, i int) time.Time

// EventTimeOf returns at for a column of Ts.
func EventTimeOf[T any](at func(T) time.Time) EventTime {
	return func(values column.Column, i int) time.Time { return at(values.(*column.Of[T]).Values[i]) }
}
