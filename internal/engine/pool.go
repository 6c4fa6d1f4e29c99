package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/admission"
	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/topology/spec"
)

const (
	// An application's use of slots is averaged over about usageSpan, and held against its share
	// every reviewEvery.
	usageSpan   = 250 * time.Millisecond
	reviewEvery = 5 * time.Millisecond
)

// pool shares a worker's executors between applications. It is guarded by the ready queue's lock.
//
// Every policy favours old work, so by itself it would reward a flood. Therefore an application that
// uses less than its fair share goes first once its work is pressed for time. A flood is then served
// only what the others leave, its queues grow, and its own window sheds the rest at the source.
type pool struct {
	policy       deadline.Policy
	applications []*application
	slots        float64
	reviewAt     deadline.Instant
	turns        uint64
	claims       []deadline.Claim // scratch
}

// application is what one worker keeps for an application of a pool.
type application struct {
	spec.Application
	index  int
	paused atomic.Bool
	// reading ends when its spouts should stop.
	reading context.Context
	drain   context.CancelFunc
	failure atomic.Pointer[string]

	ageing deadline.Ageing
	// running is how many executors it has had since changed, and usage their recent mean.
	running int
	changed deadline.Instant
	usage   float64
	// turn is the pool's count of turns at its latest.
	turn uint64
	// pressed says that it has been so since the last review, and entitled that it was below its share then.
	pressed, entitled bool
}

func (p *pool) init(w *Worker) {
	s := &w.program.spec
	p.policy, p.slots = cmp.Or(s.Policy, spec.DefaultPolicy), float64(w.slots)
	for i, plain := range s.Applications {
		a := &application{Application: plain, index: i, ageing: w.newAgeing()}
		a.reading, a.drain = context.WithCancel(w.reading)
		p.applications = append(p.applications, a)
	}
	for _, c := range w.components {
		if i := s.ApplicationIndex(c.Application); i >= 0 {
			c.app = p.applications[i]
		}
		for _, source := range c.spouts {
			if within := source.Source.Deadline - source.Source.Margin; within > 0 {
				c.target = min(cmp.Or(c.target, within), within)
			}
		}
	}
}

// occupy notes that the application has taken or left executors.
func (a *application) occupy(executors int, now deadline.Instant) {
	if now > a.changed {
		kept := math.Exp(-float64(now.Sub(a.changed)) / float64(usageSpan))
		a.usage, a.changed = kept*a.usage+(1-kept)*float64(a.running), now
	}
	a.running += executors
}

// before orders two applications that are both to go first. Their usage is no guide, since a flood
// that has just begun has used little.
func (a *application) before(other *application) bool {
	return cmp.Or(cmp.Compare(float64(a.running)/a.Weight, float64(other.running)/other.Weight), cmp.Compare(a.turn, other.turn)) < 0
}

func (p *pool) review(now deadline.Instant) {
	p.reviewAt, p.claims = now.Add(reviewEvery), p.claims[:0]
	for _, a := range p.applications {
		a.occupy(0, now)
		claim := deadline.Claim{Demand: a.usage, Weight: a.Weight}
		if a.pressed {
			claim.Demand = p.slots
		}
		a.pressed, p.claims = false, append(p.claims, claim)
	}
	for i, share := range deadline.FairShares(p.slots, p.claims) {
		p.applications[i].entitled = p.applications[i].usage < share
	}
}

// choose gives a turn to the ready task with the best claim. A spout's turn is short, and until it has had
// one the policy cannot see what it holds, so it goes before the other tasks of its application.
func (p *pool) choose(tasks []*task, now deadline.Instant) (best *task) {
	if now >= p.reviewAt {
		p.review(now)
	}
	var bestFirst bool
	var bestUrgency float64
	for _, t := range tasks {
		a := t.c.app
		work := deadline.Work{Age: now.Sub(t.standing.since), Target: t.c.target, Weight: a.Weight, Processing: t.lease().Delay}
		pressed := admission.Pressed(work, t.standing.hard)
		a.pressed = a.pressed || pressed
		first, urgency := a.entitled && (pressed || t.c.Kind == spec.Spout), p.policy.Urgency(work)
		better := urgency > bestUrgency
		if first && bestFirst && a != best.c.app {
			better = a.before(best.c.app)
		}
		if best == nil || first && !bestFirst || first == bestFirst && better {
			best, bestFirst, bestUrgency = t, first, urgency
		}
	}
	p.turns++
	best.c.app.turn = p.turns
	best.c.app.occupy(+1, now)
	if i := slices.IndexFunc(tasks, func(t *task) bool { return t.c.app == best.c.app && t.c.Kind == spec.Spout }); i >= 0 {
		return tasks[i]
	}
	return best
}

// PauseApplications pauses the named applications of a pool, and lets the others go on.
func (w *Worker) PauseApplications(names []string) {
	for _, a := range w.pool.applications {
		if paused := slices.Contains(names, a.Name); a.paused.Swap(paused) != paused {
			w.wakeAll()
		}
	}
}

// reading ends when the task, if it is a spout, should stop.
func (t *task) reading() context.Context {
	if t.c.app != nil {
		return t.c.app.reading
	}
	return t.w.reading
}

func (t *task) paused() bool {
	return (t.w.pausing.Load() || t.c.app != nil && t.c.app.paused.Load()) && t.reading().Err() == nil
}

// abort fails the worker for an error of the task's user code, and reports whether it did. In a pool
// only the task's application fails: its spouts here drain, and the others run on.
func (t *task) abort(err error) (stopped bool) {
	a := t.c.app
	if a == nil {
		t.w.fail(err)
		return true
	}
	if text := errorText(err); a.failure.CompareAndSwap(nil, &text) {
		t.w.log.Error("an application has failed, and drains", "application", a.Name, "error", text)
		a.drain()
		t.w.wakeAll()
	}
	return false
}

// report returns an entry for each application, to which its spouts add their figures.
func (p *pool) report() (all []stats.Application) {
	for _, a := range p.applications {
		if all = append(all, stats.Application{}); a.failure.Load() != nil {
			all[a.index].Failure = *a.failure.Load()
		}
	}
	return all
}
