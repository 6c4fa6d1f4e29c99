package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

const (
	priorityLoad = 0.95
	// variation is the coefficient of variation of the times between arrivals.
	variation = 4
	// saturationRuns is how many runs each throughput is the median of.
	saturationRuns = 5
)

// The priorities of the three classes of item.
const ordinary, medium, urgent = 0, 10, 100

// classOf scatters the classes over the items: 0.1% are urgent, and 0.5% medium.
func classOf(it item) int {
	x := churn(uint64(it.Seq), 1)
	switch thousandth := (churn(x^x>>29, 1) >> 32) % 1000; {
	case thousandth < 1:
		return urgent
	case thousandth < 6:
		return medium
	}
	return ordinary
}

type priorities struct {
	steps        int
	peak, length time.Duration
	seed         uint64
}

func (p *priorities) command() *cobra.Command {
	c := &cobra.Command{
		Use: "priority", Short: "Latency of urgent tuples at 95% load, by priority and in order of arrival", Args: cobra.NoArgs,
		Long: `Runs three CPU-bound, stateless bolts on two workers, with epochs of a second and no deadline.
Of the tuples 0.1% are urgent and 0.5% medium. Each run is made with that mapping and without (FIFO).

Throughput  the median of five runs with a waiting source, taken in turn with and without.
Latency     from a tuple's scheduled arrival to the sink, with a live source at 95% of FIFO's
            throughput. The times between arrivals have a coefficient of variation of 4, and are
            the same in both runs. Every tuple must reach the sink.
Scanning    the time to rank a text of 2,860 bytes by 10 keywords and by 1,000. Texts and keywords
            are drawn from one vocabulary of made-up words.`,
	}
	c.Flags().IntVar(&p.steps, "steps", 20_000, "have each bolt make `N` multiplications for each tuple")
	c.Flags().DurationVar(&p.peak, "peak", 1500*time.Millisecond, "feed each run for throughput for this `time`")
	c.Flags().DurationVar(&p.length, "length", 15*time.Second, "feed each run for latency for this `time`")
	c.Flags().Uint64Var(&p.seed, "seed", 1, "draw the arrivals and the texts from this `number`")
	return c
}

func (p *priorities) check([]string) error {
	return cmp.Or(
		within("steps", p.steps, 1, 10_000_000),
		within("peak", p.peak, time.Millisecond, time.Hour), within("length", p.length, time.Millisecond, time.Hour),
	)
}

type priorityResult struct {
	UrgentP99     float64   `json:"urgent_p99_ms"`
	FIFOUrgentP99 float64   `json:"fifo_urgent_p99_ms"`
	PerSecond     float64   `json:"per_s"`
	FIFOPerSecond float64   `json:"fifo_per_s"`
	Classes       []class   `json:"classes"`
	Scanning      *scanning `json:"scanning"`
}

// class holds the latencies of the items of one priority.
type class struct {
	Name    string  `json:"name"`
	Tuples  int     `json:"tuples"`
	P50     float64 `json:"p50_ms"`
	P99     float64 `json:"p99_ms"`
	FIFOP50 float64 `json:"fifo_p50_ms"`
	FIFOP99 float64 `json:"fifo_p99_ms"`
}

func (p *priorities) measure(ctx context.Context, progress io.Writer) (result, error) {
	r := new(priorityResult)
	var err error
	fmt.Fprintln(progress, "scanning texts")
	if r.Scanning, err = measureScanning(p.seed); err != nil {
		return nil, err
	}
	fmt.Fprintln(progress, "measuring throughput")
	rates := map[bool][]float64{}
	for i := range 2 * saturationRuns {
		ranked := i%4 == 1 || i%4 == 2 // neither always goes first
		rate, err := p.saturate(ctx, ranked)
		if err != nil {
			return nil, err
		}
		rates[ranked] = append(rates[ranked], rate)
	}
	r.PerSecond, r.FIFOPerSecond = quantile(rates[true], 0.5), quantile(rates[false], 0.5)

	tuples := math.Ceil(priorityLoad * r.FIFOPerSecond * p.length.Seconds())
	if tuples > maxScheduled {
		return nil, fmt.Errorf("a run would have %s tuples, and may have %s; raise --steps, or shorten it", whole(tuples), whole(maxScheduled))
	}
	due := burstyArrivals(int(tuples), p.length, p.seed)
	latencies := map[bool]map[int][]time.Duration{}
	for _, ranked := range []bool{false, true} {
		fmt.Fprintf(progress, "sending %s tuples, with priorities: %t\n", whole(tuples), ranked)
		if latencies[ranked], err = p.play(ctx, due, ranked); err != nil {
			return nil, err
		}
	}
	for i, priority := range []int{urgent, medium, ordinary} {
		with, without := latencies[true][priority], latencies[false][priority]
		r.Classes = append(r.Classes, class{
			Name: []string{"urgent", "medium", "ordinary"}[i], Tuples: len(with),
			P50: millis(reached(with, 0.5)), P99: millis(reached(with, 0.99)),
			FIFOP50: millis(reached(without, 0.5)), FIFOP99: millis(reached(without, 0.99)),
		})
	}
	r.UrgentP99, r.FIFOUrgentP99 = r.Classes[0].P99, r.Classes[0].FIFOP99
	return r, nil
}

