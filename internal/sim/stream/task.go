package stream

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/outcome"
)

// task is one instance of a stage.
type task struct {
	*stage
	index  int
	worker *worker
	source *source // of a spout
	speed  float64 // on its supervisor

	inbox  line
	acks   []*tuple
	outbox []*tuple
	sendBy deadline.Instant

	// scheduled is set while it is ready or has its turn, and woken if mail has come since that began.
	scheduled, woken     bool
	readySince, turnEnds deadline.Instant
	// steps counts down those of the turn, and collected the tuples that it began with.
	steps, collected int

	// flying counts the calls of an I/O bolt that are under way.
	flying    int
	spent     *invocation // can be used again
	lastCall  time.Duration
	probe     timing.Probe
	inspectAt deadline.Instant
	// busy is its time on executors, and waiting that in the calls of an I/O bolt.
	busy, waiting time.Duration
}

// wake makes sure that a task gets a turn.
func (r *run) wake(t *task) {
	if t.woken = true; !t.scheduled {
		r.enqueue(t)
		r.summon(t.worker)
	}
}

// summon has the worker's idle executors look for work, once the current event is over.
func (r *run) summon(w *worker) {
	if !w.summoned && w.idle > 0 && len(w.ready) > 0 {
		w.summoned, r.summoned = true, append(r.summoned, w)
	}
}

// dispatch gives turns until no executor that is idle has a task that is ready.
func (r *run) dispatch() error {
	for i, turns := 0, 0; i < len(r.summoned); i++ {
		w := r.summoned[i]
		for ; w.idle > 0 && len(w.ready) > 0; turns++ {
			if r.tuples > maxTuples {
				return r.errCrowded()
			}
			if turns > maxTuples {
				return fmt.Errorf("after %v, tuples flow without any time passing; give the spouts an overhead", time.Duration(r.now))
			}
			t := r.choose(w)
			w.idle--
			t.woken, t.turnEnds, t.steps, t.collected = false, r.now.Add(sched.TurnTime), sched.TurnSteps, t.inbox.size
			r.acknowledge(t)
			r.work(t)
		}
		w.summoned = false
	}
	r.summoned = r.summoned[:0]
	return nil
}

// acknowledge hands a spout or a gate the acks that have come.
func (r *run) acknowledge(t *task) {
	for _, ack := range t.acks {
		switch {
		case ack.scope.over:
		case t.source != nil:
			t.source.returned(r, ack)
		default:
			r.returned(t, ack)
		}
		r.free(ack)
	}
	if t.source != nil && len(t.acks) > 0 {
		t.source.feed.Adjust(r.now)
	}
	t.acks = t.acks[:0]
}

// work goes on with a task's turn, until a step takes time or the turn is over.
func (r *run) work(t *task) {
	more := true
	for more && t.steps > 0 && r.now < t.turnEnds && !r.yields(t) {
		if r.now >= t.sendBy {
			r.flush(t)
		}
		t.steps--
		var next step
		if next, more = r.step(t); next.takes > 0 {
			r.occupy(t, next)
			return
		}
	}
	r.flush(t)
	t.worker.idle++
	if r.arbitrated() {
		t.worker.arbiter.Release(t.placed, r.now)
	}
	if t.scheduled = false; more || t.woken {
		r.enqueue(t)
	}
	r.summon(t.worker)
}

// step does a short piece of a task's work, and reports whether it found any.
func (r *run) step(t *task) (step, bool) {
	if t.source != nil {
		admitted, worked := t.source.step(r)
		return step{takes: t.scale(t.Overhead) * time.Duration(admitted)}, worked
	}
	if min(t.collected, t.inbox.size) == 0 || (t.Waits > 0 && t.flying == t.Waits) {
		return step{}, false
	}
	t.collected--
	in := t.inbox.pop(r.now)
	waited, overhead := in.dequeued(r.now), step{takes: t.scale(t.Overhead)}
	switch {
	case in.scope.cancelled():
		r.free(in)
		return step{}, true
	case r.hopeless(t, in):
		r.ack(t, in, outcome.Expired)
		return step{}, true
	}
	r.countCall(t, waited)
	if t.Kind.IsGate() {
		r.fork(t, in)
		return overhead, true
	}
	return r.invoke(t, in, overhead), true
}

func (t *task) adapt() { t.speed = cmp.Or(t.Speeds[t.worker.host.Class], 1) }

// scale returns how long something takes on the task's supervisor.
func (t *task) scale(d time.Duration) time.Duration {
	return time.Duration(float64(d) / t.speed)
}

// watch sees to it that a task's queue is swept soon after the given expiry.
func (r *run) watch(t *task, expiry deadline.Instant) {
	if expiry == deadline.Never {
		return
	}
	if at := max(expiry+1, r.now.Add(sched.MinRest)); at.Add(sched.MinRest) < t.inspectAt {
		t.inspectAt = at
		r.agenda.Push(at, (*inspection)(t))
	}
}

// inspection is the event in which the watchdog expires what waits in a task's queue.
type inspection task

func (p *inspection) happen(r *run) {
	t := (*task)(p)
	if t.inspectAt != r.now {
		return
	}
	before := t.inbox.size
	t.inspectAt = deadline.Never
	r.watch(t, t.inbox.sweep(r.now, (*tuple).expiry, func(in *tuple) {
		in.dequeued(r.now)
		r.ack(t, in, outcome.Expired)
	}))
	if t.inbox.size < before {
		r.flush(t)
	}
}
