package operator

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/column"
)

const (
	// maxRetrying is how many tuples may wait for another try before the task stops taking input.
	maxRetrying = 1024
	// The back-off doubles with each failure, maxDoublings times.
	maxDoublings = 6
)

// scheduleRetry queues a failed attempt again, and reports whether it did. The attempt must have tries left,
// and would have to start before a hard deadline. inv has made the call.
func (p *pair) scheduleRetry(a *attempt, inv *invocation) bool {
	options, h := &p.Component.Calls, &inv.header
	pause := options.Backoff << min(a.failures, maxDoublings)
	at := p.Now.Add(pause)
	if a.failures >= options.Retries || (h.Hard && at >= h.Deadline) {
		return false
	}
	again := *a
	again.header, again.failures = *h, a.failures+1
	again.values, again.at = column.Copy(inv.call.Input, 0, 1), 0
	again.header.Spend(p.Component.ID, pause)
	p.retries.Push(at, &again)
	p.in.Hold(a.epoch)
	p.Port.Keep(a.extra())
	return true
}

// retryAt returns when the next retry is due.
func (p *pair) retryAt() deadline.Instant {
	if p.retries.Len() == 0 {
		return deadline.Never
	}
	at, _ := p.retries.Min()
	return at
}

// mayRetry reports whether there is room for a retry. Like an urgent tuple in the queue, an urgent retry does not wait
// for the credit that ordinary tuples have used up, and takes those that are due before it along.
func (p *pair) mayRetry() bool {
	switch {
	case p.saturated():
		return false
	case !p.in.Blocked():
		return true
	}
	for a := range p.retries.Values() {
		if p.Env.Graph.Rank(&a.header.Terms) > 0 {
			return !p.Port.Blocked(true)
		}
	}
	return false
}

func (p *pair) retry() {
	_, a := p.retries.Pop()
	p.in.Release(a.epoch)
	p.Port.LetGo(a.extra())
	p.Stats.Retries++
	p.consider(a)
}

// expireRetries gives up the retries that a busy task did not get to, and returns the next hard
// deadline of the rest.
func (p *pair) expireRetries() deadline.Instant {
	due := deadline.Never
	p.retries.DeleteFunc(func(a *attempt) bool {
		dropped := p.dropsWaiting(a, &due)
		if dropped {
			p.in.Release(a.epoch)
		}
		return dropped
	})
	return due
}

// dropsWaiting ends an attempt that has yet to start if it has been cancelled or has expired, and reports whether
// it did. Otherwise it brings due forward to the attempt's hard deadline.
func (p *pair) dropsWaiting(a *attempt, due *deadline.Instant) bool {
	switch h := &a.header; {
	case p.cancelled.Has(h):
		p.Stats.Cancelled++
	case !h.Hard:
		return false
	case h.Deadline < p.Now:
		p.Port.Expire(h, a.epoch)
	default:
		*due = min(*due, h.Deadline)
		return false
	}
	p.Port.LetGo(a.extra())
	return true
}

// awaitsRetry reports whether retries keep an epoch from ending.
func (p *pair) awaitsRetry(epoch uint64) bool {
	for a := range p.retries.Values() {
		if a.epoch <= epoch {
			return true
		}
	}
	return p.retries.Len() > 0 && p.laden()
}
