package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/spout"
)

type latency struct {
	rate, workers int
	warm, length  time.Duration
}

func (m *latency) command() *cobra.Command {
	c := &cobra.Command{
		Use: "latency", Short: "The latency of the job of hops at a steady rate", Args: cobra.NoArgs,
		Long: `Runs the job of hops, with the same settings, at a steady rate. Latency runs from a number's
scheduled time until it has been counted, so a source that wakes late counts too.`,
	}
	c.Flags().IntVar(&m.rate, "rate", 100_000, "send `N` numbers a second")
	c.Flags().IntVar(&m.workers, "workers", 1, "run `N` workers, 1 or 2")
	c.Flags().DurationVar(&m.warm, "warm", time.Second, "leave out the first `time`")
	c.Flags().DurationVar(&m.length, "length", 8*time.Second, "then measure for this `time`")
	return c
}

func (m *latency) check([]string) error {
	return cmp.Or(
		within("rate", m.rate, 100, 1_000_000), within("workers", m.workers, 1, 2),
		within("warm", m.warm, 0, time.Minute), within("length", m.length, 100*time.Millisecond, time.Minute),
	)
}

// metronome is a spout of the numbers below a count, each at its time. Its tasks take them in turn.
type metronome struct {
	count, next, step int64
	due               func(n int64) time.Time
}

var _ spout.Opener = (*metronome)(nil)

func (s *metronome) Open(_ context.Context, t spout.Task) error {
	s.next, s.step = int64(t.Index), int64(t.Count)
	return nil
}

func (s *metronome) Next(c *spout.Call[int64]) error {
	if s.next >= s.count {
		return io.EOF
	}
	if wait := time.Until(s.due(s.next)); wait > 0 {
		nap(wait)
	}
	for now := time.Now(); s.next < s.count && !s.due(s.next).After(now); s.next += s.step {
		c.Emit(s.next)
	}
	return nil
}

type latencyResult struct {
	P50  float64 `json:"p50_ms"`
	P99  float64 `json:"p99_ms"`
	P999 float64 `json:"p999_ms"`
}

func (m *latency) measure(ctx context.Context, _ io.Writer) (result, error) {
	return m.percentiles(ctx)
}

func (m *latency) percentiles(ctx context.Context) (*latencyResult, error) {
	gap, started := time.Second/time.Duration(m.rate), sync.OnceValue(time.Now)
	due := func(n int64) time.Time { return started().Add(time.Duration(n) * gap) }
	warm, count := int64(m.warm/gap), int64((m.warm+m.length)/gap)
	byTask := [2][]time.Duration{make([]time.Duration, 0, count), make([]time.Duration, 0, count)}
	job := &hopJob{workers: m.workers, counted: func(task int, n int64) {
		if n >= warm {
			byTask[task] = append(byTask[task], time.Since(due(n)))
		}
	}}
	_, err := runHops(ctx, job, func() *metronome { return &metronome{count: count, due: due} })
	if err = cmp.Or(err, job.check(count)); err != nil {
		return nil, err
	}
	all := slices.Concat(byTask[:]...)
	return &latencyResult{P50: millis(quantile(all, 0.5)), P99: millis(quantile(all, 0.99)), P999: millis(quantile(all, 0.999))}, nil
}

func (r *latencyResult) text() string {
	return fmt.Sprintf("Latency is %.3f ms (p50), %.3f ms (p99) and %.3f ms (p99.9).\n", r.P50, r.P99, r.P999)
}
