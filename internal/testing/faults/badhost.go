package faults

import (
	"context"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/world"
)

// spoilHost kills every worker that appears on one supervisor. The job must leave that
// supervisor, say so, and give results while the fault lasts. It returns what does not happen, or "".
func (r *run) spoilHost(life time.Duration) (stuck string) {
	var host string
	wait.For(r.ctx, 2*time.Second) // for a list from after the last hand-over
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
