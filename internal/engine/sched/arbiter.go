package sched

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/spec"
)

const (
	// An application's use of slots is averaged over about usageSpan, and held against its share
	// every reviewEvery.
	usageSpan   = 250 * time.Millisecond
	reviewEvery = 5 * time.Millisecond
)

// Arbiter says which of a worker's ready tasks gets a turn, where tuples have priorities or the
// applications of a pool share the executors.
//
// Every policy favours old work, so by itself it would reward a flood. Therefore an application that
// uses less than its fair share goes first once its work is pressed for time. A flood is then served
// only what the others leave, its queues grow, and its own window sheds the rest at the source.
type Arbiter struct {
	policy   deadline.Policy
	slots    float64
	accounts []account
	claims   []deadline.Claim // scratch; empty outside a pool
	turns    uint64
	reviewAt deadline.Instant
}

// account is what the arbiter keeps for one application, or for a whole topology that is no pool.
type account struct {
	weight float64
	ageing queue.Ageing
	// turn is the number of its latest turn among the arbiter's turns.
	turn uint64
	// running is how many executors it has had since changed, and usage their recent mean.
	running int
	changed deadline.Instant
	usage   float64
	// pressed is set if its work has been pressed for time since the last review, and entitled if it was below its share then.
	pressed, entitled bool
}

// NewArbiter returns the arbiter of a worker that has so many slots.
func NewArbiter(s *spec.Spec, slots int) Arbiter {
	a := Arbiter{
		policy: cmp.Or(s.Policy, spec.DefaultPolicy), slots: float64(slots),
		accounts: make([]account, max(len(s.Applications), 1)), claims: make([]deadline.Claim, len(s.Applications)),
	}
	for i := range a.accounts {
		a.accounts[i].ageing.After = s.AgeingAfter()
	}
	for i, application := range s.Applications {
		a.accounts[i].weight = application.Weight
	}
	return a
}

// occupy notes that an application has taken or left executors.
func (a *Arbiter) occupy(c *account, executors int, now deadline.Instant) {
	if now > c.changed && len(a.claims) > 0 {
		kept := math.Exp(-float64(now.Sub(c.changed)) / float64(usageSpan))
		c.usage, c.changed = kept*c.usage+(1-kept)*float64(c.running), now
	}
	c.running += executors
}

func (a *Arbiter) review(now deadline.Instant) {
	a.reviewAt = now.Add(reviewEvery)
	for i := range a.accounts {
		c := &a.accounts[i]
		a.occupy(c, 0, now)
		a.claims[i] = deadline.Claim{Demand: c.usage, Weight: c.weight}
		if c.pressed {
			a.claims[i].Demand = a.slots
		}
		c.pressed = false
	}
	for i, share := range deadline.FairShares(a.slots, a.claims) {
		a.accounts[i].entitled = a.accounts[i].usage < share
	}
}

// Bid describes a task that is ready.
type Bid struct {
	// Application is 0 outside a pool.
	Application int
	// Work is the task's oldest work, and Hard is set if that has a hard deadline. The arbiter fills in the weight.
	Work deadline.Work
	Hard bool
	// Priority is the highest among the task's tuples.
	Priority uint32
	Spout    bool
}

// NewBid returns the bid of a component's task, whose waiting tuples make the given demand.
func NewBid(c *graph.Component, d queue.Demand, lease *deadline.Lease, now deadline.Instant) Bid {
	return Bid{
		Application: max(c.App, 0), Priority: d.Priority, Hard: d.Hard, Spout: c.Kind == spec.Spout,
		Work: deadline.Work{Age: now.Sub(d.Since), Target: cmp.Or(d.Limit, c.Target), Processing: lease.Delay},
	}
}

// Choose returns the index of the bid that gets a turn. The bids are in the order in which they came. In a
// pool the policy picks the application first. Priority then picks the task.
func (a *Arbiter) Choose(bids []Bid, now deadline.Instant) (chosen int) {
	if len(a.claims) > 0 {
		chosen = a.best(bids, now)
	}
	application, oldest := bids[chosen].Application, chosen
	for i := range bids {
		if b := &bids[i]; b.Application == application {
			if b.Priority > bids[chosen].Priority {
				chosen = i
			}
			if b.Work.Age > bids[oldest].Work.Age {
				oldest = i
			}
		}
	}
	c := &a.accounts[application]
	a.turns++
	c.turn = a.turns
	a.occupy(c, +1, now)
	if bids[chosen].Priority > 0 && c.ageing.OldestFirst(bids[oldest].Work.Age) {
		return oldest
	}
	return chosen
}

// Release notes that a turn of a component's task has ended.
func (a *Arbiter) Release(c *graph.Component, now deadline.Instant) {
	a.occupy(&a.accounts[max(c.App, 0)], -1, now)
}

// best returns the bid with the best claim in a pool. A spout's turn is short, and until it has had one
// the policy cannot see what it holds, so it goes before the other tasks of its application.
func (a *Arbiter) best(bids []Bid, now deadline.Instant) (best int) {
	if now >= a.reviewAt {
		a.review(now)
	}
	var bestFirst bool
	var bestUrgency float64
	for i, b := range bids {
		c := &a.accounts[b.Application]
		b.Work.Weight = c.weight
		pressed := ingest.Pressed(b.Work, b.Hard)
		c.pressed = c.pressed || pressed
		first, urgency := c.entitled && (pressed || b.Spout), a.policy.Urgency(b.Work)
		better := urgency > bestUrgency
		if rival := &a.accounts[bids[best].Application]; first && bestFirst && c != rival {
			better = c.before(rival)
		}
		if i == 0 || first && !bestFirst || first == bestFirst && better {
			best, bestFirst, bestUrgency = i, first, urgency
		}
	}
	if i := slices.IndexFunc(bids, func(b Bid) bool { return b.Spout && b.Application == bids[best].Application }); i >= 0 {
		return i
	}
	return best
}

// before orders two applications that are both to go first. Their usage is no guide, since a flood
// that has just begun has used little.
func (c *account) before(other *account) bool {
	return cmp.Or(cmp.Compare(float64(c.running)/c.weight, float64(other.running)/other.weight), cmp.Compare(c.turn, other.turn)) < 0
}
