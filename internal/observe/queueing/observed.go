package queueing

import (
	"time"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
)

// Observed is a topology, with what it has counted since it started.
type Observed struct {
	Spec *spec.Spec
	// Slots is the number of slots of each worker.
	Slots   int
	Stats   *stats.Snapshot
	Elapsed time.Duration
}

// Informative reports whether it has run for long enough to say anything.
func (o *Observed) Informative() bool {
	return o.Elapsed > 0 && o.Slots > 0 && o.served() > 0 && len(o.Stats.Components) == len(o.Spec.Components)
}

// served counts the roots that were admitted, and have ended.
func (o *Observed) served() float64 { return float64(o.Stats.Ledger.Settled() - o.Stats.Ledger.Shed) }

// Flows returns how many tuples each component has taken (for a spout, its roots), and how many tuples went down
// each edge per tuple that the edge's sender took. A tuple that is copied to all tasks counts once.
func (o *Observed) Flows() (handled, fanOut []float64) {
	edges := o.Spec.Edges()
	handled, fanOut = make([]float64, len(o.Spec.Components)), make([]float64, len(edges))
	for i := range handled {
		c := &o.Stats.Components[i]
		handled[i] = float64(c.Calls) - float64(c.Retries)
	}
	for i, e := range edges[:min(len(edges), len(o.Stats.Edges))] {
		if fanOut[i] = float64(o.Stats.Edges[i]); e.Grouping == spec.All {
			fanOut[i] /= float64(o.Spec.Components[e.To].Parallelism)
		}
		if o.Spec.Components[e.From].Kind == spec.Spout && e.Output == spec.MainOutput {
			handled[e.From] = max(handled[e.From], fanOut[i])
		}
	}
	for i, e := range edges {
		from := &o.Stats.Components[e.From]
		confirmed := handled[e.From] - float64(from.Misses.Failed+from.Misses.Rejected)
		if fanOut[i] < confirmed { // some of what is missing may have lost a race
			confirmed = max(confirmed-float64(from.Cancelled), fanOut[i])
		}
		switch sender := &o.Spec.Components[e.From]; {
		case !sender.Kind.IsGate() || e.Output == spec.MainOutput:
			fanOut[i] /= max(confirmed, 1)
		case sender.Each:
			fanOut[i] /= max(handled[e.From], 1)
		default:
			fanOut[i] = 1
		}
	}
	return handled, fanOut
}
