package engine

import (
	"container/heap"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

const (
	// maxRetrying is how many tuples may wait for another try before the task stops taking input.
	maxRetrying = 1024
	// The back-off doubles with each failure, maxDoublings times.
	maxDoublings = 6
)

// retries is a heap of attempts, by when they are due.
type retries[In any] []*attempt[In]

func (r retries[In]) Len() int           { return len(r) }
func (r retries[In]) Less(i, j int) bool { return r[i].at < r[j].at }
func (r retries[In]) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *retries[In]) Push(a any)        { *r = append(*r, a.(*attempt[In])) }

func (r *retries[In]) Pop() any {
	last := len(*r) - 1
	a := (*r)[last]
	(*r)[last], *r = nil, (*r)[:last]
	return a
}

func (r retries[In]) due() deadline.Instant {
	if len(r) == 0 {
		return deadline.Never
	}
	return r[0].at
}

// scheduleRetry queues a failed attempt again, if it has tries left and would start before a hard
// deadline. h is its header after the call.
func (p *pair[In, Out]) scheduleRetry(a *attempt[In], h *wire.Header) bool {
	pause := p.c.Calls.Backoff << min(a.failures, maxDoublings)
	at := p.now.Add(pause)
	if a.failures >= p.c.Calls.Retries || (h.Hard && at >= h.Deadline) {
		return false
	}
	again := *a
	again.header, again.failures, again.at = *h, a.failures+1, at
	again.header.Spend(p.c.id, pause)
	heap.Push(&p.retries, &again)
	p.in.hold(a.epoch)
	return true
}

func (p *pair[In, Out]) retry() {
	a := heap.Pop(&p.retries).(*attempt[In])
	p.in.release(a.epoch)
	p.stats.Retries++
	p.consider(a)
}

// expireRetries gives up the retries that a busy task did not get to, and returns the next hard
// deadline of the rest.
func (p *pair[In, Out]) expireRetries() deadline.Instant {
	due, kept := deadline.Never, p.retries[:0]
	for _, a := range p.retries {
		if a.header.Hard && a.header.Deadline < p.now {
			p.expire(&a.header, a.epoch)
			p.in.release(a.epoch)
			continue
		}
		if kept = append(kept, a); a.header.Hard {
			due = min(due, a.header.Deadline)
		}
	}
	if len(kept) < len(p.retries) {
		clear(p.retries[len(kept):])
		p.retries = kept
		heap.Init(&p.retries)
	}
	return due
}
