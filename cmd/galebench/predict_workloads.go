package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

// workload is a topology whose runs are predicted.
type workload struct {
	name string
	// capacity is the rate of roots that keeps its bottleneck busy, by its mean costs.
	capacity       float64
	workers, slots int
	deadline       time.Duration
	// add adds the bolts. They call arrived, one call at a time, with each token that has been through them all.
	add func(b *topology.Builder, roots topology.Stream[token], seed uint64, arrived func(token))
}

var workloads = []workload{
	{"chain", 500, 2, 2, 100 * time.Millisecond, // the second bolt is the bottleneck
		func(b *topology.Builder, roots topology.Stream[token], seed uint64, arrived func(token)) {
			addDelays(b, roots, seed, 1, arrived, time.Millisecond, 2*time.Millisecond, 1500*time.Microsecond)
		}},
	{"Figure 4", 1000.0 / 13, 2, 6, 250 * time.Millisecond, // bolt 13 is
		func(b *topology.Builder, roots topology.Stream[token], seed uint64, arrived func(token)) {
			figure4{seed: seed, arrived: arrived}.add(b, roots)
		}},
	{"priority mix", 400, 1, 2, 100 * time.Millisecond, // the slots are
		func(b *topology.Builder, roots topology.Stream[token], seed uint64, arrived func(token)) {
			topology.Prioritize(roots, priority.Func("tenth", func(t token) int { return 10 * int(draw(seed, t.Root, 0)+0.1) }))
			addDelays(b, roots, seed, 2, arrived, 2*time.Millisecond, 3*time.Millisecond)
		}},
}

// draw returns a fraction that is the same for a root and a use in every run with the same seed.
func draw(seed uint64, root, use int) float64 {
	return rand.New(rand.NewPCG(seed, uint64(root<<4|use))).Float64()
}

// addDelays adds a row of bolts that each take their mean time, give or take a half, and a sink.
func addDelays(b *topology.Builder, in topology.Stream[token], seed uint64, tasks int, arrived func(token), means ...time.Duration) {
	for i, mean := range means {
		in = topology.AddBolt(b, fmt.Sprint("delay", i+1), in.Shuffle(), bolt.Of(func(c *bolt.Call[token], t token) error {
			waitUntil(time.Now().Add(time.Duration(float64(mean)*(0.5+draw(seed, t.Root, i+1)))), func() bool { return false })
			t.Visited |= 1 << i
			c.Emit(t)
			return nil
		}), topology.Parallelism(tasks))
	}
	topology.AddSink(b, "check", in.Global(), bolt.Each(func(t token) error {
		if t.Visited != 1<<len(means)-1 {
			return fmt.Errorf("root %d came by the bolts %b", t.Root, t.Visited)
		}
		arrived(t)
		return nil
	}))
}

// poisson returns the times of arrivals at a rate. The first is 0.
func poisson(perSecond float64, length time.Duration, seed uint64) (due []time.Duration) {
	random := rand.New(rand.NewPCG(seed, uint64(perSecond)))
	for at := time.Duration(0); at < length; at += time.Duration(random.ExpFloat64() / perSecond * float64(time.Second)) {
		due = append(due, at)
	}
	return due
}

// play runs the workload with a root at each of the given times, and checks that every root which
// was reported as finished has reached the sink once.
func (w workload) play(ctx context.Context, due []time.Duration, seed uint64) (*tokenFeed, *gale.Report, error) {
	feed, arrivals := &tokenFeed{due: due}, make([]int, len(due))
	report, err := run(ctx, func(b *topology.Builder) {
		b.Set(topology.Workers(w.workers))
		roots := topology.AddSpout(b, "feed", func() *tokenFeed { return feed }, topology.Live(), topology.Deadline(w.deadline), topology.Guarantee(0.9))
		w.add(b, roots, seed, func(t token) { arrivals[t.Root]++ })
	}, gale.Slots(w.slots))
	if err != nil {
		return nil, nil, err
	}
	for _, r := range feed.finished {
		if n := arrivals[r.Value.Root]; n != 1 {
			return nil, nil, fmt.Errorf("root %d is %v, and reached the sink %d times", r.Value.Root, r.Outcome, n)
		}
	}
	return feed, report, nil
}

// tokenFeed is a spout that sends each token at its time, and keeps the roots that were finished.
type tokenFeed struct {
	due      []time.Duration
	finished []spout.Root[token]

	start time.Time
	sent  int
}

func (f *tokenFeed) Next(c *spout.Call[token]) error {
	if f.start.IsZero() {
		f.start = time.Now()
	}
	if f.sent == len(f.due) {
		return io.EOF
	}
	at := f.start.Add(f.due[f.sent])
	waitUntil(at, func() bool { return c.Context().Err() != nil })
	c.EmitTimed(token{Root: f.sent, Level: 1}, spout.Timing{Arrival: at})
	f.sent++
	return nil
}

func (f *tokenFeed) Observe(r spout.Root[token]) {
	if r.Outcome.Finished() {
		f.finished = append(f.finished, r)
	}
}

// performance sums up the run between two times, as the simulator does.
func (f *tokenFeed) performance(from, to time.Duration) (p performance) {
	var all, urgent []time.Duration
	for _, r := range f.finished {
		due := f.due[r.Value.Root]
		if end := due + r.Latency; end >= from && end <= to {
			p.Throughput += 1 / (to - from).Seconds()
		}
		if due < from {
			continue
		}
		if all = append(all, r.Latency); r.Priority > 0 {
			urgent = append(urgent, r.Latency)
		}
	}
	if len(all) > 0 {
		p.P99 = millis(quantile(all, 0.99))
	}
	if len(urgent) > 0 {
		p.UrgentP99 = millis(quantile(urgent, 0.99))
	}
	return p
}
