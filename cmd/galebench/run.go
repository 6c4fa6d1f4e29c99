package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

// defaultExecutors is how many executors two workers have between them by default, at most.
var defaultExecutors = max(2, runtime.NumCPU())

// run runs a topology to the end of its input, and checks that its ledger balances and that no
// call failed. Like [gale.Main], it leaves two threads for NATS and timers beside the executors'. It
// keeps them under saturation too, which Main would not.
func run(ctx context.Context, build func(*topology.Builder), executors int, opts ...gale.Option) (*gale.Report, error) {
	t, err := topology.Build("bench", build)
	if err != nil {
		return nil, err
	}
	before := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(max(before, executors+2))
	defer runtime.GOMAXPROCS(before)

	r, err := gale.Run(ctx, t, opts...)
	switch {
	case err != nil:
		return nil, err
	case r.Drained:
		return nil, context.Cause(ctx)
	case r.Outcomes.InFlight() != 0 || r.Outcomes.Lost != 0:
		return nil, fmt.Errorf("roots are unaccounted for: %+v", r.Outcomes)
	}
	for _, c := range r.Components {
		if c.Misses.Failed > 0 {
			return nil, fmt.Errorf("%d roots failed in %s: %q", c.Misses.Failed, c.Name, c.Errors)
		}
	}
	return r, nil
}
