package operator

import (
	"slices"

	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
)

// provenance is what a pair knows of the epochs that its results rest on, beyond those that they declare.
type provenance struct {
	// uses says which spouts' roots have read or changed the pair's keyed state.
	uses wire.Uses
	// recalled is set once the pair has been given a tuple that was computed from keyed state, and from the
	// start if it reads a table.
	recalled bool
	// forgotten is the last epoch before the task's start, once the bolt has shown that it keeps work
	// from epoch to epoch outside keyed state.
	forgotten uint64
}

// noteReach records that calls of Execute have been confirmed. A call that fails may not have come as far as
// its write, so it is no sign that its spout only reads.
func (p *pair) noteReach(inv *invocation) {
	if p.Component.Recalls() && !inv.scope.Gathered {
		p.provenance.uses.Reaches |= p.Env.Graph.Components[inv.header.Source].Origins
	}
}

// noteWrites records the writes to keyed state that are about to be confirmed or undone.
func (p *pair) noteWrites(inv *invocation) {
	if !p.state.Written() {
		return
	}
	uses, spouts := &p.provenance.uses, p.Env.Graph.Components[inv.header.Source].Origins
	uses.Changes |= spouts
	if p.Component.Recalls() {
		uses.Feeds |= spouts
	}
}

// noteSpans records what a call of Tick or EndEpoch, by a bolt without keyed state, has said that it covers.
func (v *provenance) noteSpans(scope *call.Scope, restored uint64) {
	if scope.Cumulative || slices.ContainsFunc(scope.Spans, func(first uint64) bool { return first < scope.Epoch }) {
		v.forgotten = restored
	}
}

// addTo adds what the pair knows to the summary of an epoch.
func (v *provenance) addTo(s *wire.Summary) {
	s.Uses, s.Forgotten = s.Uses.Beside(v.uses), max(s.Forgotten, v.forgotten)
}
