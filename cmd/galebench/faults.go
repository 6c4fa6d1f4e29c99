package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
)

const simulationPackage = "github.com/gale-stream/gale/internal/testing/faults"

// faults runs the cluster's simulation for many seeds.
type faults struct {
	seeds, first int64
}

func (m *faults) command() *cobra.Command {
	c := &cobra.Command{
		Use: "faults", Short: "A whole cluster on a fake clock, under faults that seeds draw", Args: cobra.NoArgs,
		Long: `Each seed draws a topology and a schedule of faults, and runs them on the real daemons and workers over
a simulated network. An oracle then checks the rows, the levels, the ledger and that results came again.
A seed that fails is printed with its topology, its schedule and the command that runs it again.

The simulation is a Go test, so this needs Go and a checkout of Gale as the current folder.`,
	}
	c.Flags().Int64Var(&m.seeds, "seeds", 100, "run `N` seeds")
	c.Flags().Int64Var(&m.first, "first", 1, "start at this `seed`")
	return c
}

func (m *faults) check([]string) error {
	return cmp.Or(within("seeds", m.seeds, 1, 1<<24), within("first", m.first, 1, 1<<60))
}

type faultsResult struct {
	Seeds  int `json:"seeds"`
	Faults int `json:"faults"`
	// Violations counts breaches of a rule. A seed that crashes counts as one.
	Violations int     `json:"violations"`
	Failed     []int64 `json:"failed_seeds"`
	Seconds    float64 `json:"seconds"`
}

func (m *faults) measure(ctx context.Context, progress io.Writer) (_ result, err error) {
	began := time.Now()
	dir, err := os.MkdirTemp("", "galebench-faults-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	test := filepath.Join(dir, "faults.test.exe")
	fmt.Fprintln(progress, "building the simulation")
	if out, err := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-o", test, simulationPackage).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the simulation, which needs Go and a checkout of Gale as the current folder: %w\n%s", err, out)
	}

	r := &faultsResult{Failed: []int64{}}
	var mu sync.Mutex
	var taken atomic.Int64
	var cores sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		cores.Go(func() {
			for n := taken.Add(1); n <= m.seeds && ctx.Err() == nil; n = taken.Add(1) {
				played := playSeed(ctx, test, m.first+n-1)
				mu.Lock()
				if ctx.Err() == nil {
					r.add(played, progress)
				}
				mu.Unlock()
			}
		})
	}
	cores.Wait()
	slices.Sort(r.Failed)
	r.Seconds = time.Since(began).Seconds()
	return r, nil
}

// playedSeed is the output and the exit of one seed's test.
type playedSeed struct {
	seed   int64
	output []byte
	failed bool
}

// playSeed gives a seed a process of its own, so that a crash costs no other. On one thread it takes
// the least CPU.
func playSeed(ctx context.Context, test string, seed int64) playedSeed {
	run := exec.CommandContext(ctx, test, "-test.run=^TestSeeds$", "-test.v", fmt.Sprint("-seed=", seed))
	run.Env = append(os.Environ(), "GOMAXPROCS=1")
	output, err := run.CombinedOutput()
	return playedSeed{seed, output, err != nil}
}

// attribute returns a count that the test has given to [testing.T.Attr], or 0.
func (p playedSeed) attribute(key string) (n int) {
	if match := regexp.MustCompile(`(?m)^=== ATTR +\S+ ` + key + ` (\d+)$`).FindSubmatch(p.output); match != nil {
		n, _ = strconv.Atoi(string(match[1])) // which is digits
	}
	return n
}

func (r *faultsResult) add(p playedSeed, progress io.Writer) {
	r.Seeds++
	r.Faults += p.attribute("faults")
	if p.failed {
		r.Violations += max(1, p.attribute("violations"))
		r.Failed = append(r.Failed, p.seed)
		fmt.Fprintf(progress, "seed %d failed:\n%s\n", p.seed, p.output)
	}
	if r.Seeds%50 == 0 {
		fmt.Fprintf(progress, "%d seeds, %d faults, %d violations\n", r.Seeds, r.Faults, r.Violations)
	}
}

func (r *faultsResult) wrong() error {
	if r.Violations == 0 {
		return nil
	}
	return fmt.Errorf("these seeds failed: %v", r.Failed)
}

func (r *faultsResult) text() string {
	return fmt.Sprintf("%d seeds, %d faults, %d violations, in %.0f s.\n", r.Seeds, r.Faults, r.Violations, r.Seconds)
}
