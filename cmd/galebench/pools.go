package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

var policies = []topology.PoolPolicy{topology.FIFO, topology.EDF, topology.Weighted, topology.Estimated}

type pools struct {
	cycles, width int
	call          time.Duration
	seed          uint64
}

func (p *pools) command() *cobra.Command {
	c := &cobra.Command{
		Use: "pools", Short: "Slots that nine bursty applications need, apart and in a pool", Args: cobra.NoArgs,
		Long: `Finds the fewest slots with which nine applications each finish 99% of their roots within their
targets: 100 ms, 500 ms and 2 s, three of each. It does so for each alone, and for all in one pool
under each policy, always on one worker.

Each offers 0.8 slots of work, evenly spaced, and 4 in a burst of 2 s. That comes once in every
10 s, at a time that is drawn for each application by itself. Work is emulated by waits that hold
their slot, so the slots need no cores, and several trials run side by side.

A root counts from its scheduled arrival, and one that is shed or expires has missed. The search
takes it that more slots never do worse.`,
	}
	c.Flags().IntVar(&p.cycles, "cycles", 1, "run each trial for `N` times 10 s")
	c.Flags().IntVar(&p.width, "width", 2, "try `N` numbers of slots at once in each search")
	c.Flags().DurationVar(&p.call, "call", 20*time.Millisecond, "have each root hold a slot for this `time`")
	c.Flags().Uint64Var(&p.seed, "seed", 1, "draw the bursts from this `number`")
	return c
}

func (p *pools) check([]string) error {
	return cmp.Or(within("cycles", p.cycles, 1, 360), within("width", p.width, 1, 32), within("call", p.call, time.Millisecond, 50*time.Millisecond))
}

type poolsResult struct {
	Separate  int `json:"separate_slots"`
	FIFO      int `json:"fifo_slots"`
	EDF       int `json:"edf_slots"`
	Weighted  int `json:"weighted_slots"`
	Estimated int `json:"estimated_slots"`
	// Apart holds the slots of each application alone.
	Apart []int `json:"slots_apart"`
}

func (p *pools) measure(ctx context.Context, progress io.Writer) (result, error) {
	tenants := newTenants(p.seed, p.cycles, p.call)
	r := &poolsResult{Apart: make([]int, len(tenants))}
	var saying sync.Mutex
	var group errgroup.Group
	search := func(name string, into *int, from, to int, policy topology.PoolPolicy, tenants ...tenant) {
		group.Go(func() (err error) {
			*into, err = fewest(from, to, p.width, func(slots int) (bool, error) { return meetTargets(ctx, slots, policy, tenants) })
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			saying.Lock()
			defer saying.Unlock()
			fmt.Fprintf(progress, "%s needs %d slots\n", name, *into)
			return nil
		})
	}
	fmt.Fprintf(progress, "searching, in trials of %v\n", time.Duration(p.cycles)*burstCycle)
	for i, t := range tenants {
		search(t.name+" alone", &r.Apart[i], 1, 8, "", t)
	}
	if err := group.Wait(); err != nil { // all at once would take more than a small machine has
		return nil, err
	}
	for i, into := range []*int{&r.FIFO, &r.EDF, &r.Weighted, &r.Estimated} {
		// The mean load is 13 slots, and the highest 36. Only a backlog at the end lets fewer do.
		search("a pool under "+string(policies[i]), into, 12, 35, policies[i], tenants...)
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, slots := range r.Apart {
		r.Separate += slots
	}
	return r, nil
}

// fewest returns the least number from one to another that is enough. It tries width of them at once.
func fewest(from, to, width int, enough func(int) (bool, error)) (int, error) {
	short, ample := from-1, to+1
	for ample-short > 1 {
		n := min(width, ample-short-1)
		tried, passed := make([]int, n), make([]bool, n)
		var group errgroup.Group
		for i := range n {
			tried[i] = short + (i+1)*(ample-short)/(n+1)
			group.Go(func() (err error) {
				passed[i], err = enough(tried[i])
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return 0, err
		}
		if first := slices.Index(passed, true); first >= 0 {
			ample, tried = tried[first], tried[:first]
		}
		if len(tried) > 0 {
			short = tried[len(tried)-1]
		}
	}
	if ample > to {
		return 0, fmt.Errorf("%d slots were not enough; the machine may be too busy", to)
	}
	return ample, nil
}

// meetTargets runs a trial, and reports whether the tenants meet their targets. With no policy there is one, and no pool.
func meetTargets(ctx context.Context, slots int, policy topology.PoolPolicy, tenants []tenant) (bool, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	t, err := topology.Build("bench", func(b *topology.Builder) {
		if policy == "" {
			tenants[0].add(b, stop)
			return
		}
		b.Set(topology.Policy(policy))
		for _, t := range tenants {
			topology.AddApplication(b, t.name, func(b *topology.Builder) { t.add(b, stop) })
		}
	}, topology.Workers(1))
	if err != nil {
		return false, err
	}
	r, err := gale.Run(ctx, t, gale.Slots(slots))
	switch cause := context.Cause(ctx); {
	case err != nil:
		return false, err
	case errors.Is(cause, errOffTarget):
		return false, nil
	case cause != nil:
		return false, cause
	case r.Outcomes.InFlight()+r.Outcomes.Lost+r.Outcomes.Failed != 0:
		return false, fmt.Errorf("roots have failed or are unaccounted for: %+v", r.Outcomes)
	}
	return true, nil
}

func (r *poolsResult) text() string {
	rows := [][]string{{"", "Slots", "Of those apart"}, {fmt.Sprint("apart ", r.Apart), whole(r.Separate), ""}}
	for i, slots := range []int{r.FIFO, r.EDF, r.Weighted, r.Estimated} {
		rows = append(rows, []string{string(policies[i]), whole(slots), percent(float64(slots) / float64(r.Separate))})
	}
	return table(rows...) + "\nWork was emulated by waits that hold their slot.\n"
}
