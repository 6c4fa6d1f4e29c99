package exchange

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/tracing"
)

// freeHops is how many hops a task records in a period before it traces only some of the tuples that
// come with a path of one interest. That bounds the cost of a traced root with a million descendants, unless it is followed.
const freeHops = 256

// Dequeued adds the wait of a tuple that leaves the task's queue to its trail. The wait is due to this task's
// component, unless it was mostly for an epoch that another held up, or this one was mostly blocked by another.
func (p *Port) Dequeued(h *wire.Header, e *Envelope) {
	mostly := func(until deadline.Instant) bool { return until != 0 && until.Sub(e.Sent) > p.task.Now.Sub(until) }
	switch {
	case mostly(e.keptUntil):
		p.waited(h, e, e.keeper, trace.Epoch)
	case mostly(p.credits.blockedAt):
		p.Waited(h, e, p.credits.blocker)
	default:
		p.Waited(h, e, p.task.Component.ID)
	}
}

// Waited adds the time since a tuple was sent to its trail, as a wait that is due to a component.
func (p *Port) Waited(h *wire.Header, e *Envelope, cause uint16) { p.waited(h, e, cause, trace.Room) }

func (p *Port) waited(h *wire.Header, e *Envelope, cause uint16, why trace.Reason) {
	h.Wait(cause, p.task.Now.Sub(e.Sent))
	if h.Path != nil {
		h.Path = p.extend(h.Path, e.transit, cause, why)
	}
}

// extend returns a path with a hop at this task, or nil if the tuple is traced no further.
func (p *Port) extend(before *trace.Path, transit time.Duration, cause uint16, why trace.Reason) *trace.Path {
	now := p.task.Now
	if before.Interest != trace.Followed && !p.samplers[before.Interest].Pick(now) || before.Len() == trace.MaxHops {
		return nil
	}
	since := max(now.Sub(before.End), 0)
	hop := p.Hop(since - min(transit, since))
	hop.Transit = since - hop.Wait
	if cause != p.task.Component.ID {
		hop.Keeper, hop.Reason = cause, why
	}
	if tracer := p.x.cfg.Tracer; tracer != nil && before.Span != nil {
		crossed := max(hop.Transit, min(transit, 1)) // an error of the clocks may leave a crossing no time, but must not hide it
		tracer.Waited(tracing.SpanContext(*before.Span), tracing.Wait{
			Place: p.Place(), Start: p.x.cfg.Clock.HostAt(now.Add(-since)), Transit: crossed, Wait: hop.Wait,
			Reason: hop.Reason.String(), Keeper: p.x.graph.Components[hop.Keeper].Name,
		})
	}
	return &trace.Path{Hop: hop, Before: before, End: now, Interest: before.Interest, Span: before.Span}
}

// Place names the task to a tracer.
func (p *Port) Place() tracing.Place {
	return tracing.Place{Topology: p.x.graph.Spec.Name, Component: p.task.Component.Name, Task: p.task.Index, Worker: p.x.graph.Self}
}

// Hop returns the hop of a traced tuple whose wait at this task ends now.
func (p *Port) Hop(wait time.Duration) trace.Hop {
	own := p.task.Component.ID
	hop := trace.Hop{Component: own, Worker: uint16(p.x.graph.Self), Keeper: own, Wait: wait}
	if other, found := p.task.StarvedBy(wait); found {
		hop.Keeper, hop.Reason = other, trace.Executor
	}
	return hop
}
