package operator

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

const (
	// A call has stalled, and its executor is replaced, after ten times the bolt's length, but no
	// sooner than [sched.MinStall] and no later than maxStall.
	maxStall = time.Second
	// lastWait replaces HangAfter for a call that nobody needs, once the input has ended.
	lastWait = time.Second
	// handOverWait replaces it in a hand-over, in which requests wait for the drain. It counts from the call's deadline.
	handOverWait = 50 * time.Millisecond
	// maxHung is how many calls that never returned a worker puts up with.
	maxHung = 4096
)

func (p *pair) Inspect(elapsed time.Duration) deadline.Instant {
	held := p.in.HeldEpochs()
	due := min(p.in.Expire(), p.expireRetries())
	if p.in.HeldEpochs() < held {
		p.Wake()
	}
	if p.batches != nil {
		due = min(due, p.batches.sweep())
	}
	if p.inline.running {
		due = min(due, p.inspectCall(p.inline, elapsed))
	}
	for inv := range p.flying {
		due = min(due, p.inspectCall(inv, elapsed))
	}
	if p.Now.Sub(p.rejections.sentAt) >= notifyEvery {
		p.rejections.notify(p.Task)
	}
	if len(p.flying) > 0 || p.rejections.unsent.Calls > 0 {
		due = min(due, p.Now.Add(sched.InspectEvery))
	}
	return due
}

// inspectCall looks at a running call, and returns the next hard deadline of its tuples.
func (p *pair) inspectCall(inv *invocation, elapsed time.Duration) deadline.Instant {
	if !inv.age.Seen {
		inv.hurry.Store(true)
	} else if slices.ContainsFunc(inv.tuples, func(t *invocation) bool { return t.mailer.Waits() }) { // to give it up would only lose its values
		inv.excused += elapsed
	}
	inv.age.Add(elapsed)
	if inv.header.Hard && len(inv.stride.tickets) > 0 { // its earlier tuples must not wait for a slow call
		p.salvage(inv)
	}
	expired := func(t *invocation) bool { return t.header.Hard && t.header.Deadline < p.Now }
	p.dismissTuples(inv, expired, p.expireRunning)

	age, due := inv.age.Duration, deadline.Never
	if inv == p.inline && age >= p.stallAfter(inv) {
		p.ReplaceExecutor()
	}
	if age-inv.excused >= p.Component.Calls.HangAfter || (age >= lastWait && p.dispensable(inv)) || p.delaysHandOver(inv) {
		p.abandon(inv)
	}
	for _, t := range inv.tuples {
		if t.header.Hard && t.fate == undecided {
			due = min(due, t.header.Deadline)
		}
	}
	return due
}

// expireRunning expires the tuple of a running call, or all that are left of its stride.
func (p *pair) expireRunning(inv *invocation) {
	h, s := &inv.header, &inv.stride
	p.Spend(h, p.Now.Sub(inv.scope.Start), nil)
	if len(s.tickets) == 0 {
		p.Port.Expire(h, inv.epoch)
		return
	}
	for _, ticket := range s.tickets[s.passed:] {
		p.Port.Expire(&wire.Header{Ticket: ticket, Terms: h.Terms}, inv.epoch)
	}
}

// dispensable reports whether a call holds up only the end, and nothing would be lost with it.
func (p *pair) dispensable(inv *invocation) bool {
	return inv.fate == decided && p.in.Ended() && (inv != p.inline || !p.user.holdsWork())
}

// delaysHandOver reports whether a hand-over has waited long enough for a call whose result no longer counts. A bolt that
// holds work is lost with its call, so it gets longer, and is kept if a waiting root may be in it.
func (p *pair) delaysHandOver(inv *invocation) bool {
	if inv.fate != decided || !p.Interrupted() || !p.Draining() {
		return false
	}
	overdue := inv.age.Duration - inv.excused
	if inv.header.Hard {
		overdue = min(overdue, p.Now.Sub(inv.header.Deadline))
	}
	if inv != p.inline || !p.user.holdsWork() {
		return overdue >= handOverWait
	}
	waits := func(c spec.Component) bool { return c.Kind == spec.Spout && !c.Source.Live }
	return overdue >= lastWait && !slices.ContainsFunc(p.Env.Graph.Spec.Components, waits)
}

func (p *pair) stallAfter(inv *invocation) time.Duration {
	if inv.fate == decided {
		return sched.MinStall
	}
	if lease := p.Lease(); lease.Known {
		return min(max(10*lease.Length, sched.MinStall), maxStall)
	}
	return maxStall
}

// abandon goes on without a call that has hung. Go cannot stop it, so the bolt that it runs in is
// left to it, and a new bolt is made. An I/O bolt, whose calls overlap anyway, is kept.
func (p *pair) abandon(inv *invocation) {
	err := fmt.Errorf("a call hung: it had not returned after %v", inv.age.Truncate(time.Millisecond))
	p.Stats.Hung++
	p.Stats.NoteError(err.Error())
	p.Log().Warn("a call hung and was given up", "task", p.Index, "after", inv.age.Duration)
	if p.Env.Hung.Add(1) > maxHung {
		p.Env.Life.Fail(fmt.Errorf("%s: more than %d calls have hung and never returned", p.Component.Name, maxHung))
	}
	if p.hedges != nil && inv != p.inline {
		p.hedges.end(inv, err)
	}
	var hung int32
	for _, t := range inv.tuples {
		h := t.header
		if len(t.stride.tickets) > 0 {
			hung = p.abandonStride(t)
			h.Ticket = t.stride.tickets[hung]
		}
		if t.fate == undecided && t.timers <= 1 { // several timers all fire again
			p.Port.Fail(&h, t.epoch, err)
		}
		t.fate = abandoned
		p.AbandonCallSpan(t.scope, err)
		t.scope.Cancel()
		p.releaseEpoch(t)
	}
	inv.fate, p.replay.muted = abandoned, false
	inv.scope.Cancel()
	if inv != p.inline {
		inv.release()
		delete(p.flying, inv)
		p.Wake()
		return
	}
	if inv.timers > 0 {
		hung = p.timers.hung(inv)
	}
	inv.orphan, _ = p.user.code.(io.Closer)
	p.loseBolt(hung, err)
	p.inline = p.newInvocation()
	p.AbandonTurn()
}

// loseBolt accounts for what goes with a bolt whose call of the given number has hung.
func (p *pair) loseBolt(hung int32, err error) {
	if p.state != nil {
		p.user.session.Unbind()
		p.state.Undo(hung)
		p.state.confirm()
	}
	if p.user.holdsWork() {
		p.Stats.Spoiled++
	}
	if p.user.gathers() { // what it had gathered is gone
		p.Port.AddDamage(p.in.Epoch(), perfguard.Damage{From: 1, Loss: 1})
		p.Port.AddDamage(max(p.epochs.latest, p.in.Epoch()), perfguard.Damage{From: 1, Loss: 1})
	}
	if p.epochs.stage == closing {
		p.Env.Life.Fail(fmt.Errorf("closing %s: %w", p.Component.Name, err))
	} else if p.user.code == nil {
		p.Env.Life.Fail(fmt.Errorf("opening %s again: %w", p.Component.Name, err))
	}
	p.user.code = nil
}
