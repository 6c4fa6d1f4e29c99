package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type scaling struct{ rows, workers int }

func (m *scaling) command() *cobra.Command {
	c := &cobra.Command{
		Use: "scaling", Short: "Time and memory with ten times the rows, or ten times the tasks", Args: cobra.NoArgs,
		Long: `Runs a chain of five components with ten tasks each, joined by shuffles, under a deadline of 1 s. Then
it runs it with ten times the rows; with ten times the components; and with ten
times the tasks in each, which adds no work. The heap is the most that a collection found live.`,
	}
	c.Flags().IntVar(&m.rows, "rows", 5_000_000, "begin with `N` rows")
	c.Flags().IntVar(&m.workers, "workers", 1, "run `N` workers, 1 or 2")
	return c
}

func (m *scaling) check([]string) error {
	return cmp.Or(within("rows", m.rows, 1, 100_000_000), within("workers", m.workers, 1, 2))
}

// size is one shape of the chain, with what it took.
type size struct {
	Rows       int     `json:"rows"`
	Components int     `json:"components"`
	Tasks      int     `json:"tasks_each"`
	Seconds    float64 `json:"seconds"`
	HeapMB     float64 `json:"heap_mb"`
}

// hops is the work: every row crosses every edge.
func (s *size) hops() float64 { return float64(s.Rows) * float64(s.Components-1) }

type scalingResult struct {
	Base   size `json:"base"`
	Longer size `json:"ten_times_the_rows"`
	Deeper size `json:"ten_times_the_components"`
	Wider  size `json:"ten_times_the_tasks_each"`
}

func (m *scaling) measure(ctx context.Context, progress io.Writer) (result, error) {
	r := &scalingResult{
		Base: size{Rows: m.rows, Components: 5, Tasks: 10}, Longer: size{Rows: 10 * m.rows, Components: 5, Tasks: 10},
		Deeper: size{Rows: m.rows, Components: 50, Tasks: 10}, Wider: size{Rows: m.rows, Components: 5, Tasks: 100},
	}
	for _, s := range []*size{&r.Base, &r.Longer, &r.Deeper, &r.Wider} {
		if err := m.run(ctx, s); err != nil {
			return nil, err
		}
		fmt.Fprintf(progress, "%s rows through %d components of %d tasks: %.2f s\n", whole(s.Rows), s.Components, s.Tasks, s.Seconds)
	}
	return r, nil
}

func (m *scaling) run(ctx context.Context, s *size) error {
	var arrived atomic.Int64
	started := sync.OnceValue(time.Now)
	runtime.GC() // it takes two collections to free the pools of the run before
	s.HeapMB = liveHeapMB()
	_, err := run(ctx, func(b *topology.Builder) {
		tasks := topology.Parallelism(s.Tasks)
		b.Set(topology.Workers(m.workers))
		newSpout := func() *span { return &span{count: int64(s.Rows), started: started} }
		numbers := topology.AddSpout(b, "source", newSpout, tasks, topology.Deadline(time.Second), topology.Guarantee(0.95))
		for i := range s.Components - 2 {
			numbers = topology.AddBolt(b, fmt.Sprint("bolt-", i), numbers.Shuffle(), func() identity { return identity{} }, tasks)
		}
		topology.AddSink(b, "sink", numbers.Shuffle(), func() *rowCounter { return &rowCounter{total: &arrived} }, tasks)
	}, gale.Progress(func(*gale.Report) { s.HeapMB = max(s.HeapMB, lastLiveHeapMB()) }))
	if s.Seconds = time.Since(started()).Seconds(); err == nil && arrived.Load() != int64(s.Rows) {
		return fmt.Errorf("%d of %d rows arrived", arrived.Load(), s.Rows)
	}
	return err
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

type rowCounter struct {
	own   int64
	total *atomic.Int64
}

var (
	_ bolt.Sink[int64] = (*rowCounter)(nil)
	_ io.Closer        = (*rowCounter)(nil)
)

func (c *rowCounter) Execute(*bolt.SinkCall, int64) error {
	c.own++
	return nil
}

func (c *rowCounter) Close() error {
	c.total.Add(c.own)
	return nil
}

func (r *scalingResult) text() string {
	rows := [][]string{{"rows", "components", "tasks in each", "work", "time", "seconds", "heap"}}
	for _, s := range []size{r.Base, r.Longer, r.Deeper, r.Wider} {
		rows = append(rows, []string{
			whole(s.Rows), whole(s.Components), whole(s.Tasks), fmt.Sprintf("%.1fx", s.hops()/r.Base.hops()),
			fmt.Sprintf("%.1fx", s.Seconds/r.Base.Seconds), fmt.Sprintf("%.2f", s.Seconds), fmt.Sprintf("%.0f MB", s.HeapMB),
		})
	}
	return table(rows...)
}
