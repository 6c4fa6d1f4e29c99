package otelgale_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/otelgale"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// A bolt's own span is a child of its call, and that of the root. A real program gives the provider an exporter in place
// of the recorder, with sdktrace.WithBatcher.
func ExampleUse() {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder), sdktrace.WithSampler(sdktrace.AlwaysSample()))
	otelgale.Use(provider)
	defer otelgale.Use(nil)

	built, err := topology.Build("shop", func(b *topology.Builder) {
		orders := topology.AddSpout(b, "orders", spout.Values("tea"))
		topology.AddSink(b, "store", orders.Shuffle(), bolt.Of(func(c *bolt.SinkCall, item string) error {
			_, span := provider.Tracer("shop").Start(c.Context(), "insert "+item)
			defer span.End()
			return nil
		}))
	}, topology.Workers(1))
	if err == nil {
		_, err = gale.Run(context.Background(), built)
	}
	if err != nil {
		log.Print(err)
		return
	}
	printTree(slices.DeleteFunc(recorder.Ended(), func(s sdktrace.ReadOnlySpan) bool {
		return strings.HasPrefix(s.Name(), "wait") // there is none where no time has passed
	}), trace.SpanID{}, "")
	// Output:
	// root orders: complete
	//   call store: complete
	//     insert tea
}

func printTree(spans []sdktrace.ReadOnlySpan, parent trace.SpanID, indent string) {
	for _, s := range spans {
		if s.Parent().SpanID() != parent {
			continue
		}
		line := indent + s.Name()
		for _, kv := range s.Attributes() {
			if kv.Key == "gale.outcome" {
				line += ": " + kv.Value.AsString()
			}
		}
		fmt.Println(line)
		printTree(spans, s.SpanContext().SpanID(), indent+"  ")
	}
}
