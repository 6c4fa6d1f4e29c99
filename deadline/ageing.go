package deadline

import "time"

// Rank is a tuple's place in a queue.
type Rank struct {
	// Priority is that of its root. Ordinary tuples have 0.
	Priority uint32
	// Since is when it began to wait.
	Since Instant
}

// Before reports whether r is served before other: the higher priority, and then the older.
func (r Rank) Before(other Rank) bool {
	if r.Priority != other.Priority {
		return r.Priority > other.Priority
	}
	return r.Since < other.Since
}

// DefaultAgeing is how long a tuple may be passed over, unless its topology says otherwise.
const DefaultAgeing = time.Second

// Ageing keeps a queue that is served by [Rank] from starving its least urgent. While the oldest
// tuple has waited for After or more, it gets every other turn. So a tuple that has n older ones
// before it when it comes of age is served within 2(n+1) turns, and a standing backlog of old
// tuples still leaves half of the turns to urgent ones.
//
// Each queue needs its own.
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
