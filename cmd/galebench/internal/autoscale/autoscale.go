// Package autoscale is the body of galebench autoscale. It runs one topology, from each kind of source and under
// each shape of load, on a cluster of its own. It checks each result, and sees how nimbus has sized the topology.
package autoscale

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/supervisor"
)

// Name is the first argument of this benchmark's workers, which are to call [Build].
const Name = "autoscale"

// Config holds the settings of the benchmark.
type Config struct {
	// Dir is a folder for the cluster. Binary is the workers' program, or empty for this one.
	Dir, Binary string
	// Phase is how long each side of a step, and each side of the ramp, lasts.
	Phase time.Duration
	Seed  uint64
	// Only runs just the topologies whose names have this in them, such as "steps" or "ramp-live".
	Only string
}

// Measure runs all the topologies side by side, with room for each to reach its bounds.
func Measure(ctx context.Context, cfg Config) (runs []Run, err error) {
	jobs := cfg.jobs()
	err = withCluster(ctx, cfg.Dir, len(jobs)*mostSlots, func(client *nimbus.Client) error {
		runs = make([]Run, len(jobs))
		group, ctx := errgroup.WithContext(ctx)
		for i, j := range jobs {
			j.Start = time.Now().Add(5 * time.Second)
			group.Go(func() (err error) {
				runs[i], err = j.run(ctx, client, cfg.Binary)
				return err
			})
			connector.Sleep(ctx, 1100*time.Millisecond) // so that they do not all start workers at once
		}
		return group.Wait()
	})
	return runs, err
}

func (cfg *Config) jobs() (jobs []job) {
	for i := range shapes(cfg.Phase) {
		for k, source := range []source{live, lagged, silent} {
			if j := (job{Source: source, Shape: i, Phase: cfg.Phase, Seed: cfg.Seed<<8 + uint64(i<<4+k)}); strings.Contains(j.name(), cfg.Only) {
				jobs = append(jobs, j)
			}
		}
	}
	return jobs
}

// withCluster calls f with a client of one nimbus and two supervisors, which run in this process.
func withCluster(ctx context.Context, dir string, slots int, f func(*nimbus.Client) error) (err error) {
	node, err := nimbus.Start(ctx, nimbus.Config{Dir: filepath.Join(dir, "nimbus")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	client, err := nimbus.Dial(ctx, node.ClusterFile())
	if err != nil {
		return err
	}
	defer client.Close()

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var supervisors sync.WaitGroup
	defer supervisors.Wait()
	defer stop()
	for _, name := range []string{"a", "b"} {
		joined := make(chan error, 2)
		supervisors.Go(func() {
			joined <- supervisor.Run(running, supervisor.Config{
				Dir: filepath.Join(dir, name), ClusterFile: node.ClusterFile(), Name: name,
				Hardware: &supervisor.Hardware{Slots: slots / 2, Class: "any"}, Ready: func() { joined <- nil },
			})
		})
		if err := <-joined; err != nil {
			return err
		}
	}
	return f(client)
}

// run runs the topology to the end of its input.
func (j job) run(ctx context.Context, client *nimbus.Client, binary string) (Run, error) {
	h := history{job: j}
	t, err := j.build(func(results []result) { h.results = append(h.results, results...) })
	if err != nil {
		return Run{}, err
	}
	arg, err := json.Marshal(j)
	if err != nil {
		return Run{}, err
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { h.sizes = j.watch(watching, client) })
	h.last, err = client.Run(ctx, nimbus.Submission{Topology: t, Binary: binary, Args: []string{Name, string(arg)}})
	stop()
	watcher.Wait()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return Run{}, fmt.Errorf("%s: %w", j.name(), err)
	}
	return h.judge()
}

// watch returns each size at which the topology is seen to run, until ctx ends.
func (j job) watch(ctx context.Context, client *nimbus.Client) (sizes []size) {
	for connector.Sleep(ctx, 250*time.Millisecond) {
		s, err := client.Status(ctx, j.name())
		if err != nil || s.State != nimbus.Running { // it may not have been submitted yet
			continue
		}
		seen := size{since: time.Since(j.Start), slots: len(s.Workers) * s.Slots, tasks: s.Parallelism}
		if n := len(sizes); n == 0 || sizes[n-1].slots != seen.slots || !maps.Equal(sizes[n-1].tasks, seen.tasks) {
			sizes = append(sizes, seen)
		}
	}
	return sizes
}
