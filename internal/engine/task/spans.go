package task

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/tracing"
)

// ContextOf returns what travels with the tuples that derive from a span.
func ContextOf(span tracing.Span) *trace.SpanContext {
	c := trace.SpanContext(span.Context())
	c.State = trace.Header(c.State)
	return &c
}

// EndSpan ends a span now.
func (t *Task) EndSpan(span tracing.Span, e tracing.End) {
	if e.At = t.Env.Clock.HostAt(t.Now); e.Error != "" && t.Env.Excerpt != nil {
		e.Error = t.Env.Excerpt(e.Error)
	}
	span.End(e)
}

// StartCallSpan gives a span to a call that is about to begin on a tuple that is [trace.Path.Spanned].
func (t *Task) StartCallSpan(scope *call.Scope) {
	if t.Env.Tracer == nil {
		return
	}
	c := tracing.Call{Place: t.Port.Place(), Start: t.Env.Clock.HostAt(scope.Start)}
	if scope.Deadline != deadline.Never {
		c.Left = max(scope.Deadline.Sub(scope.Start), 0)
	}
	scope.Span = t.Env.Tracer.StartCall(tracing.SpanContext(*scope.Header.Path.Span), c)
}

// EndCallSpan ends the span of a call that has returned, after [Task.Spend].
func (t *Task) EndCallSpan(scope *call.Scope, err error) {
	e := tracing.End{Budget: scope.Header.Path.Budget}
	_, confirmed := perfguard.Judge(scope.PTuple, perfguard.InnerPTuple{Achieved: scope.Achieved})
	switch {
	case t.Env.Life.Stopped():
		e.Outcome, e.Error = outcome.Lost, WorkerStopped
	case scope.Hard && t.Now >= scope.Deadline:
		e.Outcome = outcome.Expired
	case scope.Cancelled():
		e.Outcome, e.Cancelled = outcome.Expired, true
	case err != nil:
		e.Outcome, e.Error = outcome.Failed, guard.Text(err)
	case !(scope.Achieved >= 0 && scope.Achieved <= 1):
		e.Outcome = outcome.Failed
	case !confirmed:
		e.Outcome, e.Level = outcome.Rejected, scope.Achieved
	case scope.Achieved < 1:
		e.Outcome, e.Level = outcome.Partial, scope.Achieved
	default:
		e.Level = 1
	}
	t.EndSpan(scope.Span, e)
	scope.Span = nil
}

// AbandonCallSpan ends the span, if there is one, of a call that has hung. The scope still belongs to that call.
func (t *Task) AbandonCallSpan(scope *call.Scope, err error) {
	if scope.Span != nil {
		t.EndSpan(scope.Span, tracing.End{Outcome: outcome.Failed, Error: err.Error()})
	}
}

// WorkerStopped is the text of what was in progress when its worker was stopped.
const WorkerStopped = "its worker stopped"
