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
	// calmLoad is the source's rate after the surge, in capacities.
	calmLoad = 0.5
	// Recovery is judged by stretches of the schedule, of which so many in a row must be normal.
	stretch, steadyStretches = 100 * time.Millisecond, 5
	// maxScheduled bounds the memory that the records of one run take.
	maxScheduled = 50_000_000
)

type overload struct {
	factor, workers                  int
	cost, decode                     time.Duration
	peak, behind, surge, calm, bunch time.Duration
	unshed                           bool

	// steps and decodeSteps are how many steps of the generator take cost and decode on this machine.
	steps, decodeSteps int
}

func (o *overload) command() *cobra.Command {
	c := &cobra.Command{
		Use: "overload", Short: "On-time results at several times capacity, with shedding and without", Args: cobra.NoArgs,
		Long: `Runs three CPU-bound bolts under a 50 ms deadline, fed by a live source at several times capacity
and then at half. The same run with no deadline, and so no shedding or expiry, is shown beside it.

Capacity   the best rate of three runs with a waiting source and no deadline, from start to end.
On time    the roots that ended on time during the surge, for each second of it. The sink checks
           each against its scheduled time, and any that the ledger does not count as on time
           are taken off. With no deadline, the sink alone judges.
Catch-up   the time from the start to the first result that is on time. See --behind and --decode.
Memory     the live heap after a collection, each second of the surge, or ten times. It includes the
           benchmark's own records, which are made beforehand.
Recovery   the time from the drop in load to the first of five normal stretches of 100 ms in a
           row. In a normal stretch, 99% of the tuples are on time, and their median latency is at
           most 1 ms over twice that of a fresh run at half capacity. It is null if none come.`,
	}
	c.Flags().IntVar(&o.factor, "factor", 3, "surge to `N` times capacity")
	c.Flags().IntVar(&o.workers, "workers", 2, "run on `N` workers, 1 or 2")
	c.Flags().DurationVar(&o.cost, "cost", 50*time.Microsecond, "have each bolt compute for this `time` for each tuple")
	c.Flags().DurationVar(&o.decode, "decode", 0, "have the spout compute for this `time` for each record that it does not shed")
	c.Flags().DurationVar(&o.behind, "behind", 0, "start the surge with the spout this `time` behind its source")
	c.Flags().BoolVar(&o.unshed, "unshed", true, "also run with no deadline, which takes --factor times as long")
	c.Flags().DurationVar(&o.peak, "peak", 3*time.Second, "feed each run for capacity for this `time`")
	c.Flags().DurationVar(&o.surge, "surge", 10*time.Second, "surge for this `time`")
	c.Flags().DurationVar(&o.calm, "calm", 4*time.Second, "stay at half capacity for this `time`")
	c.Flags().DurationVar(&o.bunch, "bunch", time.Millisecond, "wake the source at this `period`; the wait counts as latency")
	return c
}

func (o *overload) check([]string) error {
	return cmp.Or(
		within("factor", o.factor, 1, 1000), within("workers", o.workers, 1, 2),
		within("cost", o.cost, time.Nanosecond, 10*time.Millisecond), within("decode", o.decode, 0, 10*time.Millisecond),
		within("behind", o.behind, 0, time.Hour), within("bunch", o.bunch, 0, 10*time.Millisecond),
		within("peak", o.peak, time.Millisecond, time.Hour),
		within("surge", o.surge, stretch, time.Hour), within("calm", o.calm, steadyStretches*stretch, time.Hour),
	)
}

type overloadResult struct {
	Factor         int      `json:"factor"`
	CatchUp        *float64 `json:"catch_up_s"`
	Capacity       float64  `json:"capacity_per_s"`
	OnTime         float64  `json:"on_time_per_s"`
	UnshedOnTime   float64  `json:"unshed_on_time_per_s"`
	Recovery       *float64 `json:"recovery_s"`
	UnshedRecovery *float64 `json:"unshed_recovery_s"`
	// NormalP50 and NormalP99 are the latencies of a fresh run at half capacity.
	NormalP50 float64  `json:"normal_p50_ms"`
	NormalP99 float64  `json:"normal_p99_ms"`
	Shedding  surgeRun `json:"shedding"`
	// Unshed is nil, and its figures above are zero, if that run was left out.
	Unshed *surgeRun `json:"unshed"`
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
	pace := stepsPerSecond()
	o.steps, o.decodeSteps = int(math.Ceil(pace*o.cost.Seconds())), int(math.Ceil(pace*o.decode.Seconds()))
	capacity, err := o.capacity(ctx)
	if err != nil {
		return nil, err
	}
	surge, calm := phase{float64(o.factor) * capacity, o.behind + o.surge}, phase{calmLoad * capacity, o.calm}
	if n := surge.perSecond*surge.length.Seconds() + calm.perSecond*calm.length.Seconds(); n > maxScheduled {
		return nil, fmt.Errorf("a run would have %s tuples, and may have %s; raise --cost, or shorten --surge", whole(n), whole(maxScheduled))
	}

	fmt.Fprintf(progress, "capacity is %s a second; measuring latency at half of that\n", whole(capacity))
	fresh, err := o.play(ctx, overloadDeadline, 0, calm)
	if err != nil {
		return nil, err
	}
	normal := reached(fresh.latency, 0.5)
	r := &overloadResult{Factor: o.factor, Capacity: capacity, NormalP50: millis(normal), NormalP99: millis(reached(fresh.latency, 0.99))}

	fmt.Fprintln(progress, "overloading, with the deadline")
	p, err := o.play(ctx, overloadDeadline, o.behind, surge, calm)
	if err != nil {
		return nil, err
	}
	r.Shedding, r.Recovery = p.figures(o.surge), p.recovery(o.surge, normal)
	r.OnTime, r.CatchUp = p.onTime(o.surge), p.firstOnTime()
	if !o.unshed {
		return r, nil
	}

	fmt.Fprintln(progress, "overloading, with no deadline")
	if p, err = o.play(ctx, 0, o.behind, surge, calm); err != nil {
		return nil, err
	}
	r.Unshed, r.UnshedRecovery = new(p.figures(o.surge)), p.recovery(o.surge, normal)
	r.UnshedOnTime = r.Unshed.SinkOnTime
	return r, nil
}

