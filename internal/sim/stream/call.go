package stream

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// step is a stretch of a task's time, with the call that ends it, if there is one.
type step struct {
	takes time.Duration
	in    *tuple
	// The call may take allowed, and needs needed to reach level 1.
	allowed, needed, budget time.Duration
}

// invocation is the event that ends a step.
type invocation struct {
	step
	task        *task
	began, ends deadline.Instant
	// life is that of the worker. A step does not outlive it.
	life int
	// offExecutor is set for the call of an I/O bolt, which holds no executor.
	offExecutor bool
}

// hopeless reports whether a tuple is given up for time, and not even run as a probe.
func (r *run) hopeless(t *task, in *tuple) bool {
	due := in.expiry()
	if due == deadline.Never || t.Kind.IsGate() {
		return due <= r.now
	}
	return t.probe.Hopeless(due, &r.leases[t.id], r.now)
}

// invoke starts a call, and returns the step that it takes on the executor.
func (r *run) invoke(t *task, in *tuple, overhead step) step {
	if t.Waits == 0 && r.now.Add(t.lastCall) >= t.sendBy {
		r.flush(t)
	}
	s, root := step{in: in, needed: t.scale(t.cost.Draw(r.dice))}, in.scope.root
	if t.Shadowed { // a root is finished on entering the store; the sink's work comes later
		r.ack(t, in, outcome.Complete)
		return step{takes: overhead.takes + s.needed}
	}
	s.allowed = s.needed
	if t.Elastic && root.Deadline != deadline.Never {
		scope := call.Scope{
			Lease: r.leaseFor(t, in), Deadline: root.Deadline, Hard: root.Hard, Blind: true,
			Header: &wire.Header{Terms: wire.Terms{Limit: root.Limit()}}, PTuple: in.pTuple(),
		}
		if f := in.scope.fork; f != nil {
			scope.Header.Kept = f.inner.Kept
		}
		scope.Begin(r.now)
		s.budget, _ = scope.Budget()
		s.allowed = min(s.needed, s.budget)
	}
	s.takes = s.allowed
	if t.Waits > 0 {
		t.flying++
		r.occupy(t, s).offExecutor = true
		return overhead
	}
	s.takes += overhead.takes
	if s.takes == 0 {
		r.conclude(t, s)
	}
	return s
}

func (in *tuple) pTuple() perfguard.PTuple {
	return perfguard.PTuple{Guarantee: in.scope.root.owner.Guarantee, Level: in.level}
}

// occupy has a step take its time.
func (r *run) occupy(t *task, s step) *invocation {
	inv := t.spent
	if t.spent = nil; inv == nil {
		inv = new(invocation)
	}
	*inv = invocation{step: s, task: t, began: r.now, ends: r.now.Add(s.takes), life: t.worker.life}
	if s.in != nil && t.Elastic && s.in.scope.fork != nil {
		s.in.scope.root.elastic = append(s.in.scope.root.elastic, inv)
	}
	r.agenda.Push(inv.ends, inv)
	return inv
}

// interrupt cuts short the elastic calls of a root that are no longer wanted.
func (r *run) interrupt(of *root) {
	of.elastic = slices.DeleteFunc(of.elastic, func(inv *invocation) bool {
		if inv.ends <= r.now || inv.life != inv.task.worker.life {
			return true
		}
		if !inv.in.scope.cancelled() {
			return false
		}
		short := *inv
		short.allowed, short.ends, inv.life = min(inv.allowed, r.now.Sub(inv.began)), r.now, -1
		r.agenda.Push(r.now, &short)
		return true
	})
}

func (inv *invocation) happen(r *run) {
	t := inv.task
	if inv.life != t.worker.life {
		return
	}
	if inv.in != nil {
		r.conclude(t, inv.step)
	}
	if !t.Elastic { // or its root may still list it
		t.spent = inv
	}
	if !inv.offExecutor {
		t.busy += r.measured(inv.began)
		r.work(t)
		return
	}
	t.waiting += r.measured(inv.began)
	t.flying--
	r.flush(t)
	r.wake(t)
}

// conclude has the performance bolt judge a call that has ended.
func (r *run) conclude(t *task, s step) {
	in, root, achieved := s.in, s.in.scope.root, 1.0
	if s.allowed < s.needed {
		achieved = float64(s.allowed) / float64(s.needed)
	}
	in.trail.Spend(t.id, s.allowed)
	t.lastCall = s.allowed
	confirm, confirmed := perfguard.Judge(in.pTuple(), perfguard.InnerPTuple{Achieved: achieved})
	silent := false
	switch {
	case in.scope.cancelled():
		r.free(in)
	case r.now >= in.expiry():
		r.ack(t, in, outcome.Expired)
	case t.Fails > 0 && r.dice.Float64() < t.Fails:
		r.ack(t, in, outcome.Failed)
	case !confirmed:
		r.ack(t, in, outcome.Rejected)
	default:
		in.level = confirm.Next.Level
		silent = !r.emit(t, in, mainOutputs)
	}
	if root.Deadline != deadline.Never {
		r.observe(t.stage, deadline.Sample{Elapsed: s.allowed, Level: achieved, Elastic: t.Elastic, Budget: s.budget, Silent: silent})
	}
}
