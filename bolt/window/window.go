// Package window aggregates and joins streams in tumbling, sliding, calendar and session windows, by count, processing
// time or event time.
//
// Open windows are keyed state, so they are checkpointed and move with a rebalance. A root is finished once it is
// in its window, so a window may be far longer than the deadline. A timer closes the window, which yields one [Result],
// or several with [Shape.Early] and [Shape.Late]. A result covers all epochs since the first that could have held one
// of its tuples, and a shadowed sink gets it with the level of those epochs.
package window

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// Input is a stream whose tuples have a key. Each key has its own windows. They use the worker's clock (processing
// time), unless [Input.EventTime] is called.
type Input[K comparable, T any] struct {
	stream topology.Stream[T]
	key    func(T) K
	// at is set for event time.
	at      func(T) time.Time
	nilTime bool
	revised bool
	// own is set if a tuple must be copied to be passed on.
	own func(T) T
}

// ByKey keys a stream, under the rules of [topology.ByKey].
func ByKey[T any, K comparable](s topology.Stream[T], key func(T) K) Input[K, T] {
	return Input[K, T]{stream: s, key: key}
}

// Global gives all tuples one key, and so one task.
func Global[T any](s topology.Stream[T]) Input[struct{}, T] {
	return ByKey(s, func(T) struct{} { return struct{}{} })
}

// EventTime assigns each tuple to windows by the time that it carries. Windows then close by the watermark, so the
// spouts upstream need [topology.EventTime].
func (in Input[K, T]) EventTime(at func(T) time.Time) Input[K, T] {
	in.at, in.nilTime = at, at == nil
	return in
}

// Results gives the results of all keys one key, and their event time. A [Top] of them ranks the keys.
func Results[K comparable, A any](s topology.Stream[Result[K, A]]) Input[struct{}, Result[K, A]] {
	return Global(s).EventTime(Result[K, A].Time)
}

// AcceptRevisions allows input that stems from early results or corrections. The aggregate must then let a result
// replace the earlier ones of its window. Otherwise such input is refused: use [topology.Stream.Finals].
func (in Input[K, T]) AcceptRevisions() Input[K, T] {
	in.revised = true
	return in
}

// Aggregate adds a bolt that folds each window's tuples into one value as they arrive, and keeps only that value.
// The second stream that it returns has the stragglers: tuples whose windows had all closed.
//
// The zero A is the aggregate of no tuples. add adds one tuple to an aggregate, and merge combines two aggregates.
// Both may change and return their first argument. merge must not change its second argument, nor keep its slices,
// maps or pointers. merge may be nil for tumbling windows.
//
// If A holds a slice, map or pointer, it is changed in place, and add receives a copy of the tuple. To undo a failed
// call, Gale may then repeat earlier calls of add and merge, so they must depend only on their arguments.
func Aggregate[K comparable, T, A any](b *topology.Builder, name string, in Input[K, T], shape Shape,
	add func(A, T) A, merge func(A, A) A, opts ...topology.BoltOption,
) (results topology.Stream[Result[K, A]], stragglers topology.Stream[T]) {
	if add == nil {
		b.Refuse(name, "its add function is nil", "pass an add function")
	}
	if merge == nil && (shape.overlaps() || shape.kind == bySession) {
		b.Refuse(name, "sliding and session windows need a merge function", "pass a merge function")
	}
	in.check(b, name)
	return addWindows(b, name, in.grouped(), in, shape, "", always[K, T, A, A](newFolding[K](add, merge)), opts)
}

// Count is an [Aggregate] that counts each window's tuples. Unless a bolt reads the stragglers, only each tuple's key
// and time are sent to it.
func Count[K comparable, T any](b *topology.Builder, name string, in Input[K, T], shape Shape, opts ...topology.BoltOption,
) (results topology.Stream[Result[K, int64]], stragglers topology.Stream[T]) {
	in.check(b, name)
	results, stragglers = addWindows(b, name, in.grouped(), in, shape, "", always[K, T, int64, int64](counting[K, T]{}), opts)
	sendStamps(in, stragglers)
	return results, stragglers
}

// Collect is an [Aggregate] that gathers each window's tuples, in no fixed order. It copies none of them until the
// window closes. A result is one tuple, so a whole window must fit within the size limit of a tuple.
func Collect[K comparable, T any](b *topology.Builder, name string, in Input[K, T], shape Shape, opts ...topology.BoltOption,
) (results topology.Stream[Result[K, []T]], stragglers topology.Stream[T]) {
	in.check(b, name)
	return addWindows(b, name, in.grouped(), in, shape, "", gather[K](listOf[T](), shape), opts)
}

func (in Input[K, T]) grouped() topology.Input[T] { return topology.ByKey(in.stream, in.key) }

func (in Input[K, T]) check(b *topology.Builder, name string) {
	switch {
	case in.nilTime:
		b.Refuse(name, "its time function is nil", "pass a function to EventTime")
	case in.at != nil && !in.stream.HasEventTime():
		b.Refuse(name, "no watermark would close its windows", "call topology.EventTime for the spout that feeds it")
	}
	if by := in.stream.RevisedBy(); by != "" && !in.revised {
		b.Refuse(name, fmt.Sprintf("it would count tuples twice, since %q emits early results or corrections", by),
			"call Finals on the stream of those results, or AcceptRevisions on this input")
	}
}

// newFold makes the fold of one task.
type newFold[K comparable, T, S, A any] func(*bolt.State[K, open[S]]) fold[K, T, S, A]

// always is for a fold that uses no maps.
func always[K comparable, T, S, A any](f fold[K, T, S, A]) newFold[K, T, S, A] {
	return func(*bolt.State[K, open[S]]) fold[K, T, S, A] { return f }
}

// addWindows takes its tuples from grouped, and their keys and times as in says. what goes before the description of
// the shape, and says what else stored state must have in common with this version.
func addWindows[K comparable, T, S, A any](b *topology.Builder, name string, grouped topology.Input[T], in Input[K, T], shape Shape,
	what string, newFold newFold[K, T, S, A], opts []topology.BoltOption,
) (topology.Stream[Result[K, A]], topology.Stream[T]) {
	eventTime := in.at != nil || in.nilTime
	shape.check(eventTime, func(problem, remedy string) { b.Refuse(name, problem, remedy) })
	results := topology.AddStateful(b, name, grouped, func(state *bolt.State[K, open[S]]) *operator[K, T, S, A] {
		corrections := bolt.NewMaps[int64, struct{}](state, "corrections")
		return &operator[K, T, S, A]{keeper: newKeeper(shape, eventTime, newFold(state), state, corrections), state: state, in: in}
	}, append(slices.Clip(opts), topology.Movable(), topology.Windowed(what+shape.describe(eventTime)))...)
	if shape.revises() {
		topology.Output(results, bolt.Output[Result[K, A]](topology.FinalsOutput))
	}
	return results, topology.Output(results, bolt.Output[T](stragglersName))
}
