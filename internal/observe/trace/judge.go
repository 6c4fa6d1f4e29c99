package trace

import (
	"cmp"
	"maps"
	"math"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/outcome"
)

const (
	// halfLife is the age at which a traced root counts half as evidence for the roots that have none.
	halfLife = time.Second
	// remembered is for how long a finding stands in for those that other roots lack.
	remembered = 5 * time.Second
	// A charge decides a miss by itself if it is more than the deadline divided by decisive.
	decisive = 4
)

// Lengths says how long the calls of each component take.
type Lengths interface {
	Declared(component uint16) time.Duration
	// Measured is the recent length, or 0.
	Measured(component uint16) time.Duration
}

// Judge finds the causes of one spout's roots.
//
// A traced root is judged by its own hops if they account for its miss. Those of a root that was shed, or given up
// early, do not: its cause is what has lately held the traced roots up. A miss that was not traced has the cause of
// the latest traced miss that spent longest on the same component. So each trace counts for the roots that it stands for.
type Judge struct {
	lengths Lengths
	// delays holds the time that traced roots have lately lost, by the cause of a [Charge], as of decayed.
	delays  map[Cause]float64
	decayed deadline.Instant
	// prevailing is the key of delays with the most.
	prevailing Cause
	// quickest is about the least transit of each link.
	quickest map[Cause]time.Duration
	// overruns holds when each component's call last made a root miss.
	overruns map[uint16]deadline.Instant
	// byBlamed and rejections hold the latest finding for each blamed component: for a miss of time, and for a rejection.
	byBlamed, rejections map[uint16]finding
	// lateWord is the latest finding for a root that had ended already, and shed for one that was shed.
	lateWord, shed finding
	// deadline is that of the latest traced root.
	deadline time.Duration
}

type finding struct {
	Cause
	at deadline.Instant
}

func (f finding) stands(now deadline.Instant) bool {
	return f.Kind != "" && now.Sub(f.at) <= remembered
}

// NewJudge returns a judge that has seen no root.
func NewJudge(lengths Lengths) *Judge {
	return &Judge{
		lengths: lengths, delays: map[Cause]float64{}, quickest: map[Cause]time.Duration{},
		overruns: map[uint16]deadline.Instant{}, byBlamed: map[uint16]finding{}, rejections: map[uint16]finding{},
	}
}

// Cause returns the cause of a root that ends now, and learns from its hops. Without hops it allocates nothing.
func (j *Judge) Cause(t *Trace, now deadline.Instant) Cause {
	switch {
	case t.Outcome == outcome.Failed:
		return Cause{Kind: Failed, Component: t.Blamed}
	case t.Outcome == outcome.Rejected:
		return j.rejected(t, now)
	case t.Outcome == outcome.Lost:
		return Cause{Kind: Lost, Component: t.Blamed}
	case t.Silent:
		return j.silent(t, now)
	case len(t.Hops) == 0:
		return j.untraced(t, now)
	}
	j.deadline = t.Deadline
	all := t.Charges(j.lengths.Declared)
	j.learn(all, t.Outcome.OnTime(), now)
	if t.Outcome.OnTime() {
		return longest(t, all)
	}
	c := j.missed(t, all, now)
	if t.Outcome == outcome.Shed {
		j.shed = finding{c, now}
	} else {
		j.byBlamed[t.Blamed] = finding{c, now}
	}
	return c
}

// rejected charges the call that fell short, unless the root had lost most of its time before it.
func (j *Judge) rejected(t *Trace, now deadline.Instant) Cause {
	c := Cause{Kind: Rejected, Component: t.Blamed}
	if len(t.Hops) == 0 {
		if f := j.rejections[t.Blamed]; f.stands(now) {
			return f.Cause
		}
		return c
	}
	all := t.Charges(j.lengths.Declared)
	j.learn(all, true, now)
	for _, charge := range all {
		if t.Deadline > 0 && 2*charge.Waited > t.Deadline && t.RanOut() {
			c = j.named(charge.Cause, now)
			break
		}
	}
	j.rejections[t.Blamed] = finding{c, now}
	return c
}

// RanOut reports whether the last call of the root used up its budget.
func (t *Trace) RanOut() bool {
	n := len(t.Hops)
	return n > 1 && t.Deadline > 0 && t.Hops[n-1].Run >= t.Hops[n-1].Budget
}

