package stream

import (
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// fork is a tuple that a race or join has sent down its branches.
type fork struct {
	lineage.Fork
	tuple    tuple
	branches []scope
	decided  bool
}

func (r *run) fork(gate *task, in *tuple) {
	root := in.scope.root
	h := wire.Header{Terms: wire.Terms{Deadline: root.Deadline, Hard: root.Hard, Level: in.level, Trail: in.trail}}
	f := &fork{Fork: lineage.NewFork(&h, gate.Kind, len(gate.Returns)), tuple: *in, branches: make([]scope, len(gate.Returns))}
	for i := range f.branches {
		f.branches[i] = scope{root: root, fork: f, branch: uint8(i), owner: gate, pending: 1, level: in.level, trail: in.trail}
		inner := r.newTuple(*in)
		inner.scope = &f.branches[i]
		r.emit(gate, inner, i)
	}
	r.free(in)
}

// returned takes back a tuple of a branch, and passes its fork on if that decides it.
func (r *run) returned(gate *task, ack *tuple) {
	b, f := ack.scope, ack.scope.fork
	missed := ack.outcome != outcome.Complete
	if !missed {
		ack.trail.Wait(gate.id, r.now.Sub(ack.Since))
	}
	if b.cancelled() || (!missed && !b.absorb(ack)) {
		return
	}
	b.over = true
	if missed {
		f.decided = f.Miss(b.branch, ack.trail, r.now)
	} else {
		f.decided = f.Ack(&wire.Header{Ticket: wire.Ticket{Token: wire.FullToken}, Terms: wire.Terms{Branch: b.branch, Level: b.level, Trail: b.trail}})
	}
	if !f.decided {
		return
	}
	r.interrupt(b.root)
	out := r.newTuple(f.tuple)
	out.level, out.trail = f.Header.Level, f.Header.Trail
	if !missed {
		r.emit(gate, out, mainOutputs)
		return
	}
	r.ack(gate, out, ack.outcome)
	out.blame = ack.blame
}
