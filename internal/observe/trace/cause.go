package trace

import (
	"cmp"
	"slices"
	"time"
)

// CauseKind is a kind of cause. The values are stored, and scripts rely on them.
type CauseKind string

// The kinds of cause.
const (
	Slow      CauseKind = "slow"      // the component's calls overrun their budget
	Flooded   CauseKind = "queue"     // its calls fit their budget, but there are too many
	HotKey    CauseKind = "hot_key"   // there are too many for one of its tasks, because of their keys
	Link      CauseKind = "link"      // tuples take long to reach it from another worker
	Source    CauseKind = "source"    // tuples are old when the spout emits them
	Paused    CauseKind = "paused"    // the topology was paused
	Commit    CauseKind = "commit"    // the spout was held until a checkpoint committed
	Dead      CauseKind = "dead"      // a worker died
	Frozen    CauseKind = "frozen"    // a worker was frozen or cut off
	Silent    CauseKind = "silent"    // no ack of the root came
	Failed    CauseKind = "failed"    // a call returned an error, panicked or hung
	Rejected  CauseKind = "rejected"  // a call did not reach the required level
	Lost      CauseKind = "lost"      // a source or a component lost records
	Withdrawn CauseKind = "withdrawn" // the request's caller gave up
	Longest   CauseKind = "longest"   // the component's call took the longest, and did not overrun
	Unknown   CauseKind = "unknown"   // no trace tells more than the component
)

// Cause is what made a root miss, or took most of its time.
type Cause struct {
	Kind      CauseKind `json:"kind"`
	Component uint16    `json:"component,omitempty"`
	// From is where a [Link] starts.
	From uint16 `json:"from,omitempty"`
}

// Charge is the time of one root that is due to one cause. All that is due to a component has the kind [Flooded].
type Charge struct {
	Cause
	// Waited is the time spent waiting or in transit, and Why the reason of the LongestWait.
	Waited, LongestWait time.Duration
	Why                 Reason
	// Hop is the hop of the link, or of the component's longest call. It is nil if the component made no call.
	Hop *Hop
	// Overran is the time of the calls that overran, beyond the component's declared length.
	Overran time.Duration
}

func (c *Charge) total() time.Duration { return c.Waited + c.Overran }

// Charges is the time of one root by cause, the largest charge first.
type Charges []*Charge

// To returns the charge to a cause, which is empty if there is none.
func (all Charges) To(c Cause) *Charge {
	switch c.Kind {
	case Slow, HotKey, Longest:
		c.Kind = Flooded
	default:
	}
	if i := slices.IndexFunc(all, func(known *Charge) bool { return known.Cause == c }); i >= 0 {
		return all[i]
	}
	return &Charge{Cause: c}
}

// Charges attributes the root's time to its causes. declared returns a component's declared length.
func (t *Trace) Charges(declared func(component uint16) time.Duration) (all Charges) {
	to := func(kind CauseKind, component, from uint16) *Charge {
		c := all.To(Cause{kind, component, from})
		if !slices.Contains(all, c) {
			all = append(all, c)
		}
		return c
	}
	var waited time.Duration
	for i := range t.Hops {
		h := &t.Hops[i]
		waited += h.Wait
		switch {
		case h.Reason == Pause:
			to(Paused, h.Component, 0).wait(h)
		case h.Reason == Checkpoint:
			to(Commit, h.Component, 0).wait(h)
		case i == 0 && h.Reason == Queue:
			to(Source, h.Component, 0).wait(h)
		case i == 0 && h.Reason == Room: // which follows from whatever is slow inside
		default:
			to(Flooded, h.Keeper, 0).wait(h)
		}
		if i > 0 && h.Transit > 0 {
			link := to(Link, h.Component, t.Hops[i-1].Component)
			link.Waited, link.Hop = link.Waited+h.Transit, h
		}
		if h.Run > 0 {
			c := to(Flooded, h.Component, 0)
			if c.Hop == nil || h.Run > c.Hop.Run {
				c.Hop = h
			}
			if t.overran(h, waited) {
				c.Overran += h.Run - min(declared(h.Component), h.Run*3/4)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *Charge) int { return cmp.Compare(b.total(), a.total()) })
	return all
}

// Evident reports whether the trace shows its cause by itself. One that took a delay's cause from other roots does not.
func (t *Trace) Evident() bool {
	switch t.Cause.Kind {
	case "", Unknown:
		return false
	case Slow:
		return slices.ContainsFunc(t.Hops, func(h Hop) bool { return h.Component == t.Cause.Component && h.Run > 0 && h.Run >= h.Budget })
	case Flooded:
		return slices.ContainsFunc(t.Hops[min(1, len(t.Hops)):], func(h Hop) bool { return h.Keeper == t.Cause.Component && h.Wait > 0 })
	case Link:
		return slices.ContainsFunc(t.Hops, func(h Hop) bool { return h.Component == t.Cause.Component && h.Transit > 0 })
	default:
		return true
	}
}

func (c *Charge) wait(h *Hop) {
	c.Waited += h.Wait
	if h.Wait > c.LongestWait {
		c.LongestWait, c.Why = h.Wait, h.Reason
	}
}

// overran reports whether a call used up its budget, and not merely because the root had waited so long before.
func (t *Trace) overran(h *Hop, waited time.Duration) bool {
	return t.Deadline > 0 && h.Run >= h.Budget && (4*waited <= h.Run || h.Run > h.Budget+waited || h.Run >= t.Deadline)
}
