package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// hopKeys is how many keys the numbers are counted by.
const hopKeys = 10_000

// hopJob is source, round-robin, identity, by key, count, with two tasks of each.
type hopJob struct {
	workers int
	// counted, if set, is told of each number by the task that has counted it.
	counted func(task int, n int64)

	mu    sync.Mutex
	total int64
	ended time.Time
}

func hopKey(n int64) int32 { return int32(n % hopKeys) }

func runHops[S spout.Spout[int64]](ctx context.Context, job *hopJob, newSpout func() S) (*gale.Report, error) {
	return run(ctx, func(b *topology.Builder) {
		two := topology.Parallelism(2)
		b.Set(topology.Workers(job.workers))
		numbers := topology.AddSpout(b, "numbers", newSpout, two, topology.Deadline(time.Second), topology.Guarantee(0.95))
		same := topology.AddBolt(b, "identity", numbers.RoundRobin(), func() identity { return identity{} }, two)
		topology.AddStateful(b, "count", topology.ByKey(same, hopKey), func(s *bolt.State[int32, int64]) *hopCounter {
			return &hopCounter{job: job, counts: s}
		}, two)
	}, defaultExecutors, gale.OverTCP())
}

type identity struct{}

var _ bolt.Bolt[int64, int64] = identity{}

func (identity) Execute(c *bolt.Call[int64], n int64) error {
	c.Emit(n)
	return nil
}

type hopCounter struct {
	job    *hopJob
	counts *bolt.State[int32, int64]
	task   int
}

var (
	_ bolt.Opener      = (*hopCounter)(nil)
	_ bolt.Sink[int64] = (*hopCounter)(nil)
)

func (h *hopCounter) Open(_ context.Context, t bolt.Task) error {
	h.task = t.Index
	return nil
}

func (h *hopCounter) Execute(_ *bolt.SinkCall, n int64) error {
	key := hopKey(n)
	if h.counts.Set(key, h.counts.Get(key)+1); h.job.counted != nil {
		h.job.counted(h.task, n)
	}
	return nil
}

func (h *hopCounter) Close() error {
	h.job.mu.Lock()
	defer h.job.mu.Unlock()
	for _, n := range h.counts.All() {
		h.job.total += n
	}
	h.job.ended = time.Now()
	return nil
}

func (job *hopJob) check(want int64) error {
	if job.total != want {
		return fmt.Errorf("%d of %d numbers were counted", job.total, want)
	}
	return nil
}

// span is a spout of the numbers below a count, of which each task emits one range.
type span struct {
	count, next, end int64
	started          func() time.Time
}

var _ spout.Opener = (*span)(nil)

func (s *span) Open(_ context.Context, t spout.Task) error {
	s.next, s.end = s.count*int64(t.Index)/int64(t.Count), s.count*int64(t.Index+1)/int64(t.Count)
	return nil
}

func (s *span) Next(c *spout.Call[int64]) error {
	s.started()
	for ; s.next < s.end && c.Context().Err() == nil; s.next += 4096 {
		for n := s.next; n < min(s.next+4096, s.end); n++ {
			c.Emit(n)
		}
	}
	return io.EOF
}

type hops struct{ tuples, workers int }

func (m *hops) command() *cobra.Command {
	c := &cobra.Command{
		Use: "hops", Short: "The rate of a job that does nothing but pass numbers on and count them", Args: cobra.NoArgs,
		Long: `Runs source, round-robin, identity, by key, and a count in keyed state, with two tasks of each and
10,000 keys. Each number is a root, with a deadline of 1 s and a guarantee of 95%. The time runs from
the first number to the last count. Two workers have one task of each component, and reach NATS over
loopback TCP.`,
	}
	c.Flags().IntVar(&m.tuples, "tuples", 50_000_000, "count `N` numbers")
	c.Flags().IntVar(&m.workers, "workers", 1, "run `N` workers, 1 or 2")
	return c
}

func (m *hops) check([]string) error {
	return cmp.Or(within("tuples", m.tuples, 1, 2_000_000_000), within("workers", m.workers, 1, 2))
}

type hopsResult struct {
	Tuples    int     `json:"tuples"`
	PerSecond float64 `json:"tuples_per_s"`
	// OverNATS is the share of all hops that went from one worker to the other.
	OverNATS float64 `json:"share_over_nats"`
	// Allocations are the whole process's, with its start and end.
	Allocations float64 `json:"allocations_per_tuple"`
	Late        uint64  `json:"late"`
}

func (m *hops) measure(ctx context.Context, _ io.Writer) (result, error) {
	job, started := &hopJob{workers: m.workers}, sync.OnceValue(time.Now)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r, err := runHops(ctx, job, func() *span { return &span{count: int64(m.tuples), started: started} })
	runtime.ReadMemStats(&after)
	if err = cmp.Or(err, job.check(int64(m.tuples))); err != nil {
		return nil, err
	}
	tuples := float64(m.tuples)
	return &hopsResult{
		Tuples: m.tuples, PerSecond: tuples / job.ended.Sub(started()).Seconds(), OverNATS: float64(r.NATS.Extended) / (2 * tuples),
		Allocations: float64(after.Mallocs-before.Mallocs) / tuples, Late: r.Outcomes.Late,
	}, nil
}

func (r *hopsResult) text() string {
	return table(
		[]string{"tuples", whole(r.Tuples)}, []string{"  a second", whole(r.PerSecond)}, []string{"  late", whole(r.Late)},
		[]string{"hops over NATS", percent(r.OverNATS)}, []string{"allocations a tuple", fmt.Sprintf("%.4f", r.Allocations)},
	)
}
