package otelgale

import (
	"context"
	"encoding/binary"
	"math/rand/v2"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/gale-stream/gale/tracing"
)

// carrier lets the SDK's W3C propagator read and write a parent.
type carrier tracing.Parent

const (
	traceParent = "traceparent"
	traceState  = "tracestate"
)

func (*carrier) Keys() []string { return []string{traceParent, traceState} }

func (c *carrier) Get(key string) string {
	switch key {
	case traceParent:
		return c.TraceParent
	case traceState:
		return c.TraceState
	}
	return ""
}

func (c *carrier) Set(key, value string) {
	switch key {
	case traceParent:
		c.TraceParent = value
	case traceState:
		c.TraceState = value
	}
}

// parentIn returns the headers of the span in ctx, or none.
func parentIn(ctx context.Context) tracing.Parent {
	var c carrier
	propagation.TraceContext{}.Inject(ctx, &c)
	return tracing.Parent(c)
}

// underCaller returns a context with a caller's span. It has none if the headers are missing or bad.
func underCaller(p tracing.Parent) context.Context {
	if p.TraceParent == "" {
		return context.Background()
	}
	c := carrier(p)
	return propagation.TraceContext{}.Extract(context.Background(), &c)
}

// under returns a context with the span that has travelled with a tuple. That counts as local in any worker, so that a
// sampler which distrusts remote parents decides once, at the root.
func under(parent tracing.SpanContext) context.Context {
	state, _ := trace.ParseTraceState(parent.State) // the SDK has written it
	return trace.ContextWithSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: parent.TraceID, SpanID: parent.SpanID, TraceFlags: trace.TraceFlags(parent.Flags), TraceState: state,
	}))
}

// unsampled returns a context with a span that nobody records, whose children a parent-based sampler drops.
func unsampled(ctx context.Context) context.Context {
	var c trace.SpanContextConfig
	binary.BigEndian.PutUint64(c.TraceID[:8], rand.Uint64()|1) // no id may be zero
	binary.BigEndian.PutUint64(c.TraceID[8:], rand.Uint64())
	binary.BigEndian.PutUint64(c.SpanID[:], rand.Uint64()|1)
	return trace.ContextWithSpanContext(ctx, trace.NewSpanContext(c))
}
