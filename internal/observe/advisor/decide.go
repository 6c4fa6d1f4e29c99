package advisor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
)

// Situation is all that the autoscaler goes by.
type Situation struct {
	*Survey
	// Loads holds the latest intervals of about a second, the oldest first. It need reach back no further than
	// [Recall]. Age is for how long the present size has been measured.
	Loads []Load
	Age   time.Duration
	// Slots holds all the slots of each supervisor, free or not. It is nil if the topology cannot share slots.
	Slots []int
	// Asks and Memory are from the previous decision.
	Asks   Size
	Memory Memory
}

// Recall is the longest stretch of load that a decision looks at.
const Recall = time.Minute

// Decision is what the autoscaler makes of a situation.
type Decision struct {
	// Action is empty if there is nothing to do or to say. Reason is a clause, for people.
	Action Action
	Reason string
	// Size is nil unless the size is to change.
	Size *Size
	// Asks has the workers and slots that the topology would have if others made room. It is zero if the
	// topology has enough.
	Asks   Size
	Memory Memory
}

// Action is a kind of decision.
type Action string

// The actions.
const (
	Grow    Action = "grow"     // for the offered load, or for the guarantee
	CatchUp Action = "catch-up" // grow for a backlog, until it is worked off
	Shrink  Action = "shrink"
	Revert  Action = "revert" // take back growth that did not help
	Fit     Action = "fit"    // come within the bounds
	Hold    Action = "hold"   // keep the size, for the reason given
)

// Memory is what the autoscaler has learnt of a topology. The zero Memory has learnt nothing.
type Memory struct {
	// Last is the latest action that changed the size.
	Last Action `json:"last,omitempty"`
	// Trial is set from growth under pressure until it has been judged.
	Trial *Trial `json:"trial,omitempty"`
	// Ceiling is set once growth has not helped.
	Ceiling *Ceiling `json:"ceiling,omitempty"`
	// Margin, unless it is 0, is by what factor a size must exceed the load to meet the guarantee.
	Margin float64 `json:"margin,omitempty"`
	// Keep, unless it is 0, is for how long a size is kept before any of it is given back. It is then sized for
	// the peak of the load, and not for the mean.
	Keep time.Duration `json:"keep_ns,omitempty"`
	// Failures counts the sizes that could not start, since the latest that could.
	Failures int `json:"failures,omitempty"`
	// Reverts counts the trials in a row that have not helped.
	Reverts int `json:"reverts,omitempty"`
	// Limit says what is in the way, while the topology needs more than it can be given.
	Limit string `json:"limit,omitempty"`
}

const (
	// Overload is believed after surge. Growth is judged after as long.
	surge = 3 * time.Second
	// A guarantee that is missed now and then, a trend and a small surplus are believed after steady.
	steady = 20 * time.Second
	// A rising load is met with a size that lasts for ahead.
	ahead = 15 * time.Second
	// A margin and a ceiling are forgotten once a size has lasted for this long.
	forgetAfter = time.Hour
)

// Decide says whether a topology is to change its size, and why. It changes nothing in the situation.
func Decide(s Situation) Decision {
	d := &decider{model: newModel(s.Survey), situation: s, Decision: Decision{Asks: s.Asks, Memory: s.Memory}}
	d.recent = loads(s.Loads).within(s.Age)
	d.forget()
	for _, rule := range []func() bool{d.fit, d.judge, d.giveBackIdle, d.meetSurge, d.meetGuarantee, d.meetTrend, d.giveBack} {
		if rule() {
			break
		}
	}
	return d.Decision
}

// decider fills in a decision. Each of its rules reports whether it has settled the matter.
type decider struct {
	*model
	situation Situation
	// recent is the part of the loads that the present size has met.
	recent loads
	Decision
}

// forget drops what no longer holds.
func (d *decider) forget() {
	m := &d.Memory
	if d.situation.Age >= forgetAfter {
		m.Margin = 0
	}
	if d.situation.Age >= m.Keep && loads(d.situation.Loads).sinceJump().last(Recall) != nil {
		m.Keep = 0
	}
	if m.Ceiling != nil && d.situation.Age >= cmp.Or(m.Ceiling.Lasts, forgetAfter) {
		m.Ceiling = nil
	}
	if latest := d.recent.last(steady / 2); m.Ceiling != nil && latest != nil && m.Ceiling.lifted(latest) {
		m.Ceiling, m.Reverts = nil, 0
	}
	if d.retryIsDue() {
		m.Ceiling = nil
	}
	enough := d.recent.last(steady).calm() && d.present.Total() >= d.Limits.Slots.Min
	if enough && d.recent.last(steady).mean().Offered < usualBusy*d.capacity(d.present) {
		m.Limit = ""
	}
	if enough && m.Limit == "" || d.Asks.Total() > d.Limits.Slots.Max {
		d.Asks = Size{}
	}
}

