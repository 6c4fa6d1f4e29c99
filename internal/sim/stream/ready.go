package stream

import (
	"slices"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/admission"
)

// choosy reports whether an arbiter gives out the turns. Otherwise they go in order.
func (r *run) choosy() bool { return r.ranked || len(r.Applications) > 0 }

func (r *run) enqueue(t *task) {
	t.scheduled, t.readySince, t.worker.ready = true, r.now, append(t.worker.ready, t)
}

// choose takes the next task off a worker's ready queue.
func (r *run) choose(w *worker) *task {
	at := 0
	if r.choosy() {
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

// waitingWork returns the tuples that a task has yet to take up.
func (t *task) waitingWork() *line {
	if t.source != nil {
		return &t.source.backlog
	}
	return &t.inbox
}

func (r *run) bid(t *task) admission.Bid {
	work, since := t.waitingWork(), t.readySince
	b := admission.Bid{Application: t.application, Priority: work.priority(), Spout: t.source != nil}
	if work.size > 0 {
		_, oldest := work.heads()
		root := oldest.first.scope.root
		since, b.Hard = min(since, oldest.first.Since), root.owner.Live && root.class.within > 0
		if len(r.Applications) > 0 && !b.Spout { // a tuple's age is that of its root
			since = min(since, root.started)
		}
	}
	b.Work = deadline.Work{Age: r.now.Sub(since), Target: t.target, Processing: r.leases[t.id].Delay}
	return b
}

// yields reports whether a task that has made a step is to end its turn for a more urgent one.
func (r *run) yields(t *task) bool {
	if !r.ranked || t.steps == turnSteps {
		return false
	}
	own := t.waitingWork().priority()
	return slices.ContainsFunc(t.worker.ready, func(other *task) bool { return other.waitingWork().priority() > own })
}
