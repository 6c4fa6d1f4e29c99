package operator

import (
	"errors"
	"io"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// invocation is the engine's side of a call, or of a stride of calls. It is reused for the next.
type invocation struct {
	call  typed.Call
	scope *call.Scope // the call's
	main  exchange.Output
	// outputs has main first, and lacks the side outputs that nothing reads. read also lacks main if nothing reads that.
	outputs, read []exchange.Buffer
	// sole is set if it is all of read.
	sole *exchange.Output

	header wire.Header
	epoch  uint64
	mailer *task.Mailer
	// tuples holds the invocations that stand for the call's tuples: this one, or one for each item of a batch.
	tuples []*invocation

	// stride has no tickets for a single call. hurry asks a stride to stop after the call that it is in.
	stride stride
	hurry  atomic.Bool
	// parts holds a ticket for each part of a single call that has returned. Only a call without a tuple has several.
	parts []wire.Ticket
	// timers is the most timers in the call, if it is a stride of those.
	timers int

	running bool
	fate    fate
	// holds is set while it keeps its epoch from ending. The task then has its tuple's extra weight in hand.
	holds bool
	extra int
	// In a bolt that hedges, number is not 0 during a first call, and rival links the calls on one tuple in a ring.
	number uint64
	rival  *invocation
	// executor is nil for a call on its own goroutine. release then tells the worker not to wait for that goroutine.
	executor *sched.Executor
	release  func()
	// excused is the part of its age for which it has waited in an outbox.
	age     sched.Age
	excused time.Duration
	// orphan is the bolt that was given up with the call, to be closed if that ever returns.
	orphan io.Closer
}

// fate is what has become of a call's tuple while the call ran.
type fate uint8

const (
	undecided fate = iota
	decided        // it has expired, been cancelled, or is left to another call, so the call's result does not count
	abandoned      // what is more, the task has gone on without the call
)

func (p *pair) newInvocation() *invocation {
	inv := &invocation{call: p.part.Types.NewCall(), stride: stride{watch: p.Env.Clock.Watch()}}
	inv.scope, inv.tuples = inv.call.Scope, append(inv.tuples, inv)
	scope := inv.scope
	scope.Host, scope.Header, scope.Tracer = p.Env, &inv.header, p.Env.Tracer
	if p.Env.Stamped {
		inv.mailer = task.NewMailer(p.Env, p.Component)
		scope.Host = inv.mailer
	}
	inv.main = p.out.NewOutput(&scope.Main)
	inv.outputs = []exchange.Buffer{&inv.main}
	scope.Sides = make([]call.Side, len(p.sides))
	for i, side := range p.part.Sides {
		own, outlet := &scope.Sides[i], p.sides[i]
		*own = call.Side{Name: side.Name, Type: side.Type, Emits: call.Emits{Values: side.Values.Empty()}, Unread: !outlet.HasReaders()}
		if !own.Unread {
			inv.outputs = append(inv.outputs, new(outlet.NewOutput(&own.Emits)))
		}
	}
	if p.dating != nil {
		inv.outputs = append(inv.outputs, &datedOutput{dating: p.dating, at: p.part.EventTime, emits: &scope.Main})
	}
	if inv.read = inv.outputs; !p.out.HasReaders() {
		inv.read = inv.read[1:]
	}
	if len(inv.read) == 1 {
		inv.sole, _ = inv.read[0].(*exchange.Output)
	}
	return inv
}

// prepare readies an invocation for a call on a tuple with the given header.
func (p *pair) prepare(inv *invocation, h *wire.Header, epoch uint64, lease *deadline.Lease) {
	inv.header, inv.epoch = *h, epoch
	inv.mailer.Begin(h.Source, epoch, p.replay.muted)
	p.provenance.recalled = p.provenance.recalled || h.Recalls
	inv.header.Recalls = h.Recalls || p.Component.Recalls()
	inv.fate, inv.stride.tickets, inv.parts, inv.excused = undecided, inv.stride.tickets[:0], inv.parts[:0], 0
	inv.age.Reset()
	s, told := inv.scope, p.toldTime()
	s.Lease, s.Deadline, s.Hard, s.Epoch = lease, h.Deadline, h.Hard, epoch
	s.PTuple = perfguard.PTuple{Guarantee: p.Env.Graph.Components[h.Source].Guarantee, Level: h.Level}
	s.Watermark, s.Horizon = told.watermark, told.horizon
	s.Begin(p.Now)
	if p.state != nil {
		p.state.begin(epoch)
		p.state.mayWait()
	}
}

// enter lets go of the task for the length of a call on its executor.
func (p *pair) enter(inv *invocation) {
	inv.running = true
	inv.executor = p.BeginCall()
}

// leave takes the task back, and reads the clock. If the call was given up as hung, the task has moved on
// to another goroutine, and this one ends here.
func (p *pair) leave(inv *invocation) {
	p.EndCall(inv.executor)
	inv.running = false
	if inv.fate == abandoned {
		p.UnlockAbandoned(inv.executor)
		if inv.orphan != nil {
			p.CloseQuietly(inv.orphan)
		}
		p.Env.Hung.Add(-1)
		runtime.Goexit()
	}
	p.ReadClock()
}

// launch runs one attempt: at once, or for an I/O bolt on a goroutine of its own.
func (p *pair) launch(a *attempt) {
	if p.Component.Calls.Waits == 0 {
		inv, user := p.inline, p.user
		p.prepareAttempt(inv, a)
		p.enter(inv)
		p.try(inv, user, a)
		return
	}
	inv := p.spareInvocation()
	p.ReadClock()
	if p.hedges != nil {
		p.hedges.begin(inv, a)
	}
	p.fly(inv, a)
}

// prepareAttempt readies an invocation for an attempt, and gives it its own copy of the value.
func (p *pair) prepareAttempt(inv *invocation, a *attempt) {
	inv.call.Input.Append(a.values, a.at, a.at+1)
	p.prepare(inv, &a.header, a.epoch, a.lease)
	inv.scope.Exact, inv.extra = true, a.extra()
	if a.header.Path.Spanned() {
		p.StartCallSpan(inv.scope)
	}
	if a.judged {
		inv.scope.PTuple.Guarantee = 0
		inv.mailer.Releases(p.shadow.callFor(a.result))
	}
}

// try makes a call that has been entered, and deals with its result. It returns with the lock held.
func (p *pair) try(inv *invocation, user instance, a *attempt) {
	scope := inv.scope
	var err error
	overdue := inv.executor == nil && scope.Hard && p.Env.Now() >= scope.Deadline // it passed as the goroutine started
	switch {
	case overdue:
	case a.withheld:
		err = guard.Describe(inv.execute(user.withheld))
	default:
		err = guard.Describe(inv.execute(user.execute))
	}
	err = inv.mailer.End(err)
	p.leave(inv)

	elapsed, ended := p.finish(inv, a, err, overdue)
	if !scope.Hedge { // the first call shows how long the tuple took
		p.measure(scope, 1, elapsed, ended)
	}
	p.reset(inv)
}

// finish deals with the result of an attempt. It returns how long that took, and what [pair.conclude] reports.
func (p *pair) finish(inv *invocation, a *attempt, err error, overdue bool) (elapsed time.Duration, ended bool) {
	scope, h := inv.scope, &inv.header
	if overdue || scope.TimedOut() { // a correction may have set the clock back since
		p.Now = max(p.Now, scope.Deadline)
	}
	err, elapsed = checkExecute(scope, err), p.Now.Sub(scope.Start)
	scope.Failed = err != nil
	p.Spend(h, elapsed, scope)
	if scope.Span != nil {
		p.EndCallSpan(scope, err)
	}
	if inv.fate == undecided && h.Hard && p.Now >= h.Deadline {
		p.Port.Expire(h, inv.epoch)
		p.dismiss(inv)
	}
	if p.hedges != nil {
		p.hedges.end(inv, err)
	}
	if inv.fate == undecided && err != nil && p.scheduleRetry(a, inv) {
		inv.fate = decided
	}
	return elapsed, p.conclude(inv, err)
}

// execute makes one call, and places what it emits.
func (inv *invocation) execute(method func(*typed.Call) error) (err error) {
	defer guard.Recover(&err)
	if err := method(&inv.call); err != nil {
		return err
	}
	return inv.place()
}

// place places what a call has emitted. It must be called under the guard.
func (inv *invocation) place() (err error) {
	for i := 0; err == nil && i < len(inv.outputs); i++ {
		err = inv.outputs[i].Place()
	}
	return err
}

// checkExecute returns the error of a call that was given a tuple.
func checkExecute(scope *call.Scope, err error) error {
	if err == nil && scope.Cumulative {
		return errors.New("only Tick, EndEpoch and OnTimer may call Cumulative")
	}
	return err
}

// callRootless makes a call that has no tuple, in an epoch. What it emits covers the epochs since from.
// Either [pair.concludeRootless] or [pair.reset] must follow.
func (p *pair) callRootless(from, epoch uint64, f func(bolt.Caller) error) error {
	p.Port.Flush()
	inv, h := p.inline, p.Rootless(from)
	p.prepare(inv, &h, epoch, p.Lease())
	scope := inv.scope
	scope.Gathered, inv.header.Recalls = true, p.provenance.recalled // the call says itself what it covers
	p.enter(inv)
	err := guard.Describe(guard.Call(func() error { return f(inv.call.Handle) }))
	for i := 0; err == nil && i < len(inv.outputs); i++ {
		scope.Misfits = append(scope.Misfits, inv.outputs[i].Sift()...)
	}
	err = inv.mailer.End(err)
	p.leave(inv)
	return err
}

// callSilent makes a call that emits nothing.
func (p *pair) callSilent(f func() error) error {
	err := p.callRootless(p.in.Epoch(), p.in.Epoch(), func(bolt.Caller) error { return f() })
	p.reset(p.inline)
	return err
}

// reset ends an invocation, and confirms the writes to keyed state that have not been undone.
func (p *pair) reset(inv *invocation) {
	for _, out := range inv.outputs {
		out.Reset()
	}
	inv.call.Input.Truncate(0)
	inv.scope.End()
	if p.state != nil {
		p.noteWrites(inv)
		p.state.confirm()
	}
}
