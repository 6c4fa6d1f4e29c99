package otelgale_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/propagation"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/otelgale"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/kafkaspout"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

const (
	callersTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callersSpan  = "00f067aa0ba902b7"
	goodParent   = "00-" + callersTrace + "-" + callersSpan + "-01"
	goodState    = "shop=eu,bank=7"
)

func TestTheHTTPHandlerIgnoresBadHeaders(t *testing.T) {
	c := startCollector(t)
	provider := exportTo(t, c.url)
	s := openShop(t, provider, 1)
	cases := []struct{ parent, state, wantParent, wantState string }{
		{goodParent, goodState, callersSpan, goodState},
		{goodParent, "not a list", callersSpan, ""},
		{goodParent, "k=" + strings.Repeat("v", 100_000), callersSpan, ""},
		{"cc" + goodParent[2:] + "-later", "", callersSpan, ""},
		{"", goodState, "", ""},
		{"ff" + goodParent[2:], goodState, "", ""},
		{goodParent + "-more", "", "", ""},
		{goodParent[:40], "", "", ""},
		{strings.ToUpper(goodParent), "", "", ""},
		{"00-" + strings.Repeat("0", 32) + "-" + callersSpan + "-01", "", "", ""},
		{"00-" + callersTrace + "-" + strings.Repeat("0", 16) + "-01", "", "", ""},
		{strings.Repeat("\xff", 100_000), "", "", ""},
	}
	for i, want := range cases {
		request, response := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(`"tea"`)), httptest.NewRecorder()
		request.Header.Set("Traceparent", want.parent)
		request.Header.Set("Tracestate", want.state)
		request.Header.Set(connector.RequestIDHeader, fmt.Sprint(i))
		s.Handler().ServeHTTP(response, request)
		require.Equal(t, http.StatusOK, response.Code, i)
	}
	s.close()
	require.NoError(t, provider.ForceFlush(t.Context()))

	roots := map[string]span{}
	for _, root := range c.named("", "root orders") {
		roots[root.text("gale.root.id")] = root
	}
	require.Len(t, roots, len(cases))
	for i, want := range cases {
		root := roots[fmt.Sprint(i)]
		assert.Equal(t, want.wantParent, root.parent(), i)
		assert.Equal(t, want.wantParent != "", root.traceID() == callersTrace, i)
		assert.Equal(t, want.wantState, root.GetTraceState(), i)
	}
}

func TestEverySpoutContinuesItsSendersTrace(t *testing.T) {
	c := startCollector(t)
	provider := exportTo(t, c.url)
	n, k := connectors.StartNATS(t, server.Options{}), connectors.StartKafka(t, kfake.SeedTopics(1, "orders"))
	_, err := n.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders", Subjects: []string{"stored"}})
	require.NoError(t, err)
	caller := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": goodParent, "tracestate": goodState})

	var seen localrun.List[int]
	run := connectors.Start(t, func(b *topology.Builder) {
		read := func(name string, numbers topology.Stream[int]) topology.Stream[int] {
			return topology.AddBolt(b, "read-"+name, numbers.Shuffle(), bolt.Of(func(c *bolt.Call[int], v int) error {
				seen.Add(v)
				c.Emit(v)
				return nil
			}))
		}
		read("core", topology.AddSpout(b, "core", natsspout.Core(natsspout.CoreConfig[int]{URL: n.URL, Subject: "core"})))
		read("stream", topology.AddSpout(b, "stream", natsspout.JetStream(natsspout.JetStreamConfig[int]{URL: n.URL, Stream: "orders", Consumer: "reader"})))
		read("kafka", topology.AddSpout(b, "kafka", kafkaspout.New(kafkaspout.Config[int]{Brokers: k.Brokers, Options: k.Options, Topic: "orders", Group: "readers"})))
		read("own", topology.AddSpout(b, "own", spout.Of(func(c *spout.Call[int]) error {
			c.EmitTimed(1, otelgale.Continue(caller, spout.Timing{ID: "order-7"}))
			return io.EOF
		})))
		natsspout.AddPort(b, "port", natsspout.PortConfig[int, int]{Requests: natsspout.CoreConfig[int]{URL: n.URL, Subject: "ask"}},
			func(in topology.Stream[int]) topology.Stream[int] { return read("port", in) })
	})
	n.AwaitSubscribers("core", 1)
	n.AwaitSubscribers("ask", 1)

	// Each source also gets a message whose headers are all bad.
	good := nats.Header{"Traceparent": {goodParent}, "tracestate": {goodState}, "X-Request-ID": {"order-7"}}
	bad := nats.Header{"traceparent": {"junk"}, connector.RequestIDHeader: {strings.Repeat("x", spout.MaxID+1)}}
	producer := k.Client(kgo.DefaultProduceTopic("orders"))
	for _, header := range []nats.Header{good, bad} {
		for _, subject := range []string{"core", "stored"} {
			require.NoError(t, n.Conn.PublishMsg(&nats.Msg{Subject: subject, Header: header, Data: []byte("1")}))
		}
		reply, err := n.Conn.RequestMsg(&nats.Msg{Subject: "ask", Header: header, Data: []byte("1")}, localrun.Patience)
		require.NoError(t, err)
		assert.Empty(t, reply.Header.Get(natsspout.ErrorCodeHeader))
		record := &kgo.Record{Value: []byte("1"), Headers: []kgo.RecordHeader{{Key: "traceparent", Value: []byte("an earlier one")}}}
		for key, values := range header {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: key, Value: []byte(values[0])})
		}
		require.NoError(t, producer.ProduceSync(t.Context(), record).FirstErr())
	}
	bad.Set(connector.FollowHeader, "true")
	reply, err := n.Conn.RequestMsg(&nats.Msg{Subject: "ask", Header: bad, Data: []byte("1")}, localrun.Patience)
	require.NoError(t, err)
	assert.Equal(t, "400", reply.Header.Get(natsspout.ErrorCodeHeader), "a root with no id cannot be followed")
	seen.Await(t, 9)
	require.NoError(t, run.Drain())
	require.NoError(t, provider.ForceFlush(t.Context()))

	for name, roots := range map[string]int{"core": 2, "stream": 2, "kafka": 2, "own": 1, "port": 2} {
		assert.Len(t, c.named("", "root "+name), roots, name)
		continued := c.named(callersTrace, "root "+name)
		require.Len(t, continued, 1, name)
		assert.Equal(t, callersSpan, continued[0].parent(), name)
		assert.Equal(t, "order-7", continued[0].text("gale.root.id"), name)
		assert.Equal(t, goodState, c.await(callersTrace, "call read-"+name).GetTraceState(), name)
	}
}
