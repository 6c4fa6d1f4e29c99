package topology

import (
	"slices"

	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/spec"
)

// RecoveryMode says how a topology recovers from the death of a worker.
type RecoveryMode string

const (
	// Continue puts deadlines first. The other workers run on, and what the dead worker held is lost.
	Continue RecoveryMode = "continue"
	// Rewind puts data first. State, spouts and the ledger return to the last checkpoint.
	Rewind RecoveryMode = "rewind"
)

// Recovery sets how the topology recovers from the death of a worker. By default it rewinds if it has a waiting
// spout that can resume, and continues otherwise. If you choose [Rewind], every spout must be able to resume.
// Where [Continue] would count something twice, the topology rewinds all the same: see [AtLeastOnce] and [Retracts].
func Recovery(mode RecoveryMode) Setting {
	return Setting{func(s *spec.Spec) { s.Recovery = spec.Recovery(mode) }}
}

// checkRecovery records a fault for each component that would lose data under the chosen recovery.
func (b *Builder) checkRecovery() {
	rewinds := b.spec.Recovery == spec.Rewind
	for _, n := range b.nodes {
		if rewinds && n.onlyTicks && !n.Calls.Stateful {
			b.fault(Unrecoverable, n.Name, operator.TickProblem, operator.TickRemedy)
		}
		if rewinds && n.Kind == spec.Spout && !n.Source.Resumes {
			b.fault(Unrecoverable, n.Name, "it cannot rewind", spec.ResumeRemedy+", or leave the recovery to its default")
		}
	}
}

// recovery returns the recovery of a valid topology.
func (b *Builder) recovery() spec.Recovery {
	s := &b.spec
	mayRewind := !slices.ContainsFunc(b.nodes, func(n *node) bool { return n.onlyTicks && !n.Calls.Stateful })
	if mayRewind && b.accumulatesRetractions() {
		return spec.Rewind
	}
	// Repeating only the roots in flight would count some twice in keyed state, and leave out those
	// that a dead task had finished.
	for i, spouts := range s.Spouts() {
		keeps := s.Components[i].Calls.Stateful || s.Components[i].Calls.Shadow > 0
		if keeps && slices.ContainsFunc(spouts, func(spout int) bool { return s.Components[spout].Source.AtLeastOnce }) {
			return spec.Rewind
		}
	}
	if s.Recovery == "" && slices.ContainsFunc(s.Components, func(c spec.Component) bool { return c.Source.Rereadable() }) {
		return spec.Rewind
	}
	return s.Recovery
}
