package main

import (
	"context"
	"io"
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

// maxTimings is how many latencies a feed keeps: those of its first texts.
const maxTimings = 200_000

// timing is the latency of one text, with the priority that the keywords give it.
type timing struct {
	Priority int
	Latency  time.Duration
}

// feed sends texts in bursts, drawn from the samples, and sends their latencies when it ends.
type feed struct {
	job    *job
	outbox topology.Outbox[[]timing]

	ctx     context.Context
	samples []sample
	// ranker files a text under its priority also where that has had no effect.
	ranker *priority.Ranker[string]
	random *rand.Rand

	pacer   spout.Pacer
	sent    int
	timings []timing
}

func (j *job) newFeed(outbox topology.Outbox[[]timing]) func() *feed {
	return func() *feed { return &feed{job: j, outbox: outbox, random: rand.New(rand.NewPCG(1, 0))} }
}

func (f *feed) Open(ctx context.Context, _ spout.Task) (err error) {
	f.ctx = ctx
	if f.samples, err = f.job.samples(); err == nil {
		f.ranker, err = priority.NewRanker(f.job.mapping())
	}
	return err
}

// SkipFirst makes the feed a [spout.Replayer], which nimbus may move. The schedule goes on from the next burst.
func (f *feed) SkipFirst(n uint64) {
	for range n {
		f.random.IntN(len(f.samples))
	}
	f.sent = int(n) / f.job.burst
	f.pacer.Start = time.Now().Add(-time.Duration(f.sent) * f.job.every)
}

func (f *feed) Next(c *spout.Call[string]) error {
	if f.sent == f.job.bursts {
		return io.EOF
	}
	arrival, ok := f.pacer.Wait(c.Context(), time.Duration(f.sent)*f.job.every)
	if !ok {
		return nil
	}
	for range f.job.burst {
		c.EmitTimed(f.samples[f.random.IntN(len(f.samples))].text, spout.Timing{Arrival: arrival})
	}
	f.sent++
	return nil
}

func (f *feed) Observe(r spout.Root[string]) {
	if len(f.timings) < maxTimings {
		f.timings = append(f.timings, timing{Priority: f.ranker.Rank(r.Value), Latency: r.Latency})
	}
}

func (f *feed) Close() error { return f.outbox.Send(f.ctx, f.timings) }
