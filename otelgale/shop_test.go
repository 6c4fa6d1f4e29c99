package otelgale_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/topology"
)

const secretName = "SHOP_PASSWORD"

// shop is a port whose requests pass "check", and then go to every task of "stock", of which each worker has one.
type shop struct {
	*service.Port[string, string]
	// own makes the bolts' own spans.
	own trace.Tracer
	run *gale.Handle
	// hanging is closed once the one request that hangs has reached its bolt.
	hanging chan struct{}
}

func (s *shop) build(workers int) (*topology.Topology, error) {
	return topology.Build("shop", func(b *topology.Builder) {
		s.Port = service.AddPort(b, "orders", func(orders topology.Stream[string]) topology.Stream[string] {
			checked := topology.AddBolt(b, "check", orders.Shuffle(), bolt.Of(s.check), topology.WaitsOnIO(8))
			topology.AddSink(b, "stock", checked.All(), bolt.Each(func(string) error { return nil }), topology.Parallelism(workers))
			return checked
		}, topology.Deadline(20*time.Second), topology.Guarantee(0.5))
	}, topology.Workers(workers))
}

// check does what the request says.
func (s *shop) check(c *bolt.Call[string], what string) error {
	_, query := s.own.Start(c.Context(), "query")
	query.End()
	switch what {
	case "fail":
		return errors.New("no \xff stock" + strings.Repeat("é", 4000))
	case "leak":
		return errors.New("cannot log in with " + os.Getenv(secretName))
	case "hang":
		close(s.hanging)
		<-c.Context().Done()
		return c.Context().Err()
	case "most":
		c.Achieved(0.75)
	case "little":
		c.Achieved(0.25)
	}
	c.Emit(what)
	return nil
}

func openShop(t *testing.T, provider trace.TracerProvider, workers int) *shop {
	s := &shop{own: provider.Tracer("shop"), hanging: make(chan struct{})}
	built, err := s.build(workers)
	require.NoError(t, err)
	s.run, err = gale.Start(t.Context(), built)
	require.NoError(t, err)
	t.Cleanup(s.close)
	return s
}

func (s *shop) close() {
	s.run.Drain()
	<-s.run.Done()
}

// askInSpan asks under a new span of the caller, which it returns.
func (s *shop) askInSpan(ctx context.Context, what string) (trace.SpanContext, service.Answer[string]) {
	ctx, caller := s.own.Start(ctx, "checkout")
	defer caller.End()
	answer, _ := s.Ask(ctx, what) // the answer has the outcome of a miss too
	return caller.SpanContext(), answer
}