// silent goes by what was heard too late of the roots before.
func (j *Judge) silent(t *Trace, now deadline.Instant) Cause {
	if j.lateWord.stands(now) {
		return j.lateWord.Cause
	}
	c := Cause{Kind: Silent, Component: t.Spout}
	if len(t.Hops) > 0 {
		j.deadline = t.Deadline
		j.learn(Charges{{Cause: c, Waited: t.Latency}}, false, now)
	}
	return c
}

// HearLate learns from the hops of a tuple that has expired, and whose root had been given up before word of that came.
func (j *Judge) HearLate(hops []Hop, now deadline.Instant) {
	t := Trace{Outcome: outcome.Expired, Deadline: j.deadline, Hops: hops}
	all := t.Charges(j.lengths.Declared)
	if c, ok := j.decided(&t, all, now); ok {
		j.learn(all, false, now)
		j.lateWord = finding{c, now}
	}
}

func (j *Judge) untraced(t *Trace, now deadline.Instant) Cause {
	f := j.byBlamed[t.Blamed]
	if t.Outcome == outcome.Shed {
		f = j.shed
	}
	if f.stands(now) {
		return f.Cause
	}
	return Cause{Kind: Unknown, Component: t.Blamed}
}

func (j *Judge) missed(t *Trace, all Charges, now deadline.Instant) Cause {
	if c, ok := j.decided(t, all, now); ok {
		return c
	}
	if t.Outcome == outcome.Shed && len(all) > 0 { // it waited for something other than room
		return j.named(all[0].Cause, now)
	}
	if j.prevailing.Kind == "" {
		return Cause{Kind: Unknown, Component: t.Blamed}
	}
	return j.named(j.prevailing, now)
}

// decided returns the cause of a miss, if its own charges account for it.
func (j *Judge) decided(t *Trace, all Charges, now deadline.Instant) (c Cause, ok bool) {
	if len(all) == 0 || all[0].total()*decisive <= t.Deadline {
		return c, false
	}
	if all[0].Overran > 0 {
		j.overruns[all[0].Component] = now
	}
	return j.named(all[0].Cause, now), true
}

// named tells a component with slow calls from one with too many.
func (j *Judge) named(c Cause, now deadline.Instant) Cause {
	if c.Kind != Flooded {
		return c
	}
	at, overran := j.overruns[c.Component]
	if overran && now.Sub(at) <= remembered || j.deadline > 0 && j.lengths.Measured(c.Component) >= j.deadline {
		c.Kind = Slow
	}
	return c
}

// learn adds a root's charges to the delays. Of a root that was on time, only what would close the spout's window
// counts: its waits at components, and its transits beyond the least.
func (j *Judge) learn(all Charges, onTime bool, now deadline.Instant) {
	weight := math.Exp2(-float64(max(now.Sub(j.decayed), 0)) / float64(halfLife))
	j.decayed = now
	for c := range j.delays {
		j.delays[c] *= weight
	}
	for _, c := range all {
		lost := c.total()
		switch {
		case c.Kind == Link:
			least := min(lost, cmp.Or(j.quickest[c.Cause]*257/256, lost))
			if j.quickest[c.Cause] = least; onTime {
				lost -= least
			}
		case c.Kind == Paused, c.Kind == Commit, c.Kind == Source && onTime:
			lost = 0
		case onTime:
			lost = c.Waited
		}
		j.delays[c.Cause] += float64(lost)
	}
	maps.DeleteFunc(j.delays, func(_ Cause, lost float64) bool { return lost < float64(time.Microsecond) })
	j.prevailing = Cause{}
	for c, lost := range j.delays {
		if lost > j.delays[j.prevailing] {
			j.prevailing = c
		}
	}
}

// longest returns what took most of the time of a root that nothing went wrong for.
func longest(t *Trace, all Charges) Cause {
	c, most := Cause{Kind: Unknown, Component: t.Spout}, time.Duration(0)
	for _, charge := range all {
		if charge.Waited > most {
			c, most = charge.Cause, charge.Waited
		}
		if charge.Kind == Flooded && charge.Hop != nil && charge.Hop.Run >= most {
			c, most = Cause{Kind: Longest, Component: charge.Component}, charge.Hop.Run
		}
	}
	return c
}
