package stream

import (
	"slices"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/sched"
)

// arbitrated reports whether an arbiter gives out the turns. Otherwise they go in order.
func (r *run) arbitrated() bool { return r.ranked || len(r.Applications) > 0 }

func (r *run) enqueue(t *task) {
	t.scheduled, t.readySince, t.worker.ready = true, r.now, append(t.worker.ready, t)
}

// choose takes the next task off a worker's ready queue.
func (r *run) choose(w *worker) *task {
	at := 0
	if r.arbitrated() {
		r.bids = r.bids[:0]
		for _, t := range w.ready {
			r.bids = append(r.bids, r.bid(t))
		}
		at = w.arbiter.Choose(r.bids, r.now)
	}
	t := w.ready[at]
	w.ready = slices.Delete(w.ready, at, at+1)
	return t
}

// demand sums up the tuples that a task has yet to take up. In a pool, a tuple is as old as its root.
func (r *run) demand(t *task) queue.Demand {
	if t.source != nil {
		return t.source.feed.Demand()
	}
	if t.inbox.size == 0 {
		return queue.Demand{Since: deadline.Never}
	}
	best, oldest := t.inbox.heads()
	root := oldest.first.scope.root
	d := queue.Demand{Priority: best.priority, Since: oldest.first.Since, Hard: root.Hard}
	if len(r.Applications) > 0 {
		d.Since, d.Limit = min(d.Since, root.Started), root.Limit()
	}
	return d
}

func (r *run) bid(t *task) sched.Bid {
	d := r.demand(t)
	d.Priority, d.Since = max(d.Priority, t.placed.LeastRank), min(d.Since, t.readySince)
	return sched.NewBid(t.placed, d, &r.leases[t.id], r.now)
}

// yields reports whether a task that has made a step is to end its turn for a more urgent one.
func (r *run) yields(t *task) bool {
	if !r.ranked || t.steps == sched.TurnSteps {
		return false
	}
	own := r.demand(t).Priority
	return slices.ContainsFunc(t.worker.ready, func(other *task) bool { return r.demand(other).Priority > own })
}
