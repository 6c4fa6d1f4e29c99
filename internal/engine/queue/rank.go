package queue

import (
	"time"

	"github.com/gale-stream/gale/deadline"
)

// Rank is a tuple's place in a queue.
type Rank struct {
	// Priority is its root's. Ordinary tuples have 0.
	Priority uint32
	// Since is when it began to wait.
	Since deadline.Instant
}

// Before reports whether r is served before other: the higher priority, and then the older.
func (r Rank) Before(other Rank) bool {
	if r.Priority != other.Priority {
		return r.Priority > other.Priority
	}
	return r.Since < other.Since
}

// Ageing keeps a queue that is served by [Rank] from starving its least urgent tuples. While the oldest
// tuple has waited for After or more, it gets every other turn. So a tuple that has n older ones
// before it when it comes of age is served within 2(n+1) turns, and a standing backlog of old
// tuples still leaves half of the turns to urgent ones.
//
// Each queue needs its own Ageing.
type Ageing struct {
	After time.Duration

	served bool // the last turn went to the oldest
}

// OldestFirst is asked once for each turn, with how long the queue's oldest tuple has waited. It
// reports whether that tuple gets the turn. If not, the first by rank does.
func (a *Ageing) OldestFirst(waited time.Duration) bool {
	a.served = waited >= a.After && !a.served
	return a.served
}

// Demand sums up the tuples that wait in a queue.
type Demand struct {
	// Priority is the highest among them.
	Priority uint32
	// Since is when the oldest began to wait, or Never if there is none. Limit is the time that its root has in
	// all, or 0 if that is not known, and Hard says whether its deadline is hard.
	Since deadline.Instant
	Limit time.Duration
	Hard  bool
}

// Add takes in the tuples of another queue.
func (d *Demand) Add(other Demand) {
	d.Priority = max(d.Priority, other.Priority)
	if other.Since < d.Since {
		d.Since, d.Limit, d.Hard = other.Since, other.Limit, other.Hard
	}
}
