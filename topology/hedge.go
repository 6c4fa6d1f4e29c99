package topology

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/internal/spec"
)

const defaultHedgeShare = 0.05

// Hedge calls a [WaitsOnIO] bolt again for a tuple whose call is slow, and once more if that hedge is slow too. The
// first call to be confirmed gives the result, and the others' contexts end. All may take effect, so the bolt's I/O must
// be safe to repeat. [bolt.Call.IsHedge] tells them apart.
//
// A call is slow once it has run for the 95th percentile of the task's recent calls. Hedges add at most 5% to the
// calls, and the delay grows as that allowance runs low. There are none under overload, and none that could not
// finish before a live root's deadline.
func Hedge() BoltOption { return option(hedge) }

func hedge(c *spec.Component) { c.Calls.Hedge = cmp.Or(c.Calls.Hedge, defaultHedgeShare) }

// HedgeAfter is [Hedge] with a fixed delay, and at most one hedge for a call.
func HedgeAfter(delay time.Duration) BoltOption {
	return option(func(c *spec.Component) {
		hedge(c)
		c.Calls.HedgeAfter = nonZero(delay)
	})
}

// HedgeAtMost is [Hedge] with another cap: hedges add at most this share to the calls, above 0 and up to 1. It can
// be given together with [HedgeAfter].
func HedgeAtMost(share float64) BoltOption {
	return option(func(c *spec.Component) { c.Calls.Hedge = cmp.Or(share, -1) })
}
