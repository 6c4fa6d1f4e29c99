package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

// faults runs the cluster's simulation for many seeds.
type faults struct{ seedRange }

func (m *faults) command() *cobra.Command {
	c := &cobra.Command{
		Use: "faults", Short: "A whole cluster on a fake clock, under faults that seeds draw", Args: cobra.NoArgs,
		Long: `Each seed draws a topology and a schedule of faults, and runs them on the real daemons and workers over
a simulated network. An oracle then checks the rows, the levels, the ledger and that results came again.
A seed that fails is printed with its topology, its schedule and the command that runs it again.

The simulation is a Go test, so this needs Go and a checkout of Gale as the current folder.`,
	}
	m.bind(c, 100)
	return c
}

type faultsResult struct {
	Seeds  int `json:"seeds"`
	Faults int `json:"faults"`
	// Violations counts breaches of a rule. A seed that crashes counts as one.
	Violations int     `json:"violations"`
	Failed     []int64 `json:"failed_seeds"`
	Seconds    float64 `json:"seconds"`
}

func (m *faults) measure(ctx context.Context, progress io.Writer) (result, error) {
	began, r := time.Now(), &faultsResult{Failed: []int64{}}
	if err := m.play(ctx, "faults", progress, r.add); err != nil {
		return nil, err
	}
	slices.Sort(r.Failed)
	r.Seconds = time.Since(began).Seconds()
	return r, nil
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
