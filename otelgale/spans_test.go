package otelgale_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
)

// assertWholeOrder checks the trace of a request to a shop with two workers, and returns the calls of "stock".
func assertWholeOrder(t *testing.T, c *collector, caller trace.SpanContext) []span {
	id := caller.TraceID().String()
	root, check := c.await(id, "root orders"), c.await(id, "call check")
	assert.Equal(t, caller.SpanID().String(), root.parent())
	assert.Equal(t, root.id(), check.parent())
	assert.Equal(t, check.id(), c.await(id, "query").parent())

	localrun.Eventually(t, "both workers' calls came", func() bool { return len(c.named(id, "call stock")) >= 2 })
	stock := c.named(id, "call stock")
	require.Len(t, stock, 2)
	assert.ElementsMatch(t, []int64{0, 1}, []int64{stock[0].value("gale.worker").GetIntValue(), stock[1].value("gale.worker").GetIntValue()})
	for _, s := range append(c.named(id, "wait stock"), stock[0], stock[1], c.await(id, "transit stock")) {
		assert.Equal(t, check.id(), s.parent(), s.GetName())
	}
	return stock
}

func TestARequestContinuesItsCallersTraceThroughTwoWorkers(t *testing.T) {
	c := startCollector(t)
	s := openShop(t, exportTo(t, c.url), 2)
	caller, answer := s.askInSpan(service.WithID(t.Context(), "order-7"), "most")
	require.Equal(t, outcome.Partial, answer.Outcome)
	s.close() // which alone makes the spans leave
	assertWholeOrder(t, c, caller)

	id := caller.TraceID().String()
	root, check := c.await(id, "root orders"), c.await(id, "call check")
	assert.Equal(t, "order-7", root.text("gale.root.id"))
	assert.InDelta(t, 20_000, root.number("gale.deadline_ms"), 1)
	for _, s := range []span{root, check} {
		assert.Equal(t, "shop", s.text("gale.topology"))
		assert.Equal(t, "partial", s.text("gale.outcome"))
		assert.InDelta(t, 0.75, s.number("gale.level"), 1e-6)
		assert.False(t, s.failed())
	}
	assert.Positive(t, check.number("gale.budget_ms"))
	assert.LessOrEqual(t, check.number("gale.budget_ms"), check.number("gale.left_ms"))
	assert.LessOrEqual(t, check.number("gale.left_ms"), 20_000.0)
	assert.NotEmpty(t, c.await(id, "wait").text("gale.wait.reason"))
	for _, s := range c.named(id, "") {
		assert.LessOrEqual(t, s.GetStartTimeUnixNano(), s.GetEndTimeUnixNano(), s.GetName())
		assert.WithinDuration(t, time.Now(), time.Unix(0, int64(s.GetStartTimeUnixNano())), time.Hour, s.GetName())
	}
}

func TestAMissIsAnErrorThatNamesItsCause(t *testing.T) {
	c := startCollector(t)
	s := openShop(t, exportTo(t, c.url), 1)
	failed, _ := s.askInSpan(t.Context(), "fail")
	rejected, _ := s.askInSpan(t.Context(), "little")
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	expired, answer := s.askInSpan(soon, "hang")
	s.close()

	for want, caller := range map[string]trace.SpanContext{"failed": failed, "rejected": rejected} {
		id := caller.TraceID().String()
		root := c.await(id, "root orders")
		assert.Equal(t, "check", root.text("gale.blamed"))
		assert.Zero(t, root.number("gale.level"))
		for _, s := range []span{root, c.await(id, "call check")} {
			assert.Equal(t, want, s.text("gale.outcome"), s.GetName())
			assert.True(t, s.failed(), s.GetName())
		}
	}
	text := c.await(failed.TraceID().String(), "call check").GetStatus().GetMessage()
	assert.Contains(t, text, "no  stock")
	assert.LessOrEqual(t, len(text), 1024)

	root := c.await(expired.TraceID().String(), "root orders")
	assert.True(t, root.failed())
	assert.Equal(t, answer.Outcome.String(), root.text("gale.outcome")) // which is shed, if the machine stalls
}

