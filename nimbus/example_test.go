package nimbus_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/supervisor"
	"github.com/gale-stream/gale/topology"
)

// The workers of the example run this same program. In a program of your own, this goes first in main.
func TestMain(m *testing.M) {
	nimbus.RunIfWorker(func([]string) (*topology.Topology, error) { return clock() })
	m.Run()
}

// clock prints the time, a hundred times a second.
func clock() (*topology.Topology, error) {
	return topology.Build("clock", func(b *topology.Builder) {
		times := topology.AddSpout(b, "times", spout.Of(func(c *spout.Call[time.Time]) error {
			c.Emit(<-time.After(10 * time.Millisecond))
			return nil
		}))
		topology.AddSink(b, "print", times.Shuffle(), bolt.Each(func(t time.Time) error {
			_, err := fmt.Println(t)
			return err
		}))
	}, topology.Workers(1))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// This example starts a cluster of one node and one supervisor, and takes a topology through its life.
func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir) //nolint:errcheck // It is temporary.

	node := must(nimbus.Start(ctx, nimbus.Config{Dir: filepath.Join(dir, "nimbus")}))
	defer node.Close() //nolint:errcheck // It stores nothing of value.

	supervising, stop := context.WithCancel(ctx)
	ready, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		err := supervisor.Run(supervising, supervisor.Config{
			Dir: filepath.Join(dir, "supervisor"), ClusterFile: node.ClusterFile(), Name: "s1", Ready: func() { close(ready) },
		})
		if err != nil {
			log.Fatal(err)
		}
	}()
	defer func() { stop(); <-stopped }()
	<-ready

	client := must(nimbus.Dial(ctx, node.ClusterFile()))
	defer client.Close()

	submission := nimbus.Submission{Topology: must(clock())}
	fmt.Println(must(client.Submit(ctx, submission)))

	for status, err := range client.Watch(ctx, "clock") {
		if must(status, err).Outcomes.Complete > 0 {
			break
		}
	}
	fmt.Println(must(client.Pause(ctx, "clock")).State)
	fmt.Println(must(client.Resume(ctx, "clock")).State)
	fmt.Println(must(client.Rebalance(ctx, "clock", nimbus.Resize{Parallelism: map[string]int{"print": 2}})).Parallelism)

	_, err := client.Submit(ctx, submission)
	fmt.Println("the name is in use:", errors.Is(err, nimbus.ErrRefused))
	fmt.Println("version", must(client.Replace(ctx, submission)).Version)
	fmt.Println(must(client.Kill(ctx, "clock", time.Minute)).State)
	// Output:
	// clock, version 1, is running with 1 worker
	// paused
	// running
	// map[print:2 times:1]
	// the name is in use: true
	// version 2
	// finished
}
