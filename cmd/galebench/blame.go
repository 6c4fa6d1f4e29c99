package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// blame scores the headline of gale explain in the cluster's simulation.
type blame struct{ seedRange }

func (m *blame) command() *cobra.Command {
	c := &cobra.Command{
		Use: "blame", Short: "How often 'gale explain' names a cause that was put in", Args: cobra.NoArgs,
		Long: `Each seed draws a topology and a load, runs them on the real daemons and workers on a fake clock, and puts in
one cause of misses. The seed counts as right if the headline names that kind of cause and its component
or worker, and frames no other component. A seed that is wrong is printed with what it was told.

The simulation is a Go test, so this needs Go and a checkout of Gale as the current folder.`,
	}
	m.bind(c, 500)
	return c
}

type blameScore struct {
	Seeds int `json:"seeds"`
	// Right counts the seeds whose cause was named, and Steady those whose headline held still for three readings.
	// A seed that crashes is neither.
	Right  int `json:"right"`
	Steady int `json:"steady"`
}

func (s blameScore) with(p playedSeed) blameScore {
	s.Seeds, s.Steady = s.Seeds+1, s.Steady+p.attribute("steady")
	if !p.failed {
		s.Right++
	}
	return s
}

type blameResult struct {
	blameScore
	// Share is the fraction of the seeds that were right.
	Share   float64               `json:"share"`
	ByCause map[string]blameScore `json:"by_cause"`
	Wrong   []int64               `json:"wrong_seeds"`
	Seconds float64               `json:"seconds"`
}

func newBlameResult() *blameResult {
	return &blameResult{ByCause: map[string]blameScore{}, Wrong: []int64{}}
}

func (m *blame) measure(ctx context.Context, progress io.Writer) (result, error) {
	began, r := time.Now(), newBlameResult()
	if err := m.play(ctx, "blame", progress, r.add); err != nil {
		return nil, err
	}
	slices.Sort(r.Wrong)
	r.Seconds = time.Since(began).Seconds()
	return r, nil
}

func (r *blameResult) add(p playedSeed, progress io.Writer) {
	cause := cmp.Or(p.word("cause"), "unknown")
	r.blameScore, r.ByCause[cause] = r.with(p), r.ByCause[cause].with(p)
	r.Share = float64(r.Right) / float64(r.Seeds)
	if p.failed {
		r.Wrong = append(r.Wrong, p.seed)
		fmt.Fprintf(progress, "seed %d is wrong:\n%s\n", p.seed, p.output)
	}
	if r.Seeds%50 == 0 {
		fmt.Fprintf(progress, "%d seeds, %d right\n", r.Seeds, r.Right)
	}
}

func (r *blameResult) text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "The headline named the cause in %d of %d seeds (%.1f%%), in %.0f s.\n\n", r.Right, r.Seeds, 100*r.Share, r.Seconds)
	fmt.Fprintf(&b, "%-10s  %5s  %5s  %6s\n", "cause", "seeds", "right", "steady")
	for _, cause := range slices.Sorted(maps.Keys(r.ByCause)) {
		s := r.ByCause[cause]
		fmt.Fprintf(&b, "%-10s  %5d  %5d  %6d\n", cause, s.Seeds, s.Right, s.Steady)
	}
	return b.String()
}
