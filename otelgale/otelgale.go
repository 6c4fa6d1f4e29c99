// Package otelgale traces topologies with OpenTelemetry. A root continues its caller's trace, and has a span for each
// transit, wait and call of its tuples, in all workers. A bolt's context carries the span of its call.
//
// The program brings the SDK, with a sampler and an exporter of its choice, and calls [Use] before gale.Main:
//
//	otelgale.Use(sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter)))
//
// A program that does not import this package links nothing of OpenTelemetry.
package otelgale

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/tracing"
)

// ScopeName is the instrumentation scope of Gale's spans.
const ScopeName = "github.com/gale-stream/gale/otelgale"

// Use traces the topologies that start in this process from now on, and passes on the traces of its requests. nil turns
// tracing off again. Call it in main, before gale.Main or nimbus.RunIfWorker, so that each worker's process does too.
//
// The provider's sampler and processors run while a task waits, so they must not block. Give the exporter to the SDK's
// batch processor, which drops spans while the collector is slow or dead.
//
// A worker that stops calls the provider's ForceFlush, if it has one, and waits for that up to a second. Gale never
// shuts the provider down.
func Use(provider trace.TracerProvider) {
	if provider == nil {
		tracing.SetTracer(nil)
		return
	}
	tracing.SetTracer(newTracer(provider))
}

// Continue returns the timing of a tuple whose root continues the trace in ctx. It is for a spout of your own:
//
//	c.EmitTimed(v, otelgale.Continue(ctx, spout.Timing{}))
func Continue(ctx context.Context, t spout.Timing) spout.Timing {
	parent := parentIn(ctx)
	t.TraceParent, t.TraceState = parent.TraceParent, parent.TraceState
	return t
}
