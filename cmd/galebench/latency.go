package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

type latency struct {
	rate, workers          int
	warm, length, deadline time.Duration
	live                   bool
	venue                  venue
}

func (m *latency) command() *cobra.Command {
	c := &cobra.Command{
		Use: "latency", Short: "The latency of the job of hops at a steady rate", Args: cobra.NoArgs,
		Long: `Runs the job of hops, with the same settings, at a steady rate. Latency runs from a number's
scheduled time until it has been counted, so a source that wakes late counts too.

With --live the deadline is hard, and also runs from the scheduled time. A number that is shed or
expires counts as slower than all others. A percentile that falls on such a number is null.`,
	}
	c.Flags().IntVar(&m.rate, "rate", 100_000, "send `N` numbers a second")
	c.Flags().IntVar(&m.workers, "workers", 1, "run `N` workers, 1 or 2")
	c.Flags().DurationVar(&m.warm, "warm", time.Second, "leave out the first `time`")
	c.Flags().DurationVar(&m.length, "length", 8*time.Second, "then measure for this `time`")
	c.Flags().DurationVar(&m.deadline, "deadline", time.Second, "give each number this `time`")
	c.Flags().BoolVar(&m.live, "live", false, "make the source live")
	m.venue.bindTCP(c.Flags())
	return c
}

func (m *latency) check([]string) error {
	return cmp.Or(
		within("rate", m.rate, 100, 1_000_000), within("workers", m.workers, 1, 2),
		within("warm", m.warm, 0, time.Minute), within("length", m.length, 100*time.Millisecond, time.Minute),
		within("deadline", m.deadline, time.Millisecond, time.Hour),
	)
}

type latencyResult struct {
	// A percentile is nil if it falls on a number that has missed.
	P50   *float64 `json:"p50_ms"`
	P99   *float64 `json:"p99_ms"`
	P999  *float64 `json:"p999_ms"`
	P9999 *float64 `json:"p9999_ms"`
	// Missed counts the numbers that were shed or have expired.
	Missed int `json:"missed"`
}

func (m *latency) measure(ctx context.Context, _ io.Writer) (result, error) {
	return m.percentiles(ctx)
}

func (m *latency) percentiles(ctx context.Context) (*latencyResult, error) {
	rate := float64(m.rate)
	warm := int(m.warm.Seconds() * rate)
	byNumber := slices.Repeat([]time.Duration{never}, warm+int(math.Ceil(m.length.Seconds()*rate)))
	j := &hopJob{
		Tuples: int64(len(byNumber)), Workers: m.workers, Deadline: m.deadline, Live: m.live, Rate: rate,
		counted: func(n int64, latency time.Duration) { byNumber[n] = latency },
	}
	r, err := m.venue.run(ctx, j)
	if err != nil {
		return nil, err
	}
	return newLatencyResult(byNumber[:warm], byNumber[warm:], int(r.Outcomes.Shed+r.Outcomes.Expired)), j.check(r.Outcomes)
}

// newLatencyResult takes the latencies of the warm-up and of the rest, and the ledger's misses in both. The ledger does
// not say which numbers expired after they had been counted, so those are taken to be the slowest of the rest.
func newLatencyResult(warm, rest []time.Duration, missed int) *latencyResult {
	for _, latency := range warm {
		if latency == never {
			missed--
		}
	}
	r := &latencyResult{Missed: min(max(missed, 0), len(rest))}
	sorted := slices.Sorted(slices.Values(rest))
	at := func(share float64) *float64 {
		if rank := int(math.Ceil(share * float64(len(sorted)))); rank <= len(sorted)-r.Missed {
			return new(millis(sorted[rank-1]))
		}
		return nil
	}
	r.P50, r.P99, r.P999, r.P9999 = at(0.5), at(0.99), at(0.999), at(0.9999)
	return r
}

func (r *latencyResult) text() string {
	row := func(name string, ms *float64) []string {
		if ms == nil {
			return []string{name, "missed"}
		}
		return []string{name, fmt.Sprintf("%.3f ms", *ms)}
	}
	return table(row("p50", r.P50), row("p99", r.P99), row("p99.9", r.P999), row("p99.99", r.P9999), []string{"shed or expired", whole(r.Missed)})
}