func (p *priorities) add(b *topology.Builder, items topology.Stream[item], ranked bool, arrived func(item)) {
	if ranked {
		topology.Prioritize(items, priority.Func("class", classOf))
	}
	chain{steps: p.steps, tasks: defaultExecutors, arrived: arrived}.add(b, items)
}

// saturate returns the rate of a whole run with a waiting source.
func (p *priorities) saturate(ctx context.Context, ranked bool) (float64, error) {
	source, arrivals, took := &flood{items: math.MaxInt, length: p.peak}, 0, time.Duration(0)
	_, err := run(ctx, func(b *topology.Builder) {
		p.add(b, topology.AddSpout(b, "items", source.spout), ranked, func(item) { arrivals, took = arrivals+1, time.Since(source.start) })
	})
	if err == nil && arrivals != source.sent {
		err = fmt.Errorf("%d of %d items reached the sink", arrivals, source.sent)
	}
	return float64(arrivals) / took.Seconds(), err
}

// play sends items at the given times, and returns their latencies by priority.
func (p *priorities) play(ctx context.Context, due []time.Duration, ranked bool) (map[int][]time.Duration, error) {
	s := &schedule{due: due, latency: slices.Repeat([]time.Duration{never}, len(due)), bunch: 500 * time.Microsecond}
	_, err := run(ctx, func(b *topology.Builder) {
		p.add(b, topology.AddSpout(b, "items", func() *schedule { return s }, topology.Live()), ranked, s.arrived)
	})
	if err != nil {
		return nil, err
	}
	byPriority := map[int][]time.Duration{}
	for i, latency := range s.latency {
		if latency == never {
			return nil, fmt.Errorf("item %d was dropped", i)
		}
		c := classOf(newItem(i))
		byPriority[c] = append(byPriority[c], latency)
	}
	return byPriority, nil
}

// burstyArrivals spreads n arrivals over a time. The gaps are hyperexponential with balanced means:
// most are short, and the few long ones take half of the time.
func burstyArrivals(n int, length time.Duration, seed uint64) []time.Duration {
	const squared = variation * variation
	short := (1 + math.Sqrt((squared-1.0)/(squared+1))) / 2
	random, at := rand.New(rand.NewPCG(seed, 0)), make([]float64, n+1)
	for i := range n {
		chance := short
		if random.Float64() >= short {
			chance = 1 - short
		}
		at[i+1] = at[i] + random.ExpFloat64()/chance
	}
	due := make([]time.Duration, n)
	for i := range due {
		due[i] = time.Duration(at[i] / at[n] * float64(length))
	}
	return due
}

func (r *priorityResult) text() string {
	ms := func(figure float64) string { return english.Sprintf("%.2f ms", figure) }
	rows := [][]string{{"At 95% load", "Tuples", "p50", "p99", "FIFO p50", "FIFO p99"}}
	for _, c := range r.Classes {
		rows = append(rows, []string{c.Name, whole(c.Tuples), ms(c.P50), ms(c.P99), ms(c.FIFOP50), ms(c.FIFOP99)})
	}
	return table(rows...) + fmt.Sprintf("\nNothing was dropped. At saturation, %s tuples a second: %s of FIFO's %s.\n",
		whole(r.PerSecond), percent(r.PerSecond/r.FIFOPerSecond), whole(r.FIFOPerSecond)) + r.Scanning.text()
}
