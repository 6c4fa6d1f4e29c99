package timing

import (
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// maxLimits is the most limits that one request carries.
const maxLimits = 256

// limits holds the time that the worker's traced roots had, since its previous request.
type limits struct {
	mu     sync.Mutex
	unsent []deadline.Limit
}

// NoteLimit has the deadline bolt told of the time that a root of a spout had, or 0 for no deadline.
func (b *Budgets) NoteLimit(spout uint16, within time.Duration) {
	l := &b.limits
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unsent) < maxLimits {
		l.unsent = append(l.unsent, deadline.Limit{Node: int(spout), Within: within})
	}
}

func (l *limits) take() (all []deadline.Limit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	all, l.unsent = l.unsent, nil
	return all
}
