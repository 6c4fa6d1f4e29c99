package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/cmd/galebench/internal/autoscale"
)

// autoscaling sees how nimbus sizes topologies whose load changes.
type autoscaling struct{ autoscale.Config }

func (m *autoscaling) command() *cobra.Command {
	c := &cobra.Command{
		Use: autoscale.Name, Short: "How autoscaling follows steps of 4x, a ramp and a noisy plateau", Args: cobra.NoArgs,
		Long: `Runs five topologies side by side on a cluster of its own, on the real clock, with processes as workers.
Each takes 60 to 240 records a second, whose calls wait in their slots for 75 ms, with a deadline of 1 s.
The steps come from three sources: a live one, a waiting one that reports its lag (lagged), and a waiting
one that does not (silent). The ramp comes from a lagged one, and the plateau from a live one.
The first 30 s, in which a topology finds its size, do not count.

A step has settled once its last change has taken effect, and 95% of each second's records are on time.
The least slot-seconds are, second by second, the fewest whole slots that could make the calls if they
were never idle. A record is lost if it has no result, unless a live source has reported it as shed or expired.`,
	}
	c.Flags().DurationVar(&m.Phase, "phase", 90*time.Second, "stay on each side of a step, and of the ramp, for this `time`")
	c.Flags().Uint64Var(&m.Seed, "seed", 1, "the `number` that decides the arrivals")
	c.Flags().BoolVar(&m.All, "all", false, "run each load from each source, which needs more than two cores")
	c.Flags().StringVar(&m.Only, "only", "", "run only the topologies with this `text` in their names, such as steps or ramp-live")
	return c
}

func (m *autoscaling) check([]string) error {
	return within("phase", m.Phase, 20*time.Second, time.Hour)
}

func (m *autoscaling) measure(ctx context.Context, progress io.Writer) (_ result, err error) {
	if m.Dir, err = os.MkdirTemp("", "galebench-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(m.Dir)) }()
	fmt.Fprintf(progress, "running the loads, for about %v\n", 2*m.Phase+45*time.Second)
	runs, err := autoscale.Measure(ctx, m.Config)
	return autoscaleResult{autoscale.Summarise(runs)}, err
}

type autoscaleResult struct{ autoscale.Summary }

func (r autoscaleResult) text() string {
	rows := [][]string{{"Load and source", "Changes", "Slot-seconds", "Least", "On time", "Shed", "Lost"}}
	for _, run := range r.Runs {
		rows = append(rows, []string{
			run.Shape + ", " + run.Source, strconv.Itoa(run.Changes), whole(run.SlotSeconds), whole(run.LeastSlotSeconds),
			percent(run.OnTime), whole(run.Shed), whole(run.Lost),
		})
	}
	return table(rows...) + fmt.Sprintf("\nA step took at most %d changes and %.1f s. Slot-seconds were %s above the least.\n",
		r.WorstSteps, r.WorstSettle, percent(r.SlotSeconds/r.LeastSlotSeconds-1))
}

func (r autoscaleResult) wrong() error {
	if r.Lost > 0 {
		return fmt.Errorf("%d records were lost", r.Lost)
	}
	return nil
}
