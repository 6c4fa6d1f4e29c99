package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/state/outbox"
)

// Batched is the code of a batch bolt. It is a [NewBatcher], behind an interface so that programs compile this
// file only for their batch bolts.
type Batched[In, Out any] interface {
	newBolt() any
	open(p *pair[In, Out]) batches[In]
}

// batches is the [trigger] that gathers a batch bolt's tuples, and makes its calls.
type batches[In any] interface {
	trigger
	add(a *attempt[In])
	// sweep drops the gathered tuples that have expired or been cancelled, and returns the others' next hard deadline.
	sweep() deadline.Instant
}

// NewBatcher is the constructor of a batch bolt.
type NewBatcher[In, Out any] func() bolt.Batcher[In, Out]

func (f NewBatcher[In, Out]) newBolt() any { return f() }

func (NewBatcher[In, Out]) open(p *pair[In, Out]) batches[In] {
	return &batcher[In, Out]{pair: p, policy: timing.NewBatcher(p.Component.Calls.BatchWait, p.Component.Calls.Length)}
}

// batcher gathers tuples only while the pair may start a call, so under overload they wait in the inbox, in its
// order. They hold no epoch: they leave, ahead of its end, as soon as it waits for nothing else.
type batcher[In, Out any] struct {
	pair     *pair[In, Out]
	policy   timing.Batcher
	gathered []attempt[In]
}

func (b *batcher[In, Out]) add(a *attempt[In]) {
	if len(b.gathered) == 0 {
		b.policy.Begin()
	}
	b.policy.Add(&a.header.Terms, a.lease, a.since, b.pair.Now)
	a.since = b.pair.Now
	b.gathered = append(b.gathered, *a)
	b.pair.Port.Keep(a.extra())
}

func (b *batcher[In, Out]) alarm() deadline.Instant {
	switch p := b.pair; {
	case len(b.gathered) == 0:
		return deadline.Never
	case len(b.gathered) == p.Component.Calls.Batch, p.in.Complete(), p.in.Blocked(), p.laden():
		return p.Now
	case p.hasInput(): // which costs no wait
		return deadline.Never
	case p.in.Ended():
		return p.Now
	}
	return b.policy.Due()
}

func (b *batcher[In, Out]) sweep() deadline.Instant {
	p, due := b.pair, deadline.Never
	b.gathered = slices.DeleteFunc(b.gathered, func(a attempt[In]) bool { return p.dropsWaiting(&a, &due) })
	return due
}

func (b *batcher[In, Out]) step() bool {
	p := b.pair
	if b.alarm() > p.Now {
		return false
	}
	p.ReadClock()
	b.sweep()
	attempts, user := b.gathered, p.user.code.(bolt.Batcher[In, Out])
	b.gathered = make([]attempt[In], 0, len(attempts))
	switch {
	case len(attempts) == 0:
	case p.Component.Calls.Waits == 0:
		p.Port.Flush()
		whole := b.prepare(p.inline, attempts)
		p.enter(whole)
		b.try(whole, user, attempts)
	default:
		whole := b.prepare(p.spareInvocation(), attempts)
		p.takeOff(whole)
		go func(release func()) {
			defer release()
			b.try(whole, user, attempts)
			p.land(whole)
		}(whole.release)
	}
	return true
}

// prepare readies the invocation of a whole batch, and one for each tuple. The batch lasts as long as its most
// patient tuple.
func (b *batcher[In, Out]) prepare(whole *invocation[Out], attempts []attempt[In]) *invocation[Out] {
	p, h := b.pair, b.pair.Rootless(0)
	p.prepare(whole, &h, p.in.Epoch(), p.Lease())
	scope := whole.call.Scope()
	whole.tuples, scope.Hard, scope.Deadline = whole.tuples[:0], true, p.Now
	for i := range attempts {
		a, item := &attempts[i], p.spareInvocation()
		a.header.Spend(p.Component.ID, p.Now.Sub(a.since))
		p.prepareAttempt(item, a)
		p.Port.LetGo(a.extra()) // its invocation has it from here on
		p.holdEpoch(item)
		whole.tuples = append(whole.tuples, item)
		scope.Hard, scope.Deadline = scope.Hard && a.header.Hard, max(scope.Deadline, a.header.Deadline)
	}
	return whole
}

// try is [pair.try] for a batch.
func (b *batcher[In, Out]) try(whole *invocation[Out], user bolt.Batcher[In, Out], attempts []attempt[In]) {
	p, scope, began := b.pair, whole.call.Scope(), b.pair.Env.Now()
	overdue := func(item *invocation[Out]) bool { return item.call.Scope().Hard && began >= item.call.Scope().Deadline }
	items, errs := make([]bolt.Item[In, Out], 0, len(attempts)), make([]error, len(attempts))
	for i, item := range whole.tuples {
		if !overdue(item) {
			items = append(items, bolt.Item[In, Out]{Value: attempts[i].value, Call: (*bolt.Call[Out])(&item.call)})
		}
	}
	var err error
	if len(items) > 0 {
		ctx := task.WithDeliver(scope.Context(), refuseDelivery)
		err = guard.Describe(guard.Call(func() error { return user.ExecuteBatch(ctx, items) }))
	}
	for i, item := range whole.tuples {
		errs[i] = cmp.Or(guard.Describe(item.call.TakeFailure()), err)
		if errs[i] == nil {
			errs[i] = guard.Describe(guard.Call(item.place))
		}
		errs[i] = item.mailer.end(errs[i])
	}
	p.leave(whole)

	urgent, silent := whole.tuples[0], false
	for i, item := range whole.tuples {
		_, ended := p.finish(item, &attempts[i], errs[i], overdue(item) || scope.TimedOut())
		if item.header.Deadline <= urgent.header.Deadline {
			urgent, silent = item, ended
		}
	}
	if elapsed := p.Now.Sub(scope.Start); len(items) > 0 {
		p.Stats.Batches++
		p.count(urgent.call.Scope(), len(items), elapsed)
		p.sample(urgent.call.Scope(), elapsed, silent)
		b.policy.Called(elapsed)
	}
	for _, item := range whole.tuples {
		p.reset(item)
		p.recycle(item)
	}
	whole.tuples = append(whole.tuples[:0], whole)
	p.reset(whole)
}

// refuseDelivery keeps a value from an outbox, which must know its epoch to count it once.
func refuseDelivery(context.Context, outbox.Value) error {
	return errors.New("the context is that of a whole batch; use the Context of the item that the value belongs to")
}
