package engine

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
)

// freeHops is how many hops a task records in a period before it follows only some of the tuples
// that come with a path. That bounds the cost of a sampled root with a million heirs.
const freeHops = 256

// dequeue accounts for the wait of a tuple that leaves the task's queue, in the given parcel.
func (t *task) dequeue(h *wire.Header, e *envelope) { t.waited(h, e, t.keeper(e.Sent)) }

func (t *task) waited(h *wire.Header, e *envelope, keeper uint16) {
	h.Wait(keeper, t.now.Sub(e.Sent))
	if h.Path != nil {
		h.Path = t.extend(h.Path, e.transit, keeper)
	}
}

// extend returns a path with a hop at this task, or nil if the tuple is followed no further.
func (t *task) extend(before *trace.Path, transit time.Duration, keeper uint16) *trace.Path {
	if !t.follows.Pick(t.now) || before.Len() == trace.MaxHops {
		return nil
	}
	since := max(t.now.Sub(before.End), 0)
	hop := t.hop(since - min(transit, since))
	if hop.Transit = since - hop.Wait; keeper != t.c.id {
		hop.Keeper, hop.Reason = keeper, trace.Room
	}
	return &trace.Path{Hop: hop, Before: before, End: t.now}
}

// hop returns that of a tuple whose wait at this task ends now.
func (t *task) hop(wait time.Duration) trace.Hop {
	hop := trace.Hop{Component: t.c.id, Worker: uint16(t.w.self), Keeper: t.c.id, Wait: wait}
	if hog, found := t.hog(wait); found {
		hop.Keeper, hop.Reason = hog, trace.Executor
	}
	return hop
}

// spend accounts for a call that has run until now. Without its scope, the usual budget is recorded.
func (t *task) spend(h *wire.Header, elapsed time.Duration, scope *call.Scope) {
	h.Spend(t.c.id, elapsed)
	if h.Path != nil {
		p := *h.Path
		p.Wait += max(t.now.Sub(p.End)-elapsed, 0) // as before a retry
		p.Run, p.End = p.Run+elapsed, t.now
		if scope == nil {
			p.Budget = t.lease().Usual
		} else if h.Deadline != deadline.Never {
			p.Budget, _ = scope.Budget()
		}
		h.Path = &p
	}
}
