package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type timing struct {
	tuples, rate int
	length       time.Duration
	tcp          bool
}

func (m *timing) command() *cobra.Command {
	c := &cobra.Command{
		Use: "timing", Short: "The cost of per-tuple timing against leased timing", Args: cobra.NoArgs,
		Long: `Runs three bolts that do almost nothing on two workers, with a waiting source and a deadline of
1 s, under leased and under per-tuple timing. Both must give the same results.

Throughput is that of a source that sends as fast as it is admitted. Latency runs from a tuple's
scheduled time to the sink, at a low rate. The ratios say how many times worse per-tuple timing is.`,
	}
	c.Flags().IntVar(&m.tuples, "tuples", 1_000_000, "measure throughput on `N` tuples")
	c.Flags().IntVar(&m.rate, "rate", 500, "measure latency at `N` tuples a second")
	c.Flags().DurationVar(&m.length, "length", 10*time.Second, "measure latency for this `time`")
	c.Flags().BoolVar(&m.tcp, "tcp", false, "reach NATS over loopback TCP, not within the process")
	return c
}

func (m *timing) check([]string) error {
	return cmp.Or(
		within("tuples", m.tuples, 1, 1_000_000_000), within("rate", m.rate, 1, 2000),
		within("length", m.length, time.Millisecond, time.Hour),
	)
}

type timingResult struct {
	Leased   timingMode `json:"leased"`
	PerTuple timingMode `json:"per_tuple"`
	// The ratios are over 1 where per-tuple timing is worse.
	ThroughputRatio float64 `json:"throughput_ratio"`
	P50Ratio        float64 `json:"p50_ratio"`
	P99Ratio        float64 `json:"p99_ratio"`
}

type timingMode struct {
	PerSecond float64 `json:"tuples_per_s"`
	// Messages is how many timing tuples crossed NATS for each root of the run for throughput.
	Messages float64 `json:"timing_tuples_per_root"`
	P50      float64 `json:"p50_ms"`
	P99      float64 `json:"p99_ms"`
	// Digest is the sum of all the values that reached the sink.
	Digest uint64 `json:"digest,string"`
}

func (m *timing) measure(ctx context.Context, progress io.Writer) (result, error) {
	leased, err := m.measureMode(ctx, progress, topology.Leased)
	if err != nil {
		return nil, err
	}
	perTuple, err := m.measureMode(ctx, progress, topology.PerTuple)
	if err != nil {
		return nil, err
	}
	if leased.Digest != perTuple.Digest {
		return nil, fmt.Errorf("the results differ: their sum is %d under leased timing, and %d under per-tuple", leased.Digest, perTuple.Digest)
	}
	return &timingResult{
		Leased: leased, PerTuple: perTuple,
		ThroughputRatio: leased.PerSecond / perTuple.PerSecond, P50Ratio: perTuple.P50 / leased.P50, P99Ratio: perTuple.P99 / leased.P99,
	}, nil
}

func (m *timing) measureMode(ctx context.Context, progress io.Writer, mode topology.TimingMode) (figures timingMode, err error) {
	fmt.Fprintf(progress, "%s timing: measuring throughput\n", mode)
	source, arrivals := &flood{items: m.tuples, length: never}, 0
	report, err := m.run(ctx, mode, source, func(it item) {
		figures.Digest += it.Value
		if arrivals++; arrivals == m.tuples {
			figures.PerSecond = float64(arrivals) / time.Since(source.start).Seconds()
		}
	})
	if err != nil {
		return figures, err
	}
	if arrivals != m.tuples {
		return figures, fmt.Errorf("%s timing: %d of %d items reached the sink", mode, arrivals, m.tuples)
	}
	figures.Messages = float64(report.NATS.Timing) / float64(m.tuples)

	fmt.Fprintf(progress, "%s timing: measuring latency\n", mode)
	paced := newSchedule(phase{float64(m.rate), m.length})
	_, err = m.run(ctx, mode, paced, func(it item) {
		paced.arrived(it)
		figures.Digest += it.Value
	})
	if err != nil {
		return figures, err
	}
	if i := slices.Index(paced.latency, never); i >= 0 {
		return figures, fmt.Errorf("%s timing: item %d never reached the sink", mode, i)
	}
	figures.P50, figures.P99 = millis(quantile(paced.latency, 0.5)), millis(quantile(paced.latency, 0.99))
	return figures, nil
}

func (m *timing) run(ctx context.Context, mode topology.TimingMode, source spout.Spout[item], arrived func(item)) (*gale.Report, error) {
	var opts []gale.Option
	if m.tcp {
		opts = append(opts, gale.OverTCP())
	}
	return run(ctx, func(b *topology.Builder) {
		b.Set(topology.Timing(mode))
		items := topology.AddSpout(b, "items", spout.Of(source.Next), topology.Deadline(time.Second))
		chain{steps: 1, tasks: 1, arrived: arrived}.add(b, items)
	}, opts...)
}

func (r *timingResult) text() string {
	row := func(name topology.TimingMode, m timingMode) []string {
		return []string{
			string(name), whole(m.PerSecond), fmt.Sprintf("%.3f ms", m.P50), fmt.Sprintf("%.3f ms", m.P99), fmt.Sprintf("%.2f", m.Messages),
		}
	}
	times := func(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }
	return table(
		[]string{"Timing", "Tuples a second", "p50", "p99", "Timing tuples a root"},
		row(topology.Leased, r.Leased),
		row(topology.PerTuple, r.PerTuple),
		[]string{"cost", times(r.ThroughputRatio), times(r.P50Ratio), times(r.P99Ratio)},
	) + "\nBoth gave the same results.\n"
}
