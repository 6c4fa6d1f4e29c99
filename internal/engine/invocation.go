package engine

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// invocation is the engine's side of a call. It is reused for the next.
type invocation[Out any] struct {
	call    call.Of[Out]
	main    typedOutput[Out]
	outputs []output // the main one first
	readers readers
	header  wire.Header
	epoch   uint64
	mailer  *mailer

	// stride holds the tickets of a run of calls, which all have the header's terms. It is empty
	// for a single call. hurry asks the run to stop after the call that it is in, and current
	// tells the warden which that is.
	stride  []wire.Ticket
	hurry   atomic.Bool
	current callNumber
	// parts holds a ticket for each part of a single call that has returned. Only Tick and EndEpoch have several.
	parts []wire.Ticket

	running bool
	on      *executor // nil for a call on its own goroutine
	// decided is set when the tuple's fate was sealed while the call ran, and abandoned when the
	// task has gone on without the call.
	decided, abandoned bool
	// watched is set by the first patrol that finds the call running, and age counts from there.
	watched bool
	age     time.Duration
	// excused is the part of its age for which it has waited in an outbox.
	excused time.Duration
	// orphan is the bolt that was given up with the call, to be closed if that ever returns.
	orphan io.Closer
	// leave, for a call on its own goroutine, tells the worker not to wait for it.
	leave func()
}

func (p *pair[In, Out]) newInvocation() *invocation[Out] {
	inv := &invocation[Out]{readers: p.readers()}
	scope := inv.call.Scope()
	scope.Host, scope.Header = p.w, &inv.header
	if p.w.stamps {
		inv.mailer = &mailer{Worker: p.w}
		scope.Host = inv.mailer
	}
	inv.main = newTypedOutput(p.out, inv.call.Emits())
	inv.outputs = []output{&inv.main}
	for _, side := range p.sides {
		out, named := side.newOutput()
		inv.outputs, scope.Sides = append(inv.outputs, out), append(scope.Sides, named)
	}
	return inv
}

func (p *pair[In, Out]) prepare(inv *invocation[Out], h *wire.Header, epoch uint64, lease *deadline.Lease) {
	inv.header, inv.epoch = *h, epoch
	inv.mailer.begin(p.task, h, epoch, p.replay.muted)
	p.provenance.recalled = p.provenance.recalled || h.Recalls
	inv.header.Recalls = h.Recalls || p.c.recalls()
	inv.decided, inv.watched, inv.stride, inv.parts = false, false, inv.stride[:0], inv.parts[:0]
	s := inv.call.Scope()
	s.Lease, s.Deadline, s.Hard, s.Epoch = lease, h.Deadline, h.Hard, epoch
	s.PTuple = perfguard.PTuple{Guarantee: p.w.components[h.Source].guarantee, Level: h.Level}
	told := p.told()
	s.Watermark, s.Horizon = told.watermark, told.horizon
	if s.Begin(p.now); p.memory != nil {
		p.memory.begin()
	}
}

func (p *pair[In, Out]) prepareAttempt(inv *invocation[Out], a *attempt[In]) {
	p.prepare(inv, &a.header, a.epoch, a.lease)
	inv.call.Scope().Exact = true
	if a.settled { // the shadow store has judged it
		inv.call.Scope().PTuple.Guarantee = 0
		inv.mailer.releases(p.shadow.call(a.result))
	}
}

// enter lets go of the task for the length of a call.
func (p *pair[In, Out]) enter(inv *invocation[Out]) {
	inv.running, inv.on = true, p.executor
	inv.on.locked, inv.on.inCall = nil, p.task
	p.mu.Unlock()
}

// leave takes the task back. If the call was given up as hung, the task has moved on to another
// goroutine, and this one ends here.
func (p *pair[In, Out]) leave(inv *invocation[Out]) {
	p.mu.Lock()
	inv.running = false
	if inv.on != nil {
		inv.on.inCall = nil
	}
	if inv.abandoned {
		p.mu.Unlock()
		if inv.orphan != nil {
			p.w.closeQuietly(p.task, inv.orphan)
		}
		p.w.hung.Add(-1)
		runtime.Goexit()
	}
	if inv.on != nil {
		inv.on.locked = p.task
	}
}

