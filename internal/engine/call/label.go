package call

import (
	"context"

	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/tracing"
)

type labelKey struct{}

// WithLabel returns a context whose requests have a label.
func WithLabel(ctx context.Context, l trace.Label) context.Context {
	if l == LabelIn(ctx) {
		return ctx
	}
	return context.WithValue(ctx, labelKey{}, l)
}

// LabelIn returns what [WithLabel] has put in a context.
func LabelIn(ctx context.Context) trace.Label {
	l, _ := ctx.Value(labelKey{}).(trace.Label)
	return l
}

// RequestLabel returns the label of a request that is made with a context. A span in the context takes the place
// of any other parent.
func RequestLabel(ctx context.Context) (trace.Label, error) {
	l := LabelIn(ctx)
	if tracer := tracing.Current(); tracer != nil {
		if p := tracer.Caller(ctx); p.TraceParent != "" {
			l.TraceParent, l.TraceState = p.TraceParent, p.TraceState
		}
	}
	l.TraceParent, l.TraceState = trace.Header(l.TraceParent), trace.Header(l.TraceState)
	return l, trace.CheckID(l.ID)
}
