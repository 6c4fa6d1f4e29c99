package lineage

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// Cohort is what a spout task keeps for roots that were admitted together.
type Cohort struct {
	// First and End bound their sequence numbers. Origin plus a sequence number is a root's id.
	First, End, Origin uint64
	InFlight           int
	Epoch              uint64
	Priority           uint32
	// Extra is the extra weight of each.
	Extra int
	// Started is when their clock started. Deadline leaves out their Margin.
	Started, Admitted, Deadline deadline.Instant
	Margin                      time.Duration
	Hard                        bool
	// Finished is the latest time at which one of their tuples is known to have ended.
	Finished deadline.Instant
	// Path is set if the cohort is one root that is traced. It is the path of the tuple that ended last.
	Path *trace.Path
	// Sampled is set if that root was picked to stand for all.
	Sampled bool
	// Labels is nil, or has the label of each.
	Labels []trace.Label

	// uneven is set once their levels are kept one by one. Until then all are 1.
	uneven bool
}

// Start sets the clock of roots that are admitted now. They arrived at the given time, and may take
// so long, or any time if that is 0. The clock of a waiting source starts only now.
func (c *Cohort) Start(s *spec.Source, arrived deadline.Instant, within time.Duration, now deadline.Instant) {
	c.Started, c.Admitted, c.Finished, c.Deadline = now, now, now, deadline.Never
	if s.Live {
		c.Started = arrived
	}
	if within > 0 {
		c.Margin = s.MarginOf(within)
		c.Deadline, c.Hard = c.Started.Add(within-c.Margin), s.Live
	}
}

// SilentAt returns when the roots are given up if nobody has reported on them. That is after [Silence], or half
// of their margin if that is sooner.
func (c *Cohort) SilentAt() deadline.Instant {
	switch {
	case !c.Hard:
		return deadline.Never
	case c.Margin > 0:
		return c.Deadline.Add(min(Silence, c.Margin/2))
	}
	return c.Deadline.Add(Silence)
}

// Has reports whether a root belongs to the cohort.
func (c *Cohort) Has(seq uint64) bool { return seq-c.First < c.End-c.First }

// Label returns the label of one of the roots.
func (c *Cohort) Label(seq uint64) (l trace.Label) {
	if c.Labels != nil {
		l = c.Labels[seq-c.First]
	}
	return l
}

// Within returns the time that the roots were given, or 0 if they have no deadline.
func (c *Cohort) Within() time.Duration {
	if c.Deadline == deadline.Never {
		return 0
	}
	return c.Deadline.Sub(c.Started) + c.Margin
}

// Verdict is how some roots ended.
type Verdict struct {
	wire.Cause
	Level    float64
	Latency  time.Duration
	Priority uint32
	// Extra is the extra weight of each root.
	Extra int
}

// DeadlinePassed is the text of a miss of time.
const DeadlinePassed = "the deadline passed"

// Judge returns the verdict on a root whose tuples have all ended, at the given level. The last of them
// spent longest on the component slowest.
func (c *Cohort) Judge(level float64, slowest uint16) Verdict {
	switch {
	case c.Finished > c.Deadline && c.Hard:
		return Verdict{Cause: wire.Cause{Outcome: outcome.Expired, Component: slowest, Error: DeadlinePassed}}
	case c.Finished > c.Deadline:
		return Verdict{Cause: wire.Cause{Outcome: outcome.Late, Component: slowest, Error: DeadlinePassed}, Level: level}
	case level < 1:
		return Verdict{Cause: wire.Cause{Outcome: outcome.Partial}, Level: level}
	}
	return Verdict{Level: level}
}

// Settle takes n roots out of flight, and completes their verdict. It returns how long they were in the topology.
func (c *Cohort) Settle(n int, v *Verdict, now deadline.Instant) (inside time.Duration) {
	c.InFlight -= n
	end := c.Finished
	if !v.Outcome.Finished() {
		end = now
	}
	v.Latency, v.Priority, v.Extra = end.Sub(c.Started), c.Priority, c.Extra
	if v.Outcome == outcome.Expired && !v.Withdrawn {
		promised := c.Deadline.Add(c.Margin)
		v.Latency = max(v.Latency, promised.Sub(c.Started)) // giving up early must not flatter the percentiles
		if c.Margin > 0 && now < promised {
			v.Foreseen = true
			if v.Error == DeadlinePassed {
				v.Error = "only the margin was left"
			}
		}
	}
	return end.Sub(c.Admitted)
}

// The task that holds a tuple at its hard deadline reports that, so that the right component is
// blamed. If no report has come after Silence, the tuple is stuck between workers or in a frozen one,
// and its owner gives it up with the text NoWord.
const (
	Silence = 250 * time.Millisecond
	NoWord  = "the deadline passed with no word from the worker that held the tuple"
)

// Shed returns the verdict on a tuple that is shed now, for which a component is blamed. It counts as
// having taken all the time that it had, so that shedding does not flatter the percentiles.
func Shed(blamed uint16, arrived deadline.Instant, within time.Duration, now deadline.Instant) Verdict {
	return Verdict{
		Cause:   wire.Cause{Outcome: outcome.Shed, Component: blamed, Error: "it could not have finished in time"},
		Latency: max(now.Sub(arrived), within),
	}
}