// launch runs one attempt: at once, or for an I/O bolt on a goroutine of its own.
func (p *pair[In, Out]) launch(a *attempt[In]) {
	inv, user := p.inline, p.user
	if p.c.Calls.Waits == 0 {
		p.prepareAttempt(inv, a)
		p.enter(inv)
		p.try(inv, user, a)
		return
	}
	if n := len(p.idle); n > 0 {
		inv, p.idle = p.idle[n-1], p.idle[:n-1]
	} else {
		inv = p.newInvocation()
	}
	p.readClock()
	p.prepareAttempt(inv, a)
	inv.running, inv.leave = true, p.w.enlist()
	p.flying[inv] = struct{}{}
	p.in.hold(a.epoch)
	go func(inv *invocation[Out], user instance[In, Out], a attempt[In], leave func()) {
		defer leave()
		p.try(inv, user, &a)
		p.land(inv)
		p.idle = append(p.idle, inv)
		p.flush()
		p.mu.Unlock()
		p.wake()
	}(inv, user, *a, inv.leave)
}

func (p *pair[In, Out]) land(inv *invocation[Out]) {
	delete(p.flying, inv)
	p.in.release(inv.epoch)
}

// try makes a call that has been entered, and deals with its result. It returns with the lock held.
func (p *pair[In, Out]) try(inv *invocation[Out], user instance[In, Out], a *attempt[In]) {
	scope := inv.call.Scope()
	var err error
	overdue := inv.leave != nil && scope.Hard && p.w.Now() >= scope.Deadline // it passed as the goroutine started
	switch {
	case overdue:
	case a.withheld:
		err = described(withhold(user.withheld, &inv.call, a.value))
	default:
		err = described(execute(user.Bolt, inv, a.value))
	}
	err = inv.mailer.end(err)
	p.leave(inv)
	if p.readClock(); overdue || scope.TimedOut() { // a correction may have set the clock back since
		p.now = max(p.now, scope.Deadline)
	}
	err = checkExecute(scope, err)

	h, elapsed := &inv.header, p.now.Sub(scope.Start)
	p.spend(h, elapsed, scope)
	if h.Hard && p.now >= h.Deadline && !inv.decided {
		p.expire(h, inv.epoch)
		inv.decided = true
	}
	if err != nil && !inv.decided && p.scheduleRetry(a, h) {
		inv.decided = true
	}
	p.measure(scope, 1, elapsed, p.conclude(inv, err))
	p.reset(inv)
}

// checkExecute returns the error of a call that was given a tuple.
func checkExecute(scope *call.Scope, err error) error {
	if err == nil && scope.Cumulative {
		return errors.New("only Tick and EndEpoch may call Cumulative")
	}
	return err
}

// conclude has the performance bolt confirm or reject the latest call, and releases its emits if it
// may. It reports whether the tuple ended here.
func (p *pair[In, Out]) conclude(inv *invocation[Out], err error) (ended bool) {
	scope, h := inv.call.Scope(), &inv.header
	confirm, confirmed := perfguard.Judge(scope.PTuple, perfguard.InnerPTuple{Achieved: scope.Achieved})
	switch {
	case inv.decided:
	case err != nil:
		p.fail(h, inv.epoch, err)
	case !(scope.Achieved >= 0 && scope.Achieved <= 1):
		p.fail(h, inv.epoch, fmt.Errorf("the call achieved %v, which is not a level from 0 to 1", scope.Achieved))
	case !confirmed:
		p.reject(inv)
	case len(inv.stride) == 0:
		if h.Level = confirm.Next.Level; len(inv.parts) == 0 {
			inv.parts = append(inv.parts, h.Ticket)
		}
		return p.release(inv, 0, inv.parts...)
	default:
		h.Level = confirm.Next.Level
		return p.release(inv, scope.Index, inv.stride[scope.Index:][:1]...) // those before have been released
	}
	p.undo(inv)
	return false
}

