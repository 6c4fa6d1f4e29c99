// Package spout defines the components that bring tuples into a topology.
//
// A spout is any type with a Next method. It may also implement [Opener], [Listener], [io.Closer], [Observer],
// [Resumer], [Preparer], [Committer], [Locator], [Replayer], [bolt.OptionChecker] and [bolt.MoveChecker]. Each task
// has its own instance. To make a spout from a function, a slice, a channel or an iterator, use [Of], [Values], [Chan]
// or [Seq].
package spout

import (
	"context"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/outcome"
)

// Spout is a source of roots.
type Spout[T any] interface {
	// Next emits the tuples that are at hand, and returns. If there are none, it may block until c.Context ends.
	// It is called over and over, on a goroutine of its own.
	//
	// At the end of the input it returns io.EOF, not wrapped. Any other error, or a panic, stops the topology.
	Next(c *Call[T]) error
}

// Task says which instance of which component a spout is.
type Task = bolt.Task

// Opener is a spout that needs setting up. To subscribe or to bind a port, be a [Listener].
type Opener = bolt.Opener

// Call is a spout's handle on the topology. It must not be used outside Next.
type Call[T any] opaqueCall[T]

type opaqueCall[T any] = call.Source[T]

// Emit makes v a root. The value leaves when Next returns, or sooner if Next emits many values. Emit blocks
// while the topology cannot take more. For a live spout, it blocks only when tens of thousands of tuples are
// waiting that are not yet old enough to be shed.
func (c *Call[T]) Emit(v T) { (*call.Source[T])(c).Add(v) }

// MaxID is the size limit of a root's id, in bytes.
const MaxID = 256

// Timing sets the arrival time and the deadline of one tuple, and says how to find out what became of it.
type Timing struct {
	// Arrival is when the tuple reached a live source, which starts its clock. Zero, or a time in
	// the future, means now. A waiting source ignores it. So that tuples can share a batch, a clock
	// may start up to 55 µs earlier.
	Arrival time.Time
	// Deadline, if positive, replaces the spout's deadline for this tuple.
	Deadline time.Duration

	// ID names the root, so that `gale explain --id` finds it if it misses. A root whose id is not UTF-8, or is
	// longer than [MaxID], runs without one, and the log says so.
	ID string
	// Follow has the outcome and the waterfall of a root with an ID kept, however it ends.
	Follow bool
	// TraceParent and TraceState are the W3C headers of the trace that the root continues, if tracing is on.
	TraceParent, TraceState string
}

// EmitTimed is Emit with a timing for this tuple.
func (c *Call[T]) EmitTimed(v T, t Timing) { (*call.Source[T])(c).AddTimed(v, (*call.Timing)(&t)) }

// Context returns a context that ends when the topology drains. Next should then return soon, with any error or
// none. After a second Gale stops waiting, and may call Close while Next still runs.
func (c *Call[T]) Context() context.Context { return (*call.Source[T])(c).Context() }

// Root says how a tuple that a spout emitted has ended.
type Root[T any] struct {
	Value T
	// ID is the id that the root was given, if any.
	ID      string
	Outcome outcome.Outcome
	Level   float64
	// Priority is the priority that the spout's mappings gave the tuple.
	Priority int
	// Latency is the time from the start of the root's clock to its outcome.
	Latency time.Duration
	// Component names the component that made the root miss, and Error says how. Both are empty for a root that
	// was on time.
	Component string
	Error     string
}

// Observer is a spout that wants the outcome of each of its roots.
type Observer[T any] interface {
	// Observe is called once for each root, in the order of their outcomes, and before Close. Its calls do not
	// overlap each other, but do overlap Next and Commit. A panic is reported, and changes no outcome.
	//
	// Up to 131,072 outcomes wait for a slow Observe. At that limit a waiting spout reads no further. A live
	// spout goes on, and its further outcomes are only counted, as "unobserved". A worker that fails or is
	// killed drops the outcomes that are still waiting.
	Observe(r Root[T])
}