// stepsPerSecond returns how many steps of the generator a core takes in a second, at best.
func stepsPerSecond() float64 {
	const trials, steps = 20, 1_000_000
	best, value := never, uint64(1)
	for range trials {
		start := time.Now()
		value = churn(value, steps)
		best = min(best, time.Since(start))
	}
	runtime.KeepAlive(value)
	return steps / max(best, time.Microsecond).Seconds()
}

// capacity returns the peak rate with deadlines off. It takes whole runs: within one, the sink sees
// bursts, as queues empty, that no machine could keep up.
func (o *overload) capacity(ctx context.Context) (best float64, err error) {
	for range peakRuns {
		source, arrivals, took := &flood{items: math.MaxInt, length: o.peak}, 0, time.Duration(0)
		work := chain{steps: o.steps, tasks: defaultExecutors, arrived: func(item) {
			arrivals, took = arrivals+1, time.Since(source.start)
		}}
		build := func(b *topology.Builder) {
			b.Set(topology.Workers(o.workers))
			work.add(b, topology.AddSpout(b, "items", source.spout))
		}
		if _, err := run(ctx, build); err != nil {
			return 0, err
		}
		if arrivals != source.sent {
			return 0, fmt.Errorf("%d of %d items reached the sink", arrivals, source.sent)
		}
		best = max(best, float64(arrivals)/took.Seconds())
	}
	return best, nil
}

// play runs the phases from a live source, of which some time has gone by already. It samples the heap during the first.
func (o *overload) play(ctx context.Context, deadline, behind time.Duration, phases ...phase) (*playback, error) {
	p := &playback{schedule: newSchedule(phases...)}
	p.bunch, p.decode = o.bunch, o.decodeSteps
	for i := range p.due {
		p.due[i] -= behind
	}
	samples := min(max(int((phases[0].length-behind)/time.Second), 1), 10)
	sample := gale.Progress(func(r *gale.Report) {
		if n := len(p.heap); n < samples && r.Elapsed >= (phases[0].length-behind)*time.Duration(n+1)/time.Duration(samples) {
			p.heap = append(p.heap, liveHeapMB())
		}
	})
	report, err := run(ctx, func(b *topology.Builder) {
		b.Set(topology.Workers(o.workers))
		items := topology.AddSpout(b, "items", p.spout, topology.Live(), topology.Deadline(deadline))
		chain{steps: o.steps, tasks: defaultExecutors, arrived: p.arrived}.add(b, items)
	}, sample)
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
		return []string{name, cell(r.Shedding), cell(*cmp.Or(r.Unshed, new(surgeRun)))}
	}
	ms := func(figure float64) string { return english.Sprintf("%.1f ms", figure) }
	after := func(seconds *float64) string {
		if seconds == nil {
			return "not in this run"
		}
		return fmt.Sprintf("%.2f s", *seconds)
	}
	heap := func(share float64) func(surgeRun) string {
		return func(s surgeRun) string {
			if len(s.Heap) == 0 {
				return "-"
			}
			return fmt.Sprintf("%.1f MB", s.Heap[int(share*float64(len(s.Heap)-1))])
		}
	}
	rows := [][]string{
		{fmt.Sprintf("At %d times capacity, then half", r.Factor), "50 ms deadline", "No deadline"},
		{"on time in the surge, a second", whole(r.OnTime), whole(r.UnshedOnTime)},
		{"  as a share of capacity", percent(r.OnTime / r.Capacity), percent(r.UnshedOnTime / r.Capacity)},
		both("  as the sink counts", func(s surgeRun) string { return whole(s.SinkOnTime) }),
		{"first result on time after", after(r.CatchUp), "-"},
		both("shed", func(s surgeRun) string { return whole(s.Outcomes.Shed) }),
		both("expired", func(s surgeRun) string { return whole(s.Outcomes.Expired) }),
		both("heap early in the surge", heap(0)),
		both("  in the middle", heap(0.5)),
		both("  at its end", heap(1)),
		both("p99 in the surge", func(s surgeRun) string { return ms(s.SurgeP99) }),
		both("p50 after the drop", func(s surgeRun) string { return ms(s.CalmP50) }),
		both("p99 after the drop", func(s surgeRun) string { return ms(s.CalmP99) }),
		{"recovery", after(r.Recovery), after(r.UnshedRecovery)},
	}
	for i := 0; r.Unshed == nil && i < len(rows); i++ {
		rows[i] = rows[i][:2]
	}
	return fmt.Sprintf("Capacity is %s roots a second. At half of that, latency is %s (p50) and %s (p99).\n\n",
		whole(r.Capacity), ms(r.NormalP50), ms(r.NormalP99)) + table(rows...)
}