// release sends what confirmed calls emitted: those of the parents, numbered from first. It reports
// whether any of their tuples ended here.
func (p *pair[In, Out]) release(inv *invocation[Out], first int32, parents ...wire.Ticket) bool {
	if len(parents) > 0 {
		p.noteReach(inv)
	}
	terms := &inv.header.Terms
	p.beginHeirs(terms, inv.epoch, parents...)
	for _, out := range inv.outputs {
		out.choose(first, first+int32(len(parents)))
	}
	if p.replay.muted {
		p.discardRepeat(inv, parents)
		return true
	}
	if terms.Source == p.c.id && p.heirs.fertile > 0 {
		p.announceEmission(inv)
	}
	ended := p.finishBarren()
	for _, out := range inv.outputs {
		out.send()
	}
	// A bolt that aggregates may keep a tuple as well as pass it on, and its loss with it.
	if terms.Owner == wire.NoOwner && terms.Source != p.c.id && p.aggregates() {
		p.finish(terms, inv.epoch, parents...)
	}
	return ended
}

func (p *pair[In, Out]) reset(inv *invocation[Out]) {
	for _, out := range inv.outputs {
		out.reset()
	}
	inv.call.Scope().End()
	if p.memory != nil {
		p.noteWrites(inv)
		p.stats.Keys = uint64(p.memory.confirm())
	}
}

func (p *pair[In, Out]) reject(inv *invocation[Out]) {
	scope := inv.call.Scope()
	p.rejected.Calls++
	p.rejected.Required, p.rejected.Achieved = scope.PTuple.Required(), scope.Achieved
	p.miss(&inv.header, inv.epoch, wire.Cause{
		Outcome: outcome.Rejected, Component: p.c.id,
		Error: fmt.Sprintf("achieved %.4g where %.4g was required", scope.Achieved, p.rejected.Required),
	})
}

// notify tells the supervisor of the calls that were rejected since it was last told.
func (p *pair[In, Out]) notify() {
	if p.rejected.Calls > 0 && p.w.rejected != nil {
		p.rejected.Component, p.rejected.Task = p.c.Name, p.index
		p.w.rejected(p.rejected)
		p.w.sent.performance.Add(1)
	}
	p.rejected.Calls, p.notified = 0, p.now
}

// rootless returns the header of work that speaks for the epochs from the given one on.
func (t *task) rootless(from uint64) wire.Header {
	return wire.Header{
		Ticket: wire.Ticket{Seq: from, Token: wire.FullToken},
		Terms:  wire.Terms{Deadline: deadline.Never, Level: 1, Owner: wire.NoOwner, Source: t.c.id},
	}
}

// callRootless makes a call that has no tuple, and returns with its result not yet concluded.
func (p *pair[In, Out]) callRootless(h wire.Header, epoch uint64, f func(*bolt.Call[Out]) error) error {
	p.flush()
	inv := p.inline
	p.prepare(inv, &h, epoch, p.lease())
	scope := inv.call.Scope()
	scope.Gathered, inv.header.Recalls = true, p.provenance.recalled // it says itself what it speaks for
	p.enter(inv)
	err := described(guard.Call(func() error { return f((*bolt.Call[Out])(&inv.call)) }))
	for i := 0; err == nil && i < len(inv.outputs); i++ {
		scope.Misfits = append(scope.Misfits, inv.outputs[i].sift()...)
	}
	err = inv.mailer.end(err)
	p.leave(inv)
	p.readClock()
	return err
}

// chore makes a call that emits nothing, under the same watch for hanging as any other.
func (p *pair[In, Out]) chore(f func(*bolt.Call[Out]) error) error {
	err := p.callRootless(p.rootless(p.in.marks.open), p.in.marks.open, f)
	p.reset(p.inline)
	return err
}
