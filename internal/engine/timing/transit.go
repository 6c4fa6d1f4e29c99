package timing

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// link is what a worker knows of how long an edge's batches take to come from other workers.
type link struct {
	// latest is the time of the last batch with a deadline since the previous request, or 0.
	latest atomic.Int64
	// quickest is the least time that a batch has taken lately, or 0.
	quickest atomic.Int64
}

// Distance records the transit time of a batch, and returns how much of it was distance. The rest was queueing.
func (b *Budgets) Distance(edge uint32, transit time.Duration) time.Duration {
	l := &b.links[edge]
	quickest := min(int64(transit), cmp.Or(l.quickest.Load(), int64(transit)))
	l.quickest.Store(quickest)
	return time.Duration(quickest)
}

// NoteTransit has the deadline bolt told of the transit time of a batch with a deadline.
func (b *Budgets) NoteTransit(edge uint32, transit time.Duration) {
	b.links[edge].latest.Store(int64(transit))
}

func (b *Budgets) takeTransits() (transits []deadline.Transit) {
	for edge := range b.links {
		l := &b.links[edge]
		l.quickest.Store(min(l.quickest.Load()*17/16, int64(time.Minute))) // so that it follows a path that has grown longer
		if latest := l.latest.Swap(0); latest > 0 {
			transits = append(transits, deadline.Transit{Edge: edge, Time: time.Duration(latest)})
		}
	}
	return transits
}
