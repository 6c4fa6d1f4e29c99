// Package recovery lets a topology outlive its workers. The [Saver] takes the tasks' snapshots and makes
// checkpoints of them, [Load] reads one back, and [Peers] brings a dead worker's replacement in while the
// others run on. What follows a death is one of two policies: see [Policy].
package recovery

import (
	"slices"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/spec"
)

// Policy says what follows a worker's death.
type Policy uint8

const (
	// Continue replaces only the dead worker, from the checkpoint. Whatever it held since is lost, and counted.
	Continue Policy = iota
	// Rewind starts all workers again from the checkpoint. Whatever can be read again is.
	Rewind
)

// PolicyOf returns a topology's policy.
func PolicyOf(s *spec.Spec) Policy {
	if s.Recovery == spec.Rewind {
		return Rewind
	}
	return Continue
}

// Rereads reports whether a spout reads again what has not committed, after a death.
func (p Policy) Rereads(spout *graph.Component) bool { return p == Rewind && spout.Source.Resumes }

// Origin says where a run of a worker starts from. It does not change once the worker has started.
type Origin struct {
	Policy Policy
	// Run names this run of the worker among all runs of any topology.
	Run string
	// Incarnation is 0 for a worker that starts with its topology. A replacement has a higher number
	// than any worker before it in its place.
	Incarnation uint64
	// Base is the epoch that the topology's workers started from, and Restored the epoch of the
	// checkpoint that this worker has loaded. They differ only in a replacement.
	Base, Restored uint64
	// Rewound is set if all workers start again after a death.
	Rewound bool
	// Fresh and Dropped say which state the user has chosen to start without: all, or that of some components.
	Fresh   bool
	Dropped []string
}

// Replacement reports whether the worker takes a dead one's place while the others run on.
func (o *Origin) Replacement() bool { return o.Incarnation > 0 }

// Drops reports whether the user has chosen to start without a component's state.
func (o *Origin) Drops(component string) bool {
	return o.Fresh || slices.Contains(o.Dropped, component)
}

// From records that the worker starts from the checkpoint of an epoch.
func (o *Origin) From(epoch uint64) {
	o.Restored = epoch
	if !o.Replacement() {
		o.Base = epoch
	}
}

// Start says where a worker's tasks begin.
type Start struct {
	Epoch uint64
	// Seq is the first number for roots or forks. No earlier worker in this place has used it.
	Seq uint64
	// FirstLost is set if the dead worker that this one replaces may have held work of Epoch.
	FirstLost bool
}
