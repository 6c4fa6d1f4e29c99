package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type idle struct {
	tasks  int
	length time.Duration
}

func (m *idle) command() *cobra.Command {
	c := &cobra.Command{
		Use: "idle", Short: "The processor time of a topology that has no input", Args: cobra.NoArgs,
		Long: `Runs a chain of components with ten tasks each, joined by shuffles, on two workers. Its source has a
deadline, and sends nothing. The time is the whole process's, with NATS and nimbus, after a second to settle.`,
	}
	c.Flags().IntVar(&m.tasks, "tasks", 500, "run `N` tasks, rounded down to tens")
	c.Flags().DurationVar(&m.length, "length", 10*time.Second, "measure for this `time`")
	return c
}

func (m *idle) check([]string) error {
	if err := within("tasks", m.tasks, 20, 10_000); err != nil {
		return err
	}
	return within("length", m.length, time.Millisecond, time.Hour)
}

type idleResult struct {
	Tasks int     `json:"tasks"`
	Core  float64 `json:"share_of_a_core"`
}

func (m *idle) measure(ctx context.Context, _ io.Writer) (result, error) {
	const each = 10
	r := &idleResult{Tasks: m.tasks / each * each}
	var watching sync.Once
	watch := func(c *spout.Call[int64]) error {
		watching.Do(func() {
			connector.Sleep(c.Context(), time.Second)
			before := processorTime()
			connector.Sleep(c.Context(), m.length)
			r.Core = float64(processorTime()-before) / float64(m.length)
		})
		return io.EOF
	}
	_, err := run(ctx, func(b *topology.Builder) {
		tasks := topology.Parallelism(each)
		numbers := topology.AddSpout(b, "source", spout.Of(watch), tasks, topology.Deadline(time.Second))
		for i := range r.Tasks/each - 2 {
			numbers = topology.AddBolt(b, fmt.Sprint("bolt-", i), numbers.Shuffle(), func() identity { return identity{} }, tasks)
		}
		topology.AddSink(b, "sink", numbers.Shuffle(), bolt.Each(func(int64) error { return nil }), tasks)
	})
	return r, err
}

func (r *idleResult) text() string {
	return fmt.Sprintf("%d idle tasks take %s of a core.\n", r.Tasks, percent(r.Core))
}