func TestACallThatIsNoLongerWantedIsNoError(t *testing.T) {
	c := startCollector(t)
	provider := exportTo(t, c.url)
	asked, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	s := openShop(t, provider, 1)
	go func() {
		<-s.hanging
		giveUp()
	}()
	caller, _ := s.askInSpan(asked, "hang")
	localrun.Eventually(t, "the call returned", func() bool { return provider.ForceFlush(t.Context()) == nil && len(c.named("", "call check")) > 0 })
	s.close()

	root, check := c.await(caller.TraceID().String(), "root orders"), c.await(caller.TraceID().String(), "call check")
	assert.True(t, root.value("gale.cancelled").GetBoolValue())
	assert.True(t, check.value("gale.cancelled").GetBoolValue())
	assert.True(t, root.failed(), "the ledger counts it as expired")
	assert.False(t, check.failed())
}

func TestTheUsersSamplerDecides(t *testing.T) {
	c := startCollector(t)
	provider := exportTo(t, c.url, sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.AlwaysSample(), sdktrace.WithRemoteParentSampled(sdktrace.NeverSample()))))
	s := openShop(t, provider, 2)
	for _, flags := range []trace.TraceFlags{0, trace.FlagsSampled} {
		distrusted := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: flags})
		_, err := s.Ask(trace.ContextWithRemoteSpanContext(t.Context(), distrusted), "tea")
		require.NoError(t, err)
	}
	_, err := s.Ask(t.Context(), "tea")
	require.NoError(t, err)
	s.close()
	require.NoError(t, provider.ForceFlush(t.Context()))

	root := c.await("", "root orders")
	assert.Empty(t, root.parent())
	assert.Len(t, c.named(root.traceID(), "call stock"), 2, "the decision holds in the other worker")
	assert.Len(t, c.named(root.traceID(), ""), len(c.named("", "")), "the bolt of a root that is not sampled starts no trace")
}

func TestADeadCollectorHoldsUpNeitherTuplesNorTheEnd(t *testing.T) {
	reached, revived := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	frozen := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reach(); <-revived }))
	t.Cleanup(frozen.Close)
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "4")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "3600000")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
	s := openShop(t, exportTo(t, frozen.URL), 2)
	defer close(revived)
	for i := range 50 {
		_, answer := s.askInSpan(t.Context(), "tea")
		require.Equal(t, outcome.Complete, answer.Outcome)
		if i == 0 {
			<-reached
		}
	}
	s.run.Drain()
	select {
	case <-s.run.Done():
	case <-time.After(localrun.Patience):
		t.Error("the run waits for its collector")
	}
}

// panicky is a processor that panics when spans with such a name start or end.
type panicky struct {
	sdktrace.SpanProcessor
	starting, ending string
}

func (p panicky) OnStart(_ context.Context, s sdktrace.ReadWriteSpan) {
	if strings.HasPrefix(s.Name(), p.starting) {
		panic("at the start")
	}
}

func (p panicky) OnEnd(s sdktrace.ReadOnlySpan) {
	if strings.HasPrefix(s.Name(), p.ending) {
		panic("at the end")
	}
}

func TestAProcessorsPanicCostsOnlyItsSpan(t *testing.T) {
	defer otel.SetErrorHandler(otel.GetErrorHandler())
	for _, names := range [][2]string{{"root", "root"}, {"call", "root"}, {"wait", "call"}} {
		t.Run(names[0], func(t *testing.T) {
			var reported localrun.List[error]
			otel.SetErrorHandler(otel.ErrorHandlerFunc(reported.Add))
			s := openShop(t, use(t, sdktrace.WithSpanProcessor(panicky{sdktrace.NewSimpleSpanProcessor(nil), names[0], names[1]})), 1)
			for range 3 {
				_, answer := s.askInSpan(t.Context(), "tea")
				assert.Equal(t, outcome.Complete, answer.Outcome)
			}
			s.close()
			require.Len(t, reported.Values(), 1)
			assert.ErrorContains(t, reported.Values()[0], "span processor panicked")
		})
	}
}
