package engine

import (
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
)

// provenance is what a pair knows of the epochs that its results rest on, beyond those that they declare.
type provenance struct {
	// uses says which spouts' roots have read or changed the pair's keyed state.
	uses wire.Uses
	// recalled is set once the pair has been given a tuple that was computed from keyed state.
	recalled bool
	// forgotten is the last epoch before the task's start, once the bolt has shown that it keeps work
	// from epoch to epoch outside keyed state.
	forgotten uint64
}

// noteReach records that calls of Execute have been confirmed. A call that fails may not have come as far as
// its write, so it is no sign that its spout only reads.
func (p *pair[In, Out]) noteReach(inv *invocation[Out]) {
	if p.c.recalls() && !inv.call.Scope().Gathered {
		p.provenance.uses.Reaches |= p.w.components[inv.header.Source].origins
	}
}

// noteWrites records the writes to keyed state that are about to be confirmed or undone.
func (p *pair[In, Out]) noteWrites(inv *invocation[Out]) {
	if !p.memory.written() {
		return
	}
	uses, spouts := &p.provenance.uses, p.w.components[inv.header.Source].origins
	uses.Changes |= spouts
	if p.c.recalls() {
		uses.Feeds |= spouts
	}
}

// noteSpans records what a call of Tick or EndEpoch, by a bolt without keyed state, has said it speaks for.
func (v *provenance) noteSpans(scope *call.Scope, restored uint64) {
	keeps := scope.Cumulative
	for _, first := range scope.Spans {
		keeps = keeps || first < scope.Epoch
	}
	if keeps {
		v.forgotten = restored
	}
}

// stamp adds what the pair knows to the passage of an epoch.
func (v *provenance) stamp(p *wire.Summary) {
	p.Uses, p.Forgotten = p.Uses.Beside(v.uses), max(p.Forgotten, v.forgotten)
}
