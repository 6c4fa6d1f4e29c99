package otelgale_test

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/otelgale"
)

// span is what a collector has received.
type span struct {
	*tracepb.Span
	resource []*commonpb.KeyValue
}

func (s span) traceID() string { return hex.EncodeToString(s.GetTraceId()) }
func (s span) id() string      { return hex.EncodeToString(s.GetSpanId()) }
func (s span) parent() string  { return hex.EncodeToString(s.GetParentSpanId()) }
func (s span) failed() bool    { return s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR }

// value returns an attribute of the span or its resource, or nil.
func (s span) value(key string) *commonpb.AnyValue {
	for _, kv := range slices.Concat(s.GetAttributes(), s.resource) {
		if kv.GetKey() == key {
			return kv.GetValue()
		}
	}
	return nil
}

func (s span) text(key string) string    { return s.value(key).GetStringValue() }
func (s span) number(key string) float64 { return s.value(key).GetDoubleValue() }

// collector is an OTLP/HTTP receiver on loopback.
type collector struct {
	t     *testing.T
	url   string
	spans localrun.List[span]
}

func startCollector(t *testing.T) *collector {
	c := &collector{t: t}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL + "/v1/traces"
	return c
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil { // its sender has been stopped
		return
	}
	var request collectorpb.ExportTraceServiceRequest
	assert.NoError(c.t, proto.Unmarshal(body, &request))
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				c.spans.Add(span{s, resource.GetResource().GetAttributes()})
			}
		}
	}
	w.WriteHeader(http.StatusOK)
}

// await returns the first span of that name in a trace, once it has come. An empty id stands for any trace.
func (c *collector) await(traceID, name string) (found span) {
	c.t.Helper()
	localrun.Eventually(c.t, "the span "+name+" came", func() bool {
		all := c.named(traceID, name)
		if len(all) > 0 {
			found = all[0]
		}
		return len(all) > 0
	})
	return found
}

// named returns the spans of a trace whose names start with a prefix.
func (c *collector) named(traceID, prefix string) []span {
	return slices.DeleteFunc(c.spans.Values(), func(s span) bool {
		return !strings.HasPrefix(s.GetName(), prefix) || traceID != "" && s.traceID() != traceID
	})
}

// exportTo turns tracing on for a test, with the official exporter. Spans leave only in a full batch, or in a flush.
func exportTo(t *testing.T, url string, options ...sdktrace.TracerProviderOption) *sdktrace.TracerProvider {
	exporter, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(url), otlptracehttp.WithCompression(otlptracehttp.NoCompression))
	require.NoError(t, err)
	return use(t, append(options, sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(time.Hour)))...)
}

// use turns tracing on for a test, which therefore must not be parallel. The options may replace the sampler.
func use(t *testing.T, options ...sdktrace.TracerProviderOption) *sdktrace.TracerProvider {
	provider := sdktrace.NewTracerProvider(slices.Insert(options, 0, sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.AlwaysSample())))...)
	otelgale.Use(provider)
	t.Cleanup(func() {
		otelgale.Use(nil)
		assert.NoError(t, provider.Shutdown(context.Background()))
	})
	return provider
}
