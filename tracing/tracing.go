// Package tracing connects Gale to a tracing system. A [Tracer] decides which roots get a span, and is told of each
// wait and call of those, on all branches and in all workers. This package names no such system, so a program links
// only the one that it imports.
package tracing

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/outcome"
)

// Tracer makes spans. Its methods and those of its spans are called from many goroutines, while a task waits. So they
// must be quick, and must neither block nor panic.
type Tracer interface {
	// Caller returns the span in the context of a request, or the zero Parent.
	Caller(ctx context.Context) Parent
	// StartRoot is called once for each root, when it is admitted or shed. It returns nil for a root that is not
	// sampled, of which the tracer then hears no more.
	StartRoot(r Root) Span
	// Waited is called when a tuple of a sampled root leaves a queue, also if it has expired there.
	Waited(parent SpanContext, w Wait)
	// StartCall is called before each call on a tuple of a sampled root, also for a retry or a hedge. It may return nil.
	StartCall(parent SpanContext, c Call) Span
	// Untraced returns the context of a call whose root is not sampled, so that what it does starts no trace.
	Untraced(ctx context.Context) context.Context
	// Flush sends the spans that have ended. It is called when a worker has stopped, and may block for a few seconds.
	Flush(ctx context.Context)
}

// Span is a root or a call in progress.
type Span interface {
	// Context returns the parent of the waits and calls of all that the root or call emits.
	Context() SpanContext
	// Attach adds the span to a call's context.
	Attach(ctx context.Context) context.Context
	// End is called once.
	End(e End)
}

var current atomic.Pointer[Tracer]

// SetTracer sets the tracer of all workers that start in this process from now on, and of its requests. nil turns
// tracing off, which is the default. Call it in main, before gale.Main, so that each worker's process does too.
func SetTracer(t Tracer) { current.Store(&t) }

// Current returns the tracer that was set, or nil.
func Current() Tracer {
	if t := current.Load(); t != nil {
		return *t
	}
	return nil
}

// Parent is a caller's span, as the values of the W3C headers traceparent and tracestate. Gale does not parse them, and
// leaves out one that has more than 512 bytes.
type Parent struct{ TraceParent, TraceState string }

// SpanContext names a span. It travels with tuples, also between workers.
type SpanContext struct {
	TraceID [16]byte
	SpanID  [8]byte
	Flags   byte
	// State is the value of tracestate. It is left out if it has more than 512 bytes.
	State string
}

// Place is the task at which something happens.
type Place struct {
	Topology, Component string
	Task, Worker        int
}

// Root describes a tuple that a spout has emitted. Here and below, times are by the clock of the worker's host.
type Root struct {
	Place
	// ID is the id that the spout or the caller gave it, and Follow is set if it asked to be followed.
	ID     string
	Follow bool
	Parent Parent
	// Start is when its clock started, and Wait the time from then until it was admitted or shed.
	Start time.Time
	Wait  time.Duration
	// Deadline is the time that it has from Start, or 0.
	Deadline time.Duration
}

// Wait describes a tuple's way to a task: from Start it travelled for Transit, and then waited for Wait.
type Wait struct {
	Place
	Start         time.Time
	Transit, Wait time.Duration
	// Reason says in a word what it waited for, such as "queue", "room", "executor" or "epoch". Keeper names the
	// component that caused the wait.
	Reason, Keeper string
}

// Call describes a call of a bolt.
type Call struct {
	Place
	Start time.Time
	// Left is the time until the tuple's deadline, or 0 if it has none.
	Left time.Duration
}

// End says how a root or a call has ended.
type End struct {
	At time.Time
	// Outcome is the ledger's for a root. For a call it is complete, partial, rejected, expired, failed or lost.
	Outcome outcome.Outcome
	// Level is a root's level, or the level that a call achieved.
	Level float64
	// Budget is a call's budget, or 0 if its tuple has no deadline.
	Budget time.Duration
	// Cancelled is set, with the outcome expired, if the result was no longer wanted: the caller gave up, or a rival won.
	Cancelled bool
	// Blamed names the component that made a root miss. Error says how a root or a call did.
	Blamed, Error string
}