// limits returns the bounds, and the ceiling if there is one.
func (d *decider) limits() Limits {
	if ceiling := d.Memory.Ceiling; ceiling != nil {
		return d.Limits.atMost(ceiling.Size)
	}
	return d.Limits
}

func (d *decider) margin() float64 { return max(d.Memory.Margin, 1) }

// fit brings a size that is outside the bounds to the nearest within them.
func (d *decider) fit() bool {
	if d.Limits.allows(d.present) || d.Memory.Ceiling != nil && d.Memory.Ceiling.Lasts > 0 {
		return false
	}
	nearest := d.Limits.atLeast(d.present)
	size := d.draft(0, usualBusy, nearest)
	if _, err := d.plan(size); err != nil {
		return d.hold("it is outside its bounds", "it cannot be placed within them: "+err.Error())
	}
	if size.Equal(d.present) {
		d.ask(0, nearest)
		return false
	}
	return d.change(Fit, size, "it was outside its bounds")
}

// meetSurge grows a topology that is offered more than it can finish, or has a backlog that would last.
func (d *decider) meetSurge() bool {
	const clearly, bearable = 1.25, 3 * catchUp
	capacity, latest := d.capacity(d.present), d.recent.last(surge)
	catchingUp := d.Memory.Last == CatchUp && d.situation.Age < 2*catchUp
	over := func(l Load) bool {
		if l.Held > 0 {
			return !catchingUp
		}
		return l.Offered > clearly*capacity || l.Pressed() && l.Offered+l.Backlog/bearable.Seconds() > capacity
	}
	if !latest.all(over) {
		return false
	}
	load := latest[1:].mean() // the first may have begun before the surge
	action, need := Grow, fmt.Sprintf("it is offered %s roots a second, and can finish %s", table.Figure(load.Offered), table.Figure(capacity))
	switch {
	case load.blind():
		action, need = CatchUp, fmt.Sprintf("it holds its source back at %s roots a second, and is not told how much is waiting", table.Figure(load.Finished))
	case load.Demand() > 1.1*load.Offered:
		action, need = CatchUp, fmt.Sprintf("%s, with a backlog of %s", need, table.Figure(load.Backlog))
	}
	if limit := d.bottleneck(); limit == nil || limit.Busy < halfBusy {
		return d.hold("it does not keep up", idleBolts)
	}
	rate := max(load.Offered*d.margin(), load.Offered+(load.Demand()-load.Offered)*usualBusy) // a backlog needs no headroom
	if t := d.longTrend(); t.slope > 0 {
		rate = max(rate, t.within(ahead)*d.margin())
	}
	d.grow(action, rate, need, &Trial{From: d.present, Finished: load.Finished, Work: d.allWork})
	return true
}

const idleBolts = "its bolts are mostly idle, so more tasks would not help; 'gale explain' names the cause"

// meetGuarantee grows a topology that keeps missing its guarantee, though it can finish what it is offered on
// average. Its load then comes in bursts, or its calls vary, by more than the model allows for.
func (d *decider) meetGuarantee() bool {
	const step, most = 1.5, 8
	latest := d.recent.last(steady)
	if half := len(latest) / 2; latest[:half].count(Load.Breached) < 2 || latest[half:].count(Load.Breached) < 2 || !latest.mean().Breached() {
		return false
	}
	load := latest.mean()
	need := fmt.Sprintf("%s of its roots miss their deadline or guarantee", table.Fraction(missedShare(load)))
	busy := load.Offered / d.capacity(d.present)
	switch {
	case d.hopeless():
		return d.hold(need, hopelessCalls)
	case busy < usualBusy/most:
		return d.hold(need, idleBolts)
	}
	margin := d.Memory.Margin
	if _, late := d.tail(d.present, load.Offered); !late && busy < usualBusy {
		margin = min(step*usualBusy/busy, most)
	}
	trial := &Trial{From: d.present, Finished: load.Finished, Work: d.allWork, Missed: missedShare(load)}
	if d.grow(Grow, load.Offered*max(margin, 1), need, trial); d.Size != nil {
		d.Memory.Margin = margin
	}
	return true
}

func missedShare(l Load) float64 { return l.Missed / max(l.Offered, l.Missed) }

// meetTrend grows a topology whose load is about to outgrow it.
func (d *decider) meetTrend() bool {
	t := d.longTrend()
	if d.recent.last(surge) == nil || t.slope <= 0 || t.within(surge)*d.margin() < tooBusy*d.capacity(d.present) {
		return false
	}
	d.grow(Grow, t.within(ahead)*d.margin(), fmt.Sprintf("its load has risen to %s roots a second, and goes on rising", table.Figure(t.rate)), nil)
	return true
}

// longTrend returns the trend of the load since its latest jump. It is zero if that was a moment ago.
func (d *decider) longTrend() trend {
	level := loads(d.situation.Loads).sinceJump().within(Recall)
	latest := level.within(Recall / 2)
	if len(latest) < 3 {
		return trend{}
	}
	t := latest.trend()
	if t.slope > 0 && t.rate <= level[:len(level)-len(latest)].peak() { // it only wanders where it has just been
		return trend{rate: latest.mean().Offered}
	}
	return t
}

