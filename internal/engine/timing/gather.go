package timing

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/wire"
)

// A gather keeps time in hand for the noise of timers and queues: leastHandOver, or a fiftieth of the time that is
// left if that is more. With what it adds for its own lateness, it keeps no more than a quarter.
const (
	leastHandOver = 5 * time.Millisecond
	handOverPart  = 50
	mostHandOver  = 4
	// A task's lateness halves in about 44 forks that end by their budget.
	latenessFades = 64
)

// Cutoff works out when the budgets of one gather task end. It is pure, and the zero value is ready to use.
type Cutoff struct {
	// lateness is a fading peak of how long after the end of a budget the task has come to act on it.
	lateness time.Duration
}

// Acted records that the task has acted now on a budget that ended at the given time.
func (c *Cutoff) Acted(ended, now deadline.Instant) {
	c.lateness = max(now.Sub(ended), c.lateness-c.lateness/latenessFades)
}

// For returns when the budget of a fork ends, which is when what follows the merge just has time to finish. gate
// and merge are the leases of the gather's two nodes.
//
// When a soft deadline can no longer be met, hurrying would only spoil the result. The fork then gets the time
// that it usually has, and has no limit if there is no such time.
func (c *Cutoff) For(t *wire.Terms, gate, merge *deadline.Lease, now deadline.Instant) deadline.Instant {
	if t.Deadline == deadline.Never {
		return deadline.Never
	}
	left := closing(t).Sub(now)
	if !t.Hard && left <= merge.Reserve {
		if gate.Left <= 0 {
			return deadline.Never
		}
		left = gate.Left
	}
	left -= min(max(leastHandOver, left/handOverPart)+2*c.lateness, left/mostHandOver)
	// A length is only a high quantile, and a root that expires is far worse than one that lacks a branch.
	left -= merge.Reserve + merge.Reserve/2
	if elastic := merge.Delay - merge.Reserve; elastic > 0 {
		share := float64(left) * float64(elastic) / float64(max(gate.Delay-merge.Delay, 0)+elastic)
		left -= min(elastic+elastic/2, time.Duration(share))
	}
	return now.Add(max(left, 0))
}

// closing returns when the innermost gather around a tuple ends, or else the tuple's deadline.
func closing(t *wire.Terms) deadline.Instant { return t.Deadline.Add(-time.Duration(t.Kept)) }

// Keep records, in the terms of a gather's branches, when its budget ends.
func Keep(t *wire.Terms, cutoff deadline.Instant) { t.Kept = float32(max(t.Deadline.Sub(cutoff), 0)) }

// upTo returns a lease that counts only the time up to a merge, whose lease is given.
func upTo(l deadline.Lease, merge *deadline.Lease) deadline.Lease {
	l.Delay, l.Reserve = max(l.Delay-merge.Delay, l.Length), max(l.Reserve-merge.Reserve, 0)
	return l
}

// InGather returns the lease for a call that starts now in a gather's branch, so that its budget ends before the
// gather's does. Only the time that the call needs for its required level may take it further. A call that starts
// after that end keeps the lease that it has: it still counts if the gather has to wait on.
func InGather(l, merge *deadline.Lease, t *wire.Terms, now deadline.Instant) *deadline.Lease {
	own := upTo(l.Under(t.Limit), merge)
	left := closing(t).Sub(now) - own.Reserve
	if left <= 0 {
		return l
	}
	own.Reserve += time.Duration(t.Kept)
	left -= min(left/2, leastHandOver/2) // these two budgets do not follow from the time that remains
	own.Usual, own.Static = left, min(own.Static, left)
	return &own
}

// GatherLeases picks the leases of a gather's two nodes, for a tuple with the given terms. Inside another gather,
// they count only the time up to its merge.
func GatherLeases(leases []deadline.Lease, c *graph.Component, t *wire.Terms) (gate, merge deadline.Lease) {
	gate, merge = leases[c.ID].Under(t.Limit), leases[c.Merge]
	if t.Kept > 0 && c.Gather != nil {
		outer := &leases[c.Gather.Merge]
		return upTo(gate, outer), upTo(merge, outer)
	}
	return gate, merge
}

// Leases returns the latest lease of each node of the fork graph. They must not be changed.
func (b *Budgets) Leases() []deadline.Lease { return b.leases.Load().byComponent }

// inGather is [InGather] for the asker's component, if that is in a gather.
func (a *Asker) inGather(l *deadline.Lease, h *wire.Header) *deadline.Lease {
	b := a.budgets
	gather := b.graph.Components[a.component].Gather
	if gather == nil {
		return l
	}
	return InGather(l, &b.Leases()[gather.Merge], &h.Terms, b.clock.Now())
}
