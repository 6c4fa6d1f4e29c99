package otelgale

import (
	"encoding/hex"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/otel/trace"

	"github.com/gale-stream/gale/tracing"
)

// Whatever the headers are, they name no span or the span that they spell out, and that survives the trip with a tuple.
func FuzzHeaders(f *testing.F) {
	f.Add("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "a=b, c=d")
	f.Add("01-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-ff-", "a=\xff")
	f.Add("00--", "")
	f.Fuzz(func(t *testing.T, parent, state string) {
		ctx := underCaller(tracing.Parent{TraceParent: parent, TraceState: state})
		if !trace.SpanContextFromContext(ctx).IsValid() {
			assert.Zero(t, parentIn(ctx))
			return
		}
		carried := (&span{Span: trace.SpanFromContext(ctx)}).Context()
		assert.Equal(t, parent[3:52], hex.EncodeToString(carried.TraceID[:])+"-"+hex.EncodeToString(carried.SpanID[:]))
		assert.True(t, utf8.ValidString(carried.State))
		assert.Equal(t, parentIn(ctx), parentIn(under(carried)))
	})
}
