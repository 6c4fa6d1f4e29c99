package stream

import (
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// fork is a tuple that a race or join has sent down its branches.
type fork struct {
	tuple    tuple
	branches []scope
	running  int
	decided  bool
}

func (r *run) fork(gate *task, in *tuple) {
	f := &fork{tuple: *in, branches: make([]scope, len(gate.Returns)), running: len(gate.Returns)}
	for i := range f.branches {
		f.branches[i] = scope{root: in.scope.root, fork: f, owner: gate, pending: 1, level: in.level, trail: in.trail}
		inner := r.newTuple(*in)
		inner.scope = &f.branches[i]
		r.emit(gate, inner, i)
	}
	r.free(in)
}

// returned takes back a tuple of a branch, and decides its fork if that was all it waited for.
func (r *run) returned(gate *task, ack *tuple) {
	branch, f := ack.scope, ack.scope.fork
	missed := ack.outcome != outcome.Complete
	if !missed {
		ack.trail.Wait(gate.id, r.now.Sub(ack.Since))
	}
	if branch.cancelled() || (!missed && !branch.absorb(ack)) {
		return
	}
	branch.over = true
	f.running--
	if !missed {
		f.tuple.level = min(f.tuple.level, branch.level)
		f.tuple.trail.Merge(branch.trail)
	}
	// A join waits while its branches succeed, and a race while they miss.
	if f.running > 0 && missed == (gate.Kind == spec.Race) && r.now < f.tuple.expiry() {
		return
	}
	f.decided = true
	r.interrupt(branch.root)
	out := r.newTuple(f.tuple)
	switch {
	case missed:
		out.trail = ack.trail
		r.ack(gate, out, ack.outcome)
		out.blame = ack.blame
	case r.now >= out.expiry():
		r.ack(gate, out, outcome.Expired)
	default:
		r.emit(gate, out, mainOutputs)
	}
}
