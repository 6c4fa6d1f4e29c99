package engine

import (
	"fmt"
	"io"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/perfguard"
)

const (
	// A call has stalled, and its executor is replaced, after ten times the bolt's length, but no
	// sooner than minStall and no later than maxStall.
	minStall = 10 * time.Millisecond
	maxStall = time.Second
	// lastWait replaces HangAfter for a call that nobody needs, once the input has ended.
	lastWait = time.Second
	// maxHung is how many calls that never returned a worker puts up with.
	maxHung = 4096
	// notifyEvery is how often a supervisor hears of a task's rejected calls.
	notifyEvery = 250 * time.Millisecond
)

func (p *pair[In, Out]) patrol(elapsed time.Duration) deadline.Instant {
	waiting := len(p.in.busy)
	due := min(p.in.expire(), p.expireRetries())
	if len(p.in.busy) < waiting {
		p.wake()
	}
	if p.inline.running {
		due = min(due, p.watch(p.inline, elapsed))
	}
	for inv := range p.flying {
		due = min(due, p.watch(inv, elapsed))
	}
	if p.now.Sub(p.notified) >= notifyEvery {
		p.notify()
	}
	if len(p.flying) > 0 || p.rejected.Calls > 0 {
		due = min(due, p.now.Add(patrolEvery))
	}
	return due
}

// watch looks at a running call, and returns its hard deadline if that is still to come.
func (p *pair[In, Out]) watch(inv *invocation[Out], elapsed time.Duration) deadline.Instant {
	if inv.mailer.waits() { // to give it up would only lose its values
		inv.excused += elapsed
	}
	if inv.age += elapsed; !inv.watched {
		inv.watched, inv.age, inv.excused = true, 0, 0
		inv.hurry.Store(true)
	}
	h := &inv.header
	if h.Hard && h.Deadline < p.now && !inv.decided {
		p.spend(h, p.now.Sub(inv.call.Scope().Start), nil)
		p.expire(h, inv.epoch)
		inv.decided = true
	}
	if inv == p.inline && inv.age >= p.stallAfter(inv) {
		p.w.replace(p.executor)
	}
	if inv.age-inv.excused >= p.c.Calls.HangAfter || (inv.age >= lastWait && p.dispensable(inv)) {
		p.abandon(inv)
	}
	if h.Hard && !inv.decided {
		return h.Deadline
	}
	return deadline.Never
}

// dispensable reports whether a call holds up only the end, and nothing would be lost with it.
func (p *pair[In, Out]) dispensable(inv *invocation[Out]) bool {
	return inv.decided && len(p.in.ended) == p.c.senders && (inv != p.inline || !p.user.holdsWork())
}

func (p *pair[In, Out]) stallAfter(inv *invocation[Out]) time.Duration {
	if inv.decided {
		return minStall
	}
	if lease := p.lease(); lease.Known {
		return min(max(10*lease.Length, minStall), maxStall)
	}
	return maxStall
}

// abandon goes on without a call that has hung. Go cannot stop it, so the bolt that it runs in is
// left to it, and a new one is made; an I/O bolt, whose calls overlap anyway, is kept.
func (p *pair[In, Out]) abandon(inv *invocation[Out]) {
	err := fmt.Errorf("a call hung: it had not returned after %v", inv.age.Truncate(time.Millisecond))
	p.stats.Hung++
	p.stats.NoteError(err.Error())
	p.w.log.Warn("a call hung and was given up", "component", p.c.Name, "task", p.index, "after", inv.age)
	if p.w.hung.Add(1) > maxHung {
		p.w.fail(fmt.Errorf("%s: more than %d calls have hung and never returned", p.c.Name, maxHung))
	}
	h, hung := inv.header, int32(0)
	if len(inv.stride) > 0 {
		hung = p.salvage(inv)
		h.Ticket = inv.stride[hung]
	}
	if !inv.decided {
		p.fail(&h, inv.epoch, err)
	}
	inv.decided, inv.abandoned, p.replay.muted = true, true, false
	inv.call.Scope().Cancel()

	if inv != p.inline {
		inv.leave()
		p.land(inv)
		p.wake()
		return
	}
	inv.orphan, _ = p.user.Bolt.(io.Closer)
	if p.memory != nil {
		p.memory.unbind()
		p.memory.undo(hung)
		p.stats.Keys = uint64(p.memory.confirm())
	}
	if p.user.holdsWork() {
		p.stats.Spoiled++
	}
	if p.user.gathers() { // what it had gathered is gone
		p.harm(p.in.marks.open, perfguard.Damage{From: 1, Loss: 1})
		p.harm(max(p.latest, p.in.marks.open), perfguard.Damage{From: 1, Loss: 1})
	}
	if p.closing {
		p.w.fail(fmt.Errorf("closing %s: %w", p.c.Name, err))
	} else if p.user.Bolt == nil {
		p.w.fail(fmt.Errorf("opening %s again: %w", p.c.Name, err))
	}
	p.user.Bolt, p.inline = nil, p.newInvocation()
	p.w.replace(p.executor)
	p.executor.leave()
	p.noteTurn()
	p.w.ready.release(p.task)
	p.endTurn(true)
}

// reopen makes the bolt that takes over from a hung one.
func (p *pair[In, Out]) reopen() {
	var user instance[In, Out]
	err := p.chore(func(*bolt.Call[Out]) (err error) {
		user, err = p.instantiate(p.w.ctx)
		return err
	})
	if err != nil {
		p.w.fail(fmt.Errorf("opening %s again, after a call hung: %w", p.c.Name, err))
		return
	}
	p.install(user)
}
