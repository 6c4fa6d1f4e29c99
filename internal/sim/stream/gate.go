package stream

import (
	"cmp"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// fork is a tuple that a gate has sent down its branches. It is also the event that ends a gather's budget.
type fork struct {
	lineage.Fork
	gate     *task
	life     int // of the gate's worker
	tuple    tuple
	branches []scope
	decided  bool
	// inner holds what the tuples in its branches know of their time.
	inner wire.Terms
}

func (r *run) fork(gate *task, in *tuple) {
	root, branches := in.scope.root, cmp.Or(gate.Items, len(gate.Returns))
	h := wire.Header{Terms: wire.Terms{Deadline: root.Deadline, Limit: root.Limit(), Hard: root.Hard, Level: in.level, Trail: in.trail}}
	if outer := in.scope.fork; outer != nil {
		h.Kept = outer.inner.Kept
	}
	quorum := lineage.Quorum{Kind: gate.Kind, AtLeast: gate.AtLeast, Guarantee: root.owner.Guarantee}
	f := &fork{
		Fork: lineage.NewFork(&h, quorum, branches), gate: gate, life: gate.worker.life,
		tuple: *in, branches: make([]scope, branches), inner: h.Terms,
	}
	if gate.Kind == spec.Gather && root.Deadline != deadline.Never {
		own, merge := timing.GatherLeases(r.leases, gate.placed, &h.Terms)
		cutoff := new(timing.Cutoff).For(&h.Terms, &own, &merge, r.now) // a simulated timer is never late
		timing.Keep(&f.inner, cutoff)
		if cutoff != deadline.Never {
			r.agenda.Push(cutoff, f)
		}
	}
	for i := range f.branches {
		f.branches[i] = scope{root: root, fork: f, branch: i, owner: gate, pending: 1, level: in.level, trail: in.trail}
		inner := r.newTuple(*in)
		inner.scope = &f.branches[i]
		r.emit(gate, inner, min(i, len(gate.Returns)-1))
	}
	r.free(in)
}

func (f *fork) happen(r *run) {
	if f.life == f.gate.worker.life && !f.branches[0].cancelled() {
		r.settle(f, f.Hurry())
		r.flush(f.gate)
	}
}

// leaseFor returns the lease of a call that starts now on a tuple.
func (r *run) leaseFor(t *task, in *tuple) *deadline.Lease {
	lease, f := &r.leases[t.id], in.scope.fork
	if f == nil || f.inner.Kept == 0 {
		return lease
	}
	return timing.InGather(lease, &r.leases[t.placed.Gather.Merge], &f.inner, r.now)
}

// returned takes back a tuple of a branch.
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
		r.settle(f, f.Miss(b.branch, wire.Cause{Outcome: ack.outcome, Component: ack.blame}, ack.trail, r.now))
	} else {
		r.settle(f, f.Ack(b.branch, &wire.Header{Ticket: wire.Ticket{Token: wire.FullToken}, Terms: wire.Terms{Level: b.level, Trail: b.trail}}))
	}
}

// settle passes a fork on, if it has been decided.
func (r *run) settle(f *fork, state lineage.State) {
	if state == lineage.Open {
		return
	}
	f.decided = true
	r.interrupt(f.tuple.scope.root)
	out := r.newTuple(f.tuple)
	out.level, out.trail = f.Header.Level, f.Header.Trail
	if state == lineage.Answered {
		r.emit(f.gate, out, mainOutputs)
		return
	}
	r.ack(f.gate, out, f.Cause.Outcome)
	out.blame = f.Cause.Component
}
