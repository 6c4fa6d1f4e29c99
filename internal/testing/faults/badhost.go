package faults

import (
	"context"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/world"
)

// letMove has nimbus move the job of every other seed by itself, to spread its workers after faults. The oracle
// allows for a rebalance at any time, and a move is no more than that.
func (r *run) letMove(seed uint64) {
	for i := range r.submission.Spec.Components {
		needs := &r.submission.Spec.Components[i].Needs
		needs.Movable = needs.Movable || seed%2 == 1
	}
}

// spoilHost kills every worker that appears on one supervisor, for one seed in three. The job must leave that
// supervisor, say so, and give results while the fault lasts. It returns what does not happen, or "".
func (r *run) spoilHost(seed uint64) (stuck string) {
	if seed%3 != 0 {
		return ""
	}
	var host string
	r.awaitList(func(all []control.Status) bool {
		for _, s := range all {
			if s.State == control.Running && r.daemons[s.Workers[0].Supervisor] != nil {
				host = s.Workers[0].Supervisor
			}
		}
		return host != ""
	})
	if host == "" {
		return "the job does not run on any supervisor"
	}
	r.note("workers fail on %s", host)
	ctx, mend := context.WithCancel(r.ctx)
	defer mend()
	life := []time.Duration{10 * ms, 700 * ms}[seed/3%2] // they die as they start, or once tuples flow
	supervisor := r.strike(r.daemons[host])
	r.operations.Go(func() { killChildren(ctx, supervisor, life) })

	stays := func(s control.Status) bool {
		return !s.State.Ended() && (s.State != control.Running || slices.ContainsFunc(s.Workers, func(w control.WorkerStatus) bool { return w.Supervisor == host }))
	}
	avoided := func(a control.Avoidance) bool { return a.Supervisor == host }
	// A list is judged under the lock that guards all of r.seen.
	if !r.awaitList(func(all []control.Status) bool {
		return !slices.ContainsFunc(all, stays) && slices.ContainsFunc(r.seen.Avoided, avoided)
	}) {
		return "the job does not avoid " + host + ", on which its workers fail"
	}
	return r.heal()
}

func killChildren(ctx context.Context, parent *world.Process, every time.Duration) {
	for wait.For(ctx, every) {
		for _, child := range parent.Children() {
			child.Kill()
		}
	}
}
