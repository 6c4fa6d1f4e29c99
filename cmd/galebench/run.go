package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

// defaultExecutors is how many executors two workers have between them by default, at most.
var defaultExecutors = max(2, min(runtime.NumCPU(), runtime.GOMAXPROCS(0)))

// run runs a topology to the end of its input, and checks that its ledger balances and that no
// call failed. The Go runtime is tuned as by [gale.Main].
func run(ctx context.Context, build func(*topology.Builder), opts ...gale.Option) (*gale.Report, error) {
	t, err := topology.Build("bench", build)
	if err != nil {
		return nil, err
	}
	r, err := gale.Run(ctx, t, append(opts, gale.TuneRuntime())...)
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