// grow changes to the size for a rate, if that helps, and otherwise says what is in the way.
func (d *decider) grow(action Action, rate float64, need string, trial *Trial) {
	const regret = 15 * time.Second
	within := d.limits().atLeast(d.present)
	helps := func(z sizing) bool {
		return !z.Equal(d.present) && (z.shortfall == "" || d.capacity(z.Size) > worthwhile*d.capacity(d.present))
	}
	z := d.size(rate, within)
	if helps(z) {
		z = d.place(rate, within)
	}
	if z.shortfall != "" && d.Memory.Ceiling != nil && !d.size(rate, d.Limits.atLeast(d.present)).Equal(z.Size) {
		z.shortfall = d.Memory.Ceiling.Why
	}
	switch {
	case helps(z):
		if d.Memory.Last == Shrink && d.situation.Age < regret && d.longTrend().slope <= 0 {
			d.Memory.Keep = max(d.Memory.Keep, Recall)
		}
		if z.shortfall != "" && action != CatchUp {
			need += ". This size falls short, since " + z.shortfall
		}
		d.change(action, z.Size, need)
		d.Memory.Trial = trial
	case z.shortfall != "":
		d.hold(need, z.shortfall)
	}
	d.ask(rate, within)
}

// ask notes the width that a rate would get if all slots were free, where that is more than the topology gets.
func (d *decider) ask(rate float64, within Limits) {
	if d.situation.Slots == nil {
		return
	}
	alone := *d.model
	alone.room = mostFirst(d.situation.Slots)
	wanted := alone.size(rate, within)
	if gets := cmp.Or(d.Size, &d.present); wanted.Total() > max(gets.Total(), d.Asks.Total()) && d.size(rate, within).Total() < wanted.Total() {
		d.Asks = Size{Workers: wanted.Workers, Slots: wanted.Slots}
	}
}

// giveBack shrinks a topology that has had too much for a while. The greater the surplus, the sooner.
func (d *decider) giveBack() bool {
	const drop = 8 * time.Second
	all, keep := loads(d.situation.Loads), d.Memory.Keep
	level := all.sinceJump()
	// lasted reports whether the present size has met one level of load for a time, with no pressure.
	lasted := func(span time.Duration) bool { return level.last(span) != nil && d.recent.last(span).calm() }
	rate := func(span time.Duration) float64 {
		own, long := level.last(span).trend(), d.longTrend()
		switch {
		case keep > 0:
			return all.within(Recall).peak()
		case long.slope != 0:
			return long.within(ahead)
		}
		return max(own.within(ahead), min(long.rate, own.rate+2*own.doubt))
	}
	// A size that is kept only for the peaks of the load need not keep what a backlog has added.
	caughtUp := d.Memory.Last == CatchUp && (keep <= Recall || d.situation.Age >= keep)
	switch {
	case caughtUp && lasted(surge) && d.shrink(rate(surge), 0.1, "it has worked off its backlog, and is offered"):
	case keep == 0 && lasted(drop) && d.shrink(rate(drop), 0.25, "its load has fallen to"):
	case keep == 0 && lasted(steady) && d.shrink(rate(steady), 0.15, "it is offered only"):
	case d.situation.Age >= keep && d.recent.last(Recall).calm() && d.shrink(all.last(Recall).peak(), 0.15, "for a minute it has been offered at most"):
		d.Memory.Keep = 0
	}
	return d.Size != nil
}

// shrink changes to the size for a rate, if that saves a fraction of the slots. Tasks that hold slots cost
// little, so they go with those. Tasks that wait on I/O go once they are half too many.
func (d *decider) shrink(rate, saving float64, reason string) bool {
	within := d.limits().atMost(d.present)
	saves := func(z sizing) bool {
		for i, p := range d.parts {
			if !p.holdsSlot && 2*z.Parallelism[i] <= d.present.Parallelism[i] {
				return true
			}
		}
		return float64(z.Total()) <= (1-saving)*float64(d.present.Total())
	}
	if !saves(d.size(rate*d.margin(), within)) {
		return false
	}
	z := d.place(rate*d.margin(), within)
	if !saves(z) {
		return false
	}
	d.Asks = Size{}
	return d.change(Shrink, z.Size, fmt.Sprintf("%s %s roots a second", reason, table.Figure(rate)))
}

func (d *decider) change(action Action, size Size, reason string) bool {
	d.Action, d.Size, d.Reason = action, &size, reason
	d.Memory.Last, d.Memory.Trial, d.Memory.Limit = action, nil, ""
	return true
}

// hold says what keeps the topology from getting what it needs, unless that has been said.
func (d *decider) hold(need, limit string) bool {
	if d.Memory.Limit != limit {
		d.Action, d.Reason, d.Memory.Limit = Hold, need+", but "+limit, limit
	}
	return true
}
