package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
)

const (
	overloadDeadline = 50 * time.Millisecond
	// clockTolerance is how late a root may be that Gale reports as on time.
	clockTolerance = time.Millisecond
	// peakRuns is how many runs capacity is the best of.
	peakRuns = 3
	// The source's rate during the surge and after it, in capacities.
	surgeLoad, calmLoad = 3, 0.5
	// Recovery is judged by stretches of the schedule, of which so many in a row must be normal.
	stretch, steadyStretches = 100 * time.Millisecond, 5
	// maxScheduled bounds the memory that the records of one run take.
	maxScheduled = 50_000_000
)

type overload struct {
	steps                    int
	peak, surge, calm, bunch time.Duration
}

func (o *overload) command() *cobra.Command {
	c := &cobra.Command{
		Use: "overload", Short: "On-time results at three times capacity, with shedding and without", Args: cobra.NoArgs,
		Long: `Runs three CPU-bound bolts under a 50 ms deadline, fed by a live source at three times capacity
and then at half. The same run with no deadline, and so no shedding or expiry, is shown beside it.

Capacity   the best rate of three runs with a waiting source and no deadline, from start to end.
On time    the roots that ended on time during the surge, for each second of it. Each is checked
           at the sink against its scheduled time. With no deadline, the sink alone judges.
Memory     the live heap after a collection, ten times during the surge. It includes the
           benchmark's own records, which are made beforehand.
Recovery   the time from the drop in load to the first of five normal stretches of 100 ms in a
           row. In a normal stretch, 99% of the tuples are on time, and their median latency is at
           most 1 ms over twice that of a fresh run at half capacity. It is null if none come.`,
	}
	c.Flags().IntVar(&o.steps, "steps", 40_000, "have each bolt make `N` multiplications for each tuple")
	c.Flags().DurationVar(&o.peak, "peak", 3*time.Second, "feed each run for capacity for this `time`")
	c.Flags().DurationVar(&o.surge, "surge", 10*time.Second, "stay at three times capacity for this `time`")
	c.Flags().DurationVar(&o.calm, "calm", 4*time.Second, "stay at half capacity for this `time`")
	c.Flags().DurationVar(&o.bunch, "bunch", 500*time.Microsecond, "wake the source at this `period`; the wait counts as latency")
	return c
}

func (o *overload) check([]string) error {
	return cmp.Or(
		within("steps", o.steps, 1, 10_000_000), within("bunch", o.bunch, 0, 10*time.Millisecond),
		within("peak", o.peak, time.Millisecond, time.Hour),
		within("surge", o.surge, stretch, time.Hour), within("calm", o.calm, steadyStretches*stretch, time.Hour),
	)
}

type overloadResult struct {
	Capacity       float64  `json:"capacity_per_s"`
	OnTime         float64  `json:"on_time_per_s"`
	UnshedOnTime   float64  `json:"unshed_on_time_per_s"`
	Recovery       *float64 `json:"recovery_s"`
	UnshedRecovery *float64 `json:"unshed_recovery_s"`
	// NormalP50 and NormalP99 are the latencies of a fresh run at half capacity.
	NormalP50 float64  `json:"normal_p50_ms"`
	NormalP99 float64  `json:"normal_p99_ms"`
	Shedding  surgeRun `json:"shedding"`
	Unshed    surgeRun `json:"unshed"`
}

// surgeRun holds the figures of one run through the surge and the calm.
type surgeRun struct {
	Outcomes outcome.Ledger `json:"outcomes"`
	// SinkOnTime is the rate of on-time results during the surge, as the sink judges them.
	SinkOnTime float64 `json:"sink_on_time_per_s"`
	// The latencies are those of the tuples that reached the sink, by the phase that they were due in.
	SurgeP99 float64   `json:"surge_p99_ms"`
	CalmP50  float64   `json:"calm_p50_ms"`
	CalmP99  float64   `json:"calm_p99_ms"`
	Heap     []float64 `json:"heap_mb"`
}

func (o *overload) measure(ctx context.Context, progress io.Writer) (result, error) {
	fmt.Fprintln(progress, "measuring capacity")
	capacity, err := o.capacity(ctx)
	if err != nil {
		return nil, err
	}
	if n := capacity * (surgeLoad*o.surge.Seconds() + calmLoad*o.calm.Seconds()); n > maxScheduled {
		return nil, fmt.Errorf("a run would have %s tuples, and may have %s; raise --steps, or shorten it", whole(n), whole(maxScheduled))
	}
	surge, calm := phase{surgeLoad * capacity, o.surge}, phase{calmLoad * capacity, o.calm}

	fmt.Fprintf(progress, "capacity is %s a second; measuring latency at half of that\n", whole(capacity))
	fresh, err := o.play(ctx, overloadDeadline, calm)
	if err != nil {
		return nil, err
	}
	normal := reached(fresh.latency, 0.5)
	r := &overloadResult{Capacity: capacity, NormalP50: millis(normal), NormalP99: millis(reached(fresh.latency, 0.99))}

	fmt.Fprintln(progress, "overloading, with the deadline")
	p, err := o.play(ctx, overloadDeadline, surge, calm)
	if err != nil {
		return nil, err
	}
	r.Shedding, r.Recovery = p.figures(o.surge), p.recovery(o.surge, normal)
	r.OnTime = p.rate(o.surge, func(i int) bool { return p.onTime[i] })

	fmt.Fprintln(progress, "overloading, with no deadline")
	if p, err = o.play(ctx, 0, surge, calm); err != nil {
		return nil, err
	}
	r.Unshed, r.UnshedRecovery = p.figures(o.surge), p.recovery(o.surge, normal)
	r.UnshedOnTime = r.Unshed.SinkOnTime
	return r, nil
}

