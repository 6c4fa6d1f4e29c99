package otelgale

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/gale-stream/gale/tracing"
)

// The attributes of Gale's spans, which docs/tracing.md describes.
const (
	keyTopology  attribute.Key = "gale.topology"
	keyComponent attribute.Key = "gale.component"
	keyTask      attribute.Key = "gale.task"
	keyWorker    attribute.Key = "gale.worker"
	keyID        attribute.Key = "gale.root.id"
	keyFollow    attribute.Key = "gale.root.follow"
	keyDeadline  attribute.Key = "gale.deadline_ms"
	keyLeft      attribute.Key = "gale.left_ms"
	keyBudget    attribute.Key = "gale.budget_ms"
	keyLevel     attribute.Key = "gale.level"
	keyOutcome   attribute.Key = "gale.outcome"
	keyCancelled attribute.Key = "gale.cancelled"
	keyBlamed    attribute.Key = "gale.blamed"
	keyReason    attribute.Key = "gale.wait.reason"
	keyKeeper    attribute.Key = "gale.wait.cause"
)

// maxDescription is how many bytes of an error's text a span keeps.
const maxDescription = 1 << 10

func millis(key attribute.Key, d time.Duration) attribute.KeyValue {
	return key.Float64(float64(d) / float64(time.Millisecond))
}

// span is a root or a call that is being recorded.
type span struct {
	trace.Span
	tracer *tracer
	root   bool
}

func (s *span) Context() tracing.SpanContext {
	c := s.SpanContext()
	return tracing.SpanContext{TraceID: c.TraceID(), SpanID: c.SpanID(), Flags: byte(c.TraceFlags()), State: c.TraceState().String()}
}

func (s *span) Attach(ctx context.Context) context.Context { return trace.ContextWithSpan(ctx, s.Span) }

func (s *span) End(e tracing.End) {
	defer s.tracer.contain()
	all := append(make([]attribute.KeyValue, 0, 5), keyOutcome.String(e.Outcome.String()), keyLevel.Float64(e.Level))
	if e.Budget > 0 {
		all = append(all, millis(keyBudget, e.Budget))
	}
	if e.Blamed != "" {
		all = append(all, keyBlamed.String(e.Blamed))
	}
	if e.Cancelled {
		all = append(all, keyCancelled.Bool(true))
	}
	s.SetAttributes(all...)
	// The loser of a race or a hedge has done nothing wrong, but a cancelled root is a miss in the ledger.
	if !e.Outcome.OnTime() && (s.root || !e.Cancelled) {
		s.SetStatus(codes.Error, description(cmp.Or(e.Error, e.Outcome.String())))
	}
	s.Span.End(trace.WithTimestamp(e.At))
}

// description bounds an error's text, and makes it UTF-8. One string that is not would keep its whole batch from being encoded.
func description(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxDescription)], ""))
}
