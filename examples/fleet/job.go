package main

import (
	"flag"
	"slices"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

const maxRate = 1_000_000

// job is one run of the program.
type job struct {
	policy topology.PoolPolicy
	rate   int
	length time.Duration
	seed   uint64
}

func (j *job) declare(flags *flag.FlagSet) {
	flags.StringVar((*string)(&j.policy), "policy", string(topology.EDF), "serve the applications by this `policy`: fifo, edf, weighted or estimated")
	flags.IntVar(&j.rate, "rate", 2000, "send each application `N` readings a second, and five times that in a burst")
	flags.DurationVar(&j.length, "for", 10*time.Second, "send readings for this `time`")
	flags.Uint64Var(&j.seed, "seed", 1, "draw the readings and the bursts from this `number`")
}

func (j *job) build(b *topology.Builder, _ []string) error {
	switch {
	case !slices.Contains([]topology.PoolPolicy{topology.FIFO, topology.EDF, topology.Weighted, topology.Estimated}, j.policy):
		return gale.Usagef("--policy is %q; choose fifo, edf, weighted or estimated", j.policy)
	case j.rate < 1 || j.rate > maxRate:
		return gale.Usagef("--rate must be from 1 to %d, not %d", maxRate, j.rate)
	case j.length <= 0:
		return gale.Usagef("--for must be positive, not %v", j.length)
	}
	j.wire(b)
	return nil
}