// capacity returns the peak rate with deadlines off. It takes whole runs: within one, the sink sees
// bursts, as queues empty, that no machine could keep up.
func (o *overload) capacity(ctx context.Context) (best float64, err error) {
	for range peakRuns {
		source, arrivals, took := &flood{items: math.MaxInt, length: o.peak}, 0, time.Duration(0)
		work := chain{steps: o.steps, tasks: defaultExecutors, arrived: func(item) {
			arrivals, took = arrivals+1, time.Since(source.start)
		}}
		_, err := run(ctx, func(b *topology.Builder) { work.add(b, topology.AddSpout(b, "items", source.spout)) }, defaultExecutors)
		if err != nil {
			return 0, err
		}
		if arrivals != source.sent {
			return 0, fmt.Errorf("%d of %d items reached the sink", arrivals, source.sent)
		}
		best = max(best, float64(arrivals)/took.Seconds())
	}
	return best, nil
}

// play runs the phases from a live source, and samples the heap during the first.
func (o *overload) play(ctx context.Context, deadline time.Duration, phases ...phase) (*playback, error) {
	p := &playback{schedule: newSchedule(phases...)}
	p.onTime, p.bunch = make([]bool, len(p.due)), o.bunch
	const samples = 10
	sample := gale.Progress(func(r *gale.Report) {
		if n := len(p.heap); n < samples && r.Elapsed >= phases[0].length*time.Duration(n+1)/samples {
			p.heap = append(p.heap, liveHeapMB())
		}
	})
	report, err := run(ctx, func(b *topology.Builder) {
		items := topology.AddSpout(b, "items", p.spout, topology.Live(), topology.Deadline(deadline))
		chain{steps: o.steps, tasks: defaultExecutors, arrived: p.arrived}.add(b, items)
	}, defaultExecutors, sample)
	if err != nil {
		return nil, err
	}
	p.ledger = report.Outcomes
	return p, p.verify(deadline)
}

func liveHeapMB() float64 {
	runtime.GC()
	return lastLiveHeapMB()
}

// lastLiveHeapMB is as of the latest collection.
func lastLiveHeapMB() float64 {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return float64(live[0].Value.Uint64()) / 1e6
}

func (r *overloadResult) text() string {
	both := func(name string, cell func(surgeRun) string) []string {
		return []string{name, cell(r.Shedding), cell(r.Unshed)}
	}
	ms := func(figure float64) string { return english.Sprintf("%.1f ms", figure) }
	recovery := func(seconds *float64) string {
		if seconds == nil {
			return "not in this run"
		}
		return fmt.Sprintf("%.1f s", *seconds)
	}
	heap := func(share float64) func(surgeRun) string {
		return func(s surgeRun) string {
			if len(s.Heap) == 0 {
				return "-"
			}
			return fmt.Sprintf("%.1f MB", s.Heap[int(share*float64(len(s.Heap)-1))])
		}
	}
	return fmt.Sprintf("Capacity is %s roots a second. At half of that, latency is %s (p50) and %s (p99).\n\n",
		whole(r.Capacity), ms(r.NormalP50), ms(r.NormalP99)) + table(
		[]string{"At 3 times capacity, then half", "50 ms deadline", "No deadline"},
		[]string{"on time in the surge, a second", whole(r.OnTime), whole(r.UnshedOnTime)},
		[]string{"  as a share of capacity", percent(r.OnTime / r.Capacity), percent(r.UnshedOnTime / r.Capacity)},
		both("  as the sink counts", func(s surgeRun) string { return whole(s.SinkOnTime) }),
		both("shed", func(s surgeRun) string { return whole(s.Outcomes.Shed) }),
		both("expired", func(s surgeRun) string { return whole(s.Outcomes.Expired) }),
		both("heap early in the surge", heap(0)),
		both("  in the middle", heap(0.5)),
		both("  at its end", heap(1)),
		both("p99 in the surge", func(s surgeRun) string { return ms(s.SurgeP99) }),
		both("p50 after the drop", func(s surgeRun) string { return ms(s.CalmP50) }),
		both("p99 after the drop", func(s surgeRun) string { return ms(s.CalmP99) }),
		[]string{"recovery", recovery(r.Recovery), recovery(r.UnshedRecovery)},
	)
}
