package otelgale

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/gale-stream/gale/tracing"
)

const (
	// flushWait is how long a worker that stops waits for its spans to leave. They go on leaving for flushLimit, if the
	// process lives that long.
	flushWait  = time.Second
	flushLimit = 30 * time.Second
)

// tracer makes the engine's spans with a provider. Each method that leads to a sampler or a processor contains its panics.
type tracer struct {
	provider trace.TracerProvider
	spans    trace.Tracer
	panicked sync.Once
}

func newTracer(provider trace.TracerProvider) *tracer {
	return &tracer{provider: provider, spans: provider.Tracer(ScopeName)}
}

// contain must be deferred. It reports only the first panic, since there may be one for each tuple.
func (t *tracer) contain() {
	if cause := recover(); cause != nil {
		t.panicked.Do(func() {
			otel.Handle(fmt.Errorf("otelgale: a sampler or span processor panicked, and its span is dropped: %v\n%s", cause, debug.Stack()))
		})
	}
}

func (*tracer) Caller(ctx context.Context) tracing.Parent { return parentIn(ctx) }

func (*tracer) Untraced(ctx context.Context) context.Context { return unsampled(ctx) }

var consumer = trace.WithSpanKind(trace.SpanKindConsumer)

func (t *tracer) StartRoot(r tracing.Root) tracing.Span {
	defer t.contain()
	// Most roots are not sampled, so only what a sampler might go by is given at the start.
	ctx, s := t.spans.Start(underCaller(r.Parent), "root "+r.Component, consumer, trace.WithTimestamp(r.Start),
		trace.WithAttributes(keyTopology.String(r.Topology), keyComponent.String(r.Component), keyFollow.Bool(r.Follow)))
	if !s.IsRecording() {
		return nil
	}
	s.SetAttributes(keyTask.Int(r.Task), keyWorker.Int(r.Worker))
	if r.ID != "" {
		s.SetAttributes(keyID.String(r.ID))
	}
	if r.Deadline > 0 {
		s.SetAttributes(millis(keyDeadline, r.Deadline))
	}
	t.past(ctx, "wait", r.Place, r.Start, r.Wait, keyReason.String("admission"))
	return &span{tracer: t, Span: s, root: true}
}

func (t *tracer) Waited(parent tracing.SpanContext, w tracing.Wait) {
	ctx := under(parent)
	t.past(ctx, "transit", w.Place, w.Start, w.Transit)
	t.past(ctx, "wait", w.Place, w.Start.Add(w.Transit), w.Wait, keyReason.String(w.Reason), keyKeeper.String(w.Keeper))
}

// past records a stretch of time that is over, unless it is empty.
func (t *tracer) past(ctx context.Context, what string, p tracing.Place, start time.Time, d time.Duration, more ...attribute.KeyValue) {
	if d > 0 {
		defer t.contain()
		t.start(ctx, what, p, start, more...).End(trace.WithTimestamp(start.Add(d)))
	}
}

func (t *tracer) StartCall(parent tracing.SpanContext, c tracing.Call) tracing.Span {
	defer t.contain()
	s := t.start(under(parent), "call", c.Place, c.Start)
	if !s.IsRecording() {
		return nil
	}
	if c.Left != 0 {
		s.SetAttributes(millis(keyLeft, c.Left))
	}
	return &span{tracer: t, Span: s}
}

func (t *tracer) start(ctx context.Context, what string, p tracing.Place, at time.Time, more ...attribute.KeyValue) trace.Span {
	all := append(make([]attribute.KeyValue, 0, 4+len(more)),
		keyTopology.String(p.Topology), keyComponent.String(p.Component), keyTask.Int(p.Task), keyWorker.Int(p.Worker))
	_, s := t.spans.Start(ctx, what+" "+p.Component, trace.WithTimestamp(at), trace.WithAttributes(append(all, more...)...))
	return s
}

func (t *tracer) Flush(ctx context.Context) {
	provider, ok := t.provider.(interface{ ForceFlush(context.Context) error })
	if !ok {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer t.contain()
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushLimit)
		defer cancel()
		if err := provider.ForceFlush(limited); err != nil {
			otel.Handle(fmt.Errorf("otelgale: sending a worker's last spans: %w", err))
		}
	}()
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(flushWait):
	}
}
