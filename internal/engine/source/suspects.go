package source

import (
	"cmp"
	"slices"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// suspects tells which component to charge for a root that nobody has reported on. The tasks in the spout's own worker
// have been asked by then, so the root is in another.
type suspects struct {
	// remote holds the components that can hold a root of the spout, and have a task in another worker.
	remote []uint16
	// latest is the one of them at which a tuple was last reported to have expired, be it too late for its root.
	latest uint16
	heard  bool
}

func newSuspects(g *graph.Graph, spout *graph.Component) (s suspects) {
	reached := map[uint16]bool{spout.ID: true}
	for _, c := range spout.Downstream { // each comes after its inputs
		if !reached[c.ID] {
			continue
		}
		for _, e := range c.Outputs {
			reached[e.Receiver.ID] = reached[e.Receiver.ID] || e.Output != spec.MissedOutput && !e.Receiver.Calls.Detached
		}
		if c != spout && slices.ContainsFunc(g.Placement[c.First:][:c.Parallelism], func(worker int) bool { return worker != g.Self }) {
			s.remote = append(s.remote, c.ID)
		}
	}
	return s
}

// hear takes note of a miss that a task has reported.
func (s *suspects) hear(cause *wire.Cause) {
	if cause.Outcome == outcome.Expired && slices.Contains(s.remote, cause.Component) {
		s.latest, s.heard = cause.Component, true
	}
}

// likeliest returns the suspect that was last heard of, or else the one whose calls take longest. If there is no
// suspect, it returns otherwise.
func (s *suspects) likeliest(leases []deadline.Lease, otherwise uint16) uint16 {
	switch {
	case s.heard:
		return s.latest
	case len(s.remote) == 0:
		return otherwise
	}
	return slices.MaxFunc(s.remote, func(a, b uint16) int { return cmp.Compare(leases[a].Length, leases[b].Length) })
}
