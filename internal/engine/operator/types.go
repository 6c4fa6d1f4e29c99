package operator

import (
	"context"
	"reflect"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
)

// Types is all of a bolt's code that depends on the types of its tuples. A program compiles it again for each bolt, so
// it does no more than make the calls.
type Types struct {
	input column.Column // is empty
	scale *weight.Scale // of the input
	// newCall returns a *[bolt.Call] of the output's type, and its scope.
	newCall func() (bolt.Caller, *call.Scope)
	bind    func(code any) methods
}

// methods holds a bolt's methods, with their types hidden. It has nil for those that the bolt lacks.
type methods struct {
	// execute calls Execute with the input of an invocation.
	execute func(inv *invocation) error
	// stride calls Execute for the values in [first, end), until a call fails or [invocation.endCall] stops it.
	stride func(inv *invocation, values column.Column, first, end int) error
	ticker func(c bolt.Caller) error
	ender  func(c bolt.Caller, e bolt.Epoch) error
}

// TypesOf returns the types of a bolt that takes In and emits Out.
func TypesOf[In, Out any]() Types {
	return Types{input: column.New[In](), scale: weight.For[In](), newCall: newCall[Out], bind: bind[In, Out]}
}

func newCall[Out any]() (bolt.Caller, *call.Scope) {
	c := call.New[Out]()
	return (*bolt.Call[Out])(c), c.Scope()
}

func bind[In, Out any](code any) (m methods) {
	if b, ok := code.(bolt.Bolt[In, Out]); ok {
		m.execute = func(inv *invocation) error {
			return b.Execute(inv.call.(*bolt.Call[Out]), inv.input.(*column.Of[In]).Values[0])
		}
		m.stride = func(inv *invocation, values column.Column, first, end int) error {
			c, run := inv.call.(*bolt.Call[Out]), values.(*column.Of[In]).Values[first:end]
			for i := range run {
				if err := b.Execute(c, run[i]); err != nil {
					return err
				}
				if more, err := inv.endCall(i); !more {
					return err
				}
			}
			return nil
		}
	}
	if b, ok := code.(bolt.Ticker[Out]); ok {
		m.ticker = func(c bolt.Caller) error { return b.Tick(c.(*bolt.Call[Out])) }
	}
	if b, ok := code.(bolt.EpochEnder[Out]); ok {
		m.ender = func(c bolt.Caller, e bolt.Epoch) error { return b.EndEpoch(c.(*bolt.Call[Out]), e) }
	}
	return m
}

// Side is a side output of a bolt.
type Side struct {
	name   string
	typ    reflect.Type
	values column.Column // is empty
}

// SideOf returns the side output of that name, which carries T.
func SideOf[T any](name string) Side { return Side{name, reflect.TypeFor[T](), column.New[T]()} }

// ExecuteBatch calls a batch bolt with the inputs of some invocations.
type ExecuteBatch func(ctx context.Context, code any, items []*invocation) error

// BatchOf returns the ExecuteBatch of a [bolt.Batcher] with these types.
func BatchOf[In, Out any]() ExecuteBatch {
	return func(ctx context.Context, code any, invocations []*invocation) error {
		items := make([]bolt.Item[In, Out], len(invocations))
		for i, inv := range invocations {
			items[i] = bolt.Item[In, Out]{Value: inv.input.(*column.Of[In]).Values[0], Call: inv.call.(*bolt.Call[Out])}
		}
		return code.(bolt.Batcher[In, Out]).ExecuteBatch(ctx, items)
	}
}

// SetEventTime has a bolt that emits Out give that event time, in place of any that its input has.
func SetEventTime[Out any](part *Bolt, at func(Out) time.Time, rules partition.Watermarks) {
	part.eventTime = func(values column.Column, i int) time.Time { return at(values.(*column.Of[Out]).Values[i]) }
	part.watermarks = rules
}
