// Package autoscale is the body of galebench autoscale. It runs one topology, from several kinds of source and
// under several shapes of load, on a cluster of its own. It checks each result, and sees how nimbus has sized the topology.
package autoscale

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/cmd/galebench/internal/devcluster"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/nimbus"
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
	// All runs each shape from each source. Only runs just those of them that have it in their names, such as
	// "steps" or "ramp-live". Without either, the usual ones are run.
	All  bool
	Only string
}

// Measure runs all the topologies side by side, with room for each to reach its bounds.
func Measure(ctx context.Context, cfg Config) (runs []Run, err error) {
	jobs := cfg.jobs()
	if len(jobs) == 0 {
		return nil, fmt.Errorf("no topology has %.40q in its name; the names are like steps-live, ramp-lagged and plateau-silent", cfg.Only)
	}
	err = devcluster.With(ctx, cfg.Dir, len(jobs)*mostSlots, func(client *nimbus.Client) error {
		histories := map[string]*history{}
		for _, j := range jobs {
			if err := j.submit(ctx, client, cfg.Binary); err != nil {
				return fmt.Errorf("%s: %w", j.name(), err)
			}
		}
		for i, j := range jobs { // apart, so that they do not all start workers at once
			h := &history{job: j, started: time.Now().Add(time.Second + time.Duration(i)*1100*time.Millisecond)}
			if err := j.begin(h.started); err != nil {
				return err
			}
			histories[j.name()] = h
		}
		if err := watch(ctx, client, histories); err != nil {
			return err
		}
		for _, j := range jobs {
			run, err := histories[j.name()].conclude(ctx, client)
			if err != nil {
				return fmt.Errorf("%s: %w", j.name(), err)
			}
			runs = append(runs, run)
		}
		return nil
	})
	return runs, err
}

func (cfg *Config) jobs() (jobs []job) {
	for i := range shapes(cfg.Phase) {
		for k, source := range []source{live, lagged, silent} {
			j := job{Source: source, Shape: i, Phase: cfg.Phase, Seed: cfg.Seed<<8 + uint64(i<<4+k)}
			if j.Signal = filepath.Join(cfg.Dir, j.name()); cfg.runs(j.name()) {
				jobs = append(jobs, j)
			}
		}
	}
	return jobs
}

// usual names as many topologies as leave two cores some time to spare.
var usual = []string{"steps-live", "steps-lagged", "steps-silent", "ramp-lagged", "plateau-live"}

func (cfg *Config) runs(name string) bool {
	if cfg.Only != "" {
		return strings.Contains(name, cfg.Only)
	}
	return cfg.All || slices.Contains(usual, name)
}

// submit returns once the topology runs. Its load has yet to begin.
func (j job) submit(ctx context.Context, client *nimbus.Client, binary string) error {
	t, err := j.build()
	if err != nil {
		return err
	}
	arg, err := json.Marshal(j)
	if err != nil {
		return err
	}
	_, err = client.Submit(ctx, nimbus.Submission{Topology: t, Binary: binary, Args: []string{Name, string(arg)}})
	return err
}

// watch notes each size at which a topology is seen to run, until all have ended.
func watch(ctx context.Context, client *nimbus.Client, histories map[string]*history) error {
	for connector.Sleep(ctx, 250*time.Millisecond) {
		cluster, err := client.List(ctx)
		if err != nil {
			return err
		}
		for _, s := range cluster.Topologies {
			if s.State == nimbus.Running {
				h := histories[s.Name]
				h.note(size{since: time.Since(h.started), slots: len(s.Workers) * s.Slots, tasks: s.Parallelism})
			}
		}
		if !slices.ContainsFunc(cluster.Topologies, func(s *nimbus.Status) bool { return !s.State.Ended() }) {
			return nil
		}
	}
	return ctx.Err()
}

func (h *history) note(seen size) {
	if n := len(h.sizes); n == 0 || h.sizes[n-1].slots != seen.slots || !maps.Equal(h.sizes[n-1].tasks, seen.tasks) {
		h.sizes = append(h.sizes, seen)
	}
}

// conclude completes the history of a topology that has ended, and judges it.
func (h *history) conclude(ctx context.Context, client *nimbus.Client) (_ Run, err error) {
	if h.last, err = client.Status(ctx, h.name()); err != nil {
		return Run{}, err
	}
	if h.last.Failure != nil {
		return Run{}, h.last.Failure
	}
	if h.results, err = h.job.results(); err != nil {
		return Run{}, err
	}
	return h.judge()
}
