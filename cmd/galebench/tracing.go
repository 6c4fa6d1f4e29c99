package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/gale-stream/gale/otelgale"
	"github.com/gale-stream/gale/topology"
)

// busySteps is the work of a busy bolt's call, in steps of the generator.
const busySteps = 10_000

type tracingCost struct {
	rate, rounds int
	length       time.Duration
}

func (m *tracingCost) command() *cobra.Command {
	c := &cobra.Command{
		Use: "tracing", Short: "What OpenTelemetry costs, by the share of roots that are sampled", Args: cobra.NoArgs,
		Long: `Runs three trials in one worker, with tracing off, and on with 0%, 1% and 100% of the roots sampled.
Two saturate a chain of three bolts and a sink: one with bolts that do nothing, and one whose calls take
10,000 multiplications. The third is the job of latency. The settings take turns, and each figure is the
median of the rounds. Spans go through the SDK's batch processor to an exporter that only counts them,
so encoding and sending them are not measured.`,
	}
	c.Flags().IntVar(&m.rate, "rate", 5000, "send `N` numbers a second in the trial of latency")
	c.Flags().IntVar(&m.rounds, "rounds", 3, "run every trial `N` times")
	c.Flags().DurationVar(&m.length, "length", time.Second, "run each trial for this `time`")
	return c
}

func (m *tracingCost) check([]string) error {
	return cmp.Or(within("rate", m.rate, 100, 1_000_000), within("rounds", m.rounds, 1, 100), within("length", m.length, 20*time.Millisecond, time.Minute))
}

// tracingFigures are the figures of one setting, or their ratios to those with tracing off.
type tracingFigures struct {
	Empty float64 `json:"empty_roots_per_s"`
	Busy  float64 `json:"busy_roots_per_s"`
	P50   float64 `json:"p50_ms"`
	P99   float64 `json:"p99_ms"`
}

type tracingSetting struct {
	// Sampled is the share of roots that the sampler takes. It is nil with tracing off.
	Sampled *float64 `json:"sampled"`
	tracingFigures
	Ratios tracingFigures `json:"ratios"`
	// Spans is how many reached the exporter. The processor drops those that find its queue full.
	Spans uint64 `json:"spans"`

	rounds []tracingFigures
}

type tracingResult struct {
	Settings []tracingSetting `json:"settings"`
}

func (m *tracingCost) measure(ctx context.Context, progress io.Writer) (result, error) {
	settings := []tracingSetting{{}, {Sampled: new(0.0)}, {Sampled: new(0.01)}, {Sampled: new(1.0)}}
	for round := range m.rounds {
		for i := range settings {
			fmt.Fprintf(progress, "round %d, %s\n", round+1, settings[i].name())
			if err := m.round(ctx, &settings[i]); err != nil {
				return nil, err
			}
		}
	}
	for i := range settings {
		s, off := &settings[i], &settings[0]
		s.takeMedians()
		s.Ratios = tracingFigures{Empty: s.Empty / off.Empty, Busy: s.Busy / off.Busy, P50: s.P50 / off.P50, P99: s.P99 / off.P99}
		if none := i < 2; none && s.Spans > 0 || i == len(settings)-1 && s.Spans == 0 {
			return nil, fmt.Errorf("%d spans were exported with %s", s.Spans, s.name())
		}
	}
	return &tracingResult{settings}, nil
}

// round runs each trial once with a setting.
func (m *tracingCost) round(ctx context.Context, s *tracingSetting) (err error) {
	if s.Sampled != nil {
		var counter spanCounter
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(&counter), sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(*s.Sampled))))
		otelgale.Use(provider)
		defer func() {
			otelgale.Use(nil)
			err = errors.Join(err, provider.Shutdown(ctx))
			s.Spans += counter.Load()
		}()
	}
	var f tracingFigures
	if f.Empty, err = m.saturate(ctx, 0); err != nil {
		return err
	}
	if f.Busy, err = m.saturate(ctx, busySteps); err != nil {
		return err
	}
	steady, err := (&latency{rate: m.rate, workers: 1, deadline: time.Second, warm: m.length / 5, length: m.length}).percentiles(ctx)
	if err != nil {
		return err
	}
	f.P50, f.P99 = *steady.P50, *steady.P99 // nothing is missed from a waiting source
	s.rounds = append(s.rounds, f)
	return nil
}

// saturate returns the roots a second of a chain whose calls take so many steps.
func (m *tracingCost) saturate(ctx context.Context, steps int) (float64, error) {
	source, arrived := &flood{items: math.MaxInt, length: m.length}, 0
	var ended time.Time
	_, err := run(ctx, func(b *topology.Builder) {
		b.Set(topology.Workers(1))
		chain{steps: steps, tasks: 2, arrived: func(item) {
			if arrived++; arrived%perNext == 0 { // the last item is one of these
				ended = time.Now()
			}
		}}.add(b, topology.AddSpout(b, "items", source.spout))
	})
	if err != nil {
		return 0, err
	}
	if arrived != source.sent {
		return 0, fmt.Errorf("%d of %d items arrived", arrived, source.sent)
	}
	return float64(arrived) / max(ended.Sub(source.start), 1).Seconds(), nil
}

func (s *tracingSetting) takeMedians() {
	var empty, busy, p50, p99 []float64
	for _, f := range s.rounds {
		empty, busy, p50, p99 = append(empty, f.Empty), append(busy, f.Busy), append(p50, f.P50), append(p99, f.P99)
	}
	s.tracingFigures = tracingFigures{Empty: quantile(empty, 0.5), Busy: quantile(busy, 0.5), P50: quantile(p50, 0.5), P99: quantile(p99, 0.5)}
}

func (s *tracingSetting) name() string {
	if s.Sampled == nil {
		return "tracing off"
	}
	return fmt.Sprintf("%g%% sampled", 100**s.Sampled)
}

func (r *tracingResult) text() string {
	rows := [][]string{{"", "empty bolts, roots/s", "ratio", "busy bolts, roots/s", "ratio", "p50 ms", "ratio", "p99 ms", "ratio", "spans"}}
	figure := func(f float64) string { return fmt.Sprintf("%.3f", f) }
	for _, s := range r.Settings {
		rows = append(rows, []string{
			s.name(), whole(s.Empty), figure(s.Ratios.Empty), whole(s.Busy), figure(s.Ratios.Busy),
			figure(s.P50), figure(s.Ratios.P50), figure(s.P99), figure(s.Ratios.P99), whole(s.Spans),
		})
	}
	return table(rows...)
}

// spanCounter is an exporter that only counts.
type spanCounter struct{ atomic.Uint64 }

func (c *spanCounter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	c.Add(uint64(len(spans)))
	return nil
}

func (*spanCounter) Shutdown(context.Context) error { return nil }
