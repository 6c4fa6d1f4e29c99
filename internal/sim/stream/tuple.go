package stream

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// scope is a root, or one branch of a fork: a set of tuples whose owner waits for all to end.
type scope struct {
	root   *root
	fork   *fork // nil for a root
	branch int
	owner  *task
	// pending counts its tuples that have not ended. Over is set once the owner has stopped waiting.
	pending int
	over    bool
	level   float64
	trail   wire.Trail
}

// cancelled reports whether the scope is in a branch that is no longer wanted.
func (s *scope) cancelled() bool {
	for ; s.fork != nil; s = s.fork.tuple.scope {
		if s.fork.decided {
			return true
		}
	}
	return false
}

// absorb takes back a tuple that was confirmed, and reports whether it was the last.
func (s *scope) absorb(ack *tuple) bool {
	s.level = min(s.level, ack.level)
	s.trail.Merge(ack.trail)
	s.pending--
	return s.pending == 0
}

type root struct {
	scope
	lineage.Cohort
	class   *class
	arrived deadline.Instant
	// detached is set if it only stands in for the root that a tuple has left.
	detached bool
	// place is its index among those that its spout has in flight.
	place int
	// elastic lists the calls in its branches that would stop if they were cancelled.
	elastic []*invocation
}

// tuple is one on its way to a task. Once it has ended, it goes to its owner as an ack.
type tuple struct {
	queue.Rank
	scope *scope
	level float64
	trail wire.Trail

	to *task
	// edge is nil for an ack. unread is its sender's count of the receiver's load, if one is kept.
	edge   *edge
	unread *int32
	// An ack has how its tuple ended, and who is to blame if it missed.
	outcome outcome.Outcome
	blame   uint16
	sent    deadline.Instant

	next *tuple
}

func (r *run) newTuple(from tuple) *tuple {
	t := r.spare
	if t == nil {
		t, r.tuples = new(tuple), r.tuples+1
	} else {
		r.spare = t.next
	}
	*t = from
	return t
}

func (r *run) free(t *tuple) { *t, r.spare = tuple{next: r.spare}, t }

// detach gives a tuple a root of its own, which has no deadline, and which its spout does not wait for.
func (t *tuple) detach() {
	own := &root{class: t.scope.root.class, arrived: t.scope.root.arrived, detached: true}
	own.Started, own.Deadline, own.scope = t.scope.root.Started, deadline.Never, scope{root: own, owner: t.scope.root.owner}
	t.Priority, t.scope = 0, &own.scope
}

// dequeued accounts for a tuple's wait at the task that has taken it up.
func (t *tuple) dequeued(now deadline.Instant) (waited time.Duration) {
	if t.unread != nil {
		*t.unread--
		t.unread = nil
	}
	t.trail.Wait(t.to.id, now.Sub(t.Since))
	return now.Sub(t.Since)
}

// expiry returns when the tuple may no longer reach a bolt.
func (t *tuple) expiry() deadline.Instant {
	if root := t.scope.root; root.Hard {
		return root.Deadline
	}
	return deadline.Never
}

// ack has a task send a tuple back to its owner, with Complete if it was confirmed.
func (r *run) ack(by *task, t *tuple, end outcome.Outcome) {
	if t.scope.fork == nil && t.scope.root.detached {
		r.free(t)
		return
	}
	t.to, t.edge, t.outcome, t.blame = t.scope.owner, nil, end, by.id
	if end == outcome.Expired {
		t.blame = t.trail.Slowest
	}
	r.gather(by, t)
}

// gather adds a tuple to those that a task sends next.
func (r *run) gather(by *task, t *tuple) {
	by.outbox = append(by.outbox, t)
	by.sendBy = min(by.sendBy, exchange.SendBy(t.scope.root.Priority, t.expiry(), r.now))
}

// flush sends what a task has gathered. What leaves together arrives together.
func (r *run) flush(by *task) {
	if len(by.outbox) == 0 {
		return
	}
	local, remote := r.local.Draw(r.dice), r.remote.Draw(r.dice)
	if by.worker.idle == 0 { // the local delay is that of waking an executor
		local = 0
	}
	for _, t := range by.outbox {
		delay := local
		t.sent, t.Since = r.now, r.now
		if t.to.worker != by.worker { // the time on the network is not time in a queue
			delay, t.Since = remote, r.now.Add(remote)
			if t.edge != nil {
				t.edge.transit = remote
			}
		}
		if delay == 0 {
			t.happen(r)
		} else {
			r.agenda.Push(r.now.Add(delay), t)
		}
	}
	by.outbox, by.sendBy = by.outbox[:0], deadline.Never
}

// happen delivers the tuple.
func (t *tuple) happen(r *run) {
	to := t.to
	if t.edge == nil {
		to.acks = append(to.acks, t)
	} else {
		to.inbox.push(t)
		if t.Priority > 0 { // a turn that is under way takes it in
			to.collected = to.inbox.size
		}
		r.watch(to, t.expiry())
	}
	r.wake(to)
}
