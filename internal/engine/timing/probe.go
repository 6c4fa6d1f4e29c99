package timing

import (
	"time"

	"github.com/gale-stream/gale/deadline"
)

// probeEvery is how often a tuple is run although it seems to have too little time left.
const probeEvery = 20 * time.Millisecond

// Probe decides whether one task's tuples have enough time left to be worth running. Now and then it
// runs one that seems not to, so that a bad estimate corrects itself. It is pure.
type Probe struct{ last deadline.Instant }

// Hopeless reports whether a tuple with a hard deadline is to be given up without a call.
func (p *Probe) Hopeless(due deadline.Instant, lease *deadline.Lease, now deadline.Instant) bool {
	switch left := due.Sub(now); {
	case left <= 0:
		return true
	case left >= lease.Floor:
		return false
	case now.Sub(p.last) < probeEvery:
		return true
	}
	p.last = now
	return false
}
