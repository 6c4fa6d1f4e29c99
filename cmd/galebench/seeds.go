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
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"
)

const simulations = "github.com/gale-stream/gale/internal/testing/"

// seedRange is the seeds for which a benchmark runs one of the cluster's simulations.
type seedRange struct {
	seeds, first int64
}

func (m *seedRange) bind(c *cobra.Command, seeds int64) {
	c.Flags().Int64Var(&m.seeds, "seeds", seeds, "run `N` seeds")
	c.Flags().Int64Var(&m.first, "first", 1, "start at this `seed`")
}

func (m *seedRange) check([]string) error {
	return cmp.Or(within("seeds", m.seeds, 1, 1<<24), within("first", m.first, 1, 1<<60))
}

// play builds a simulation, and plays the seeds on all cores. It calls add for one seed at a time.
func (m *seedRange) play(ctx context.Context, simulation string, progress io.Writer, add func(playedSeed, io.Writer)) (err error) {
	dir, err := os.MkdirTemp("", "galebench-"+simulation+"-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	test := filepath.Join(dir, simulation+".test.exe")
	fmt.Fprintln(progress, "building the simulation")
	if out, err := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-o", test, simulations+simulation).CombinedOutput(); err != nil {
		return fmt.Errorf("building the simulation, which needs Go and a checkout of Gale as the current folder: %w\n%s", err, out)
	}

	var mu sync.Mutex
	var taken atomic.Int64
	var cores sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		cores.Go(func() {
			for n := taken.Add(1); n <= m.seeds && ctx.Err() == nil; n = taken.Add(1) {
				played := playSeed(ctx, test, m.first+n-1)
				mu.Lock()
				if ctx.Err() == nil {
					add(played, progress)
				}
				mu.Unlock()
			}
		})
	}
	cores.Wait()
	return nil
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

// word returns a value that the test has given to [testing.T.Attr], or "".
func (p playedSeed) word(key string) string {
	if match := regexp.MustCompile(`(?m)^=== ATTR +\S+ ` + key + ` (\w+)$`).FindSubmatch(p.output); match != nil {
		return string(match[1])
	}
	return ""
}

// attribute returns such a value that is a count, or 0.
func (p playedSeed) attribute(key string) int {
	n, _ := strconv.Atoi(p.word(key)) // which is 0 after an error
	return n
}
