package operator

import (
	"cmp"
	"context"
	"errors"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/state/outbox"
)

// batcher is the [trigger] that gathers a batch bolt's tuples, and makes its calls.
//
// It gathers tuples only while the pair may start a call, so under overload they wait in the inbox, in its
// order. They hold no epoch: they leave, ahead of its end, as soon as it waits for nothing else.
type batcher struct {
	pair     *pair
	policy   timing.Batcher
	gathered []attempt
	values   column.Column // parallel to them
}

func (b *batcher) add(a *attempt) {
	if len(b.gathered) == 0 {
		b.policy.Begin()
	}
	b.policy.Add(&a.header.Terms, a.lease, a.since, b.pair.Now)
	a.since = b.pair.Now
	b.values.Append(a.values, a.at, a.at+1)
	b.gathered = append(b.gathered, *a)
	b.pair.Port.Keep(a.extra())
}

func (b *batcher) alarm() deadline.Instant {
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

// sweep drops the gathered tuples that have expired or been cancelled, and returns the others' next hard deadline.
func (b *batcher) sweep() deadline.Instant {
	due, kept := deadline.Never, b.gathered[:0]
	for i := range b.gathered {
		if a := &b.gathered[i]; b.pair.dropsWaiting(a, &due) {
			b.values.Delete(len(kept))
		} else {
			kept = append(kept, *a)
		}
	}
	b.gathered = kept
	return due
}

func (b *batcher) step() bool {
	p := b.pair
	if b.alarm() > p.Now {
		return false
	}
	p.ReadClock()
	b.sweep()
	attempts, user := b.gathered, p.user.code
	b.gathered = make([]attempt, 0, len(attempts))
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
func (b *batcher) prepare(whole *invocation, attempts []attempt) *invocation {
	p, h := b.pair, b.pair.Rootless(0)
	p.prepare(whole, &h, p.in.Epoch(), p.Lease())
	scope := whole.scope
	whole.tuples, scope.Hard, scope.Deadline = whole.tuples[:0], true, p.Now
	for i := range attempts {
		a, item := &attempts[i], p.spareInvocation()
		a.values, a.at = b.values, i
		a.header.Spend(p.Component.ID, p.Now.Sub(a.since))
		p.prepareAttempt(item, a)
		p.Port.LetGo(a.extra()) // its invocation has it from here on
		p.holdEpoch(item)
		whole.tuples = append(whole.tuples, item)
		scope.Hard, scope.Deadline = scope.Hard && a.header.Hard, max(scope.Deadline, a.header.Deadline)
	}
	b.values.Truncate(0)
	return whole
}

// try is [pair.try] for a batch.
func (b *batcher) try(whole *invocation, user any, attempts []attempt) {
	p, scope, began := b.pair, whole.scope, b.pair.Env.Now()
	overdue := func(item *invocation) bool { return item.scope.Hard && began >= item.scope.Deadline }
	items, errs := make([]*typed.Call, 0, len(attempts)), make([]error, len(attempts))
	for _, item := range whole.tuples {
		if !overdue(item) {
			items = append(items, &item.call)
		}
	}
	var err error
	if len(items) > 0 {
		ctx := task.WithDeliver(scope.Context(), refuseDelivery)
		err = guard.Describe(guard.Call(func() error { return p.part.Batched(ctx, user, items) }))
	}
	for i, item := range whole.tuples {
		errs[i], item.scope.Failure = cmp.Or(guard.Describe(item.scope.Failure), err), nil
		if errs[i] == nil {
			errs[i] = guard.Describe(guard.Call(item.place))
		}
		errs[i] = item.mailer.End(errs[i])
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
		p.count(urgent.scope, len(items), elapsed)
		p.sample(urgent.scope, elapsed, silent)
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
