package operator

import (
	"fmt"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// conclude has the performance bolt confirm or reject an invocation's latest call, and sends what that
// emitted if it may. It reports whether the tuple was confirmed and went no further.
func (p *pair) conclude(inv *invocation, err error) (ended bool) {
	scope, h := inv.scope, &inv.header
	confirm, confirmed := perfguard.Judge(scope.PTuple, perfguard.InnerPTuple{Achieved: scope.Achieved})
	switch {
	case inv.fate != undecided:
	case err != nil:
		p.Port.Fail(h, inv.epoch, err)
	case !isLevel(scope.Achieved):
		p.Port.Fail(h, inv.epoch, fmt.Errorf("the call achieved %v, which is not a level from 0 to 1", scope.Achieved))
	case !confirmed:
		p.Port.Miss(h, inv.epoch, p.rejections.add(p.Component.ID, scope))
	case len(inv.stride.tickets) > 0: // the calls before this one have been passed on
		h.Level = confirm.Next.Level
		return p.passOn(inv, scope.Index, inv.stride.tickets[scope.Index:][:1])
	default:
		h.Level = confirm.Next.Level
		if len(inv.parts) == 0 {
			inv.parts = append(inv.parts, h.Ticket)
		}
		return p.passOn(inv, 0, inv.parts)
	}
	p.undo(inv)
	return false
}

func isLevel(x float64) bool { return x >= 0 && x <= 1 }

// concludeRootless concludes a call that [pair.callRootless] has made, and reports whether it emitted anything.
func (p *pair) concludeRootless(err error) (emitted bool) {
	inv := p.inline
	scope := inv.scope
	if p.state == nil {
		p.provenance.noteSpans(scope, p.Env.Origin.Restored)
	}
	// A call that failed may not have come as far as saying that it was cumulative.
	cumulative := scope.Cumulative || err != nil
	if cumulative {
		inv.header.Seq = 1
	}
	inv.parts = append(inv.parts, inv.header.Ticket)
	for _, first := range scope.Spans {
		if cumulative {
			first = 1
		}
		inv.parts = append(inv.parts, wire.Ticket{Seq: first, Token: wire.FullToken})
		inv.header.Seq = min(inv.header.Seq, first) // for a rejection, which is of all parts
	}
	for _, m := range scope.Misfits {
		p.Port.Fail(&wire.Header{Ticket: inv.parts[m.Call], Terms: inv.header.Terms}, inv.epoch, m.Err)
	}
	before := p.Stats.Emitted
	p.conclude(inv, err)
	p.reset(inv)
	p.Port.Flush()
	if p.Stats.Emitted > before {
		p.Env.Activity.Note()
	}
	return p.Stats.Emitted > before
}

// passOn sends what some confirmed calls have emitted: the calls on the parents, which are numbered from
// first. It reports whether any of those tuples went no further.
func (p *pair) passOn(inv *invocation, first int32, parents []wire.Ticket) (ended bool) {
	if len(parents) > 0 {
		p.noteReach(inv)
	}
	port, terms := &p.Port, &inv.header.Terms
	port.BeginSplit(terms, inv.epoch, parents)
	for _, out := range inv.outputs {
		out.AssignTokens(first, first+int32(len(parents)))
	}
	if p.replay.muted {
		p.replay.discard(inv.scope, parents)
		return true
	}
	own := terms.Source == p.Component.ID
	if (own || p.Component.Calls.Shaped) && port.Split.AnyChildren() {
		p.replay.announce(inv)
	}
	if p.state != nil && p.state.Spends && port.Split.AnyChildren() && (!own || !inv.scope.Cumulative) {
		p.replay.announceSpent(first, first+int32(len(parents)), own)
	}
	ended = port.FinishChildless()
	for _, out := range inv.outputs {
		out.Send()
	}
	// A bolt that aggregates may keep a tuple as well as pass it on, and its loss with it.
	if terms.Owner == wire.NoOwner && !own && p.aggregates() {
		port.Finish(terms, inv.epoch, parents...)
	}
	return ended
}

// undo takes back what an invocation's latest call wrote to keyed state.
func (p *pair) undo(inv *invocation) {
	var first int32
	if len(inv.stride.tickets) > 0 {
		first = inv.scope.Index
	}
	p.undoFrom(inv, first)
}

// undoFrom is undo for a stride's calls from the given one on.
func (p *pair) undoFrom(inv *invocation, first int32) {
	if p.state != nil {
		p.noteWrites(inv)
		p.state.Undo(first)
	}
}

// notifyEvery is how often a supervisor hears of a task's rejected calls.
const notifyEvery = 250 * time.Millisecond

// rejections gathers a task's rejected calls, for its supervisor.
type rejections struct {
	unsent perfguard.RejectNotification
	sentAt deadline.Instant
}

// add records a rejected call of a component, and returns the cause of its tuple's miss.
func (r *rejections) add(component uint16, scope *call.Scope) wire.Cause {
	r.unsent.Calls++
	r.unsent.Required, r.unsent.Achieved = scope.PTuple.Required(), scope.Achieved
	return wire.Cause{
		Outcome: outcome.Rejected, Component: component,
		Error: fmt.Sprintf("achieved %.4g where %.4g was required", scope.Achieved, r.unsent.Required),
	}
}

// notify tells the supervisor of the calls that were rejected since it was last told.
func (r *rejections) notify(t *task.Task) {
	if r.unsent.Calls > 0 && t.Env.Rejected != nil {
		r.unsent.Component, r.unsent.Task = t.Component.Name, t.Index
		t.Env.Rejected(r.unsent)
		t.Env.Exchange.CountRejection()
	}
	r.unsent.Calls, r.sentAt = 0, t.Now
}
