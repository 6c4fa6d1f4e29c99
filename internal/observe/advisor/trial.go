package advisor

import (
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
)

// Trial is how a topology did before it grew.
type Trial struct {
	From Size `json:"from"`
	// Finished is its roots a second, and Work the seconds of all calls for one root.
	Finished float64 `json:"finished_per_s"`
	Work     float64 `json:"work_s"`
	// Missed is the fraction of its roots that missed, if it grew for that, and not to finish more.
	Missed float64 `json:"missed,omitempty"`
}

// Ceiling is a size beyond which a topology gains nothing.
type Ceiling struct {
	Size Size `json:"size"`
	// Rate is the roots a second that it finished.
	Rate float64 `json:"rate,omitempty"`
	// Lasts is set if another size could not even start. No rate lifts such a ceiling, but that time does.
	Lasts time.Duration `json:"lasts_ns,omitempty"`
	Why   string        `json:"why"`
}

// lifted reports whether the topology now finishes so much more, or so much less, that its limit must be another.
func (c *Ceiling) lifted(latest loads) bool {
	const factor = 1.4
	finished := latest.mean().Finished
	return c.Lasts == 0 && (finished > factor*c.Rate || latest.all(Load.Pressed) && finished < c.Rate/factor)
}

// Failed returns the memory of a topology that could not start at another size, and has kept the given one.
// The cause may have been a passing fault, so it is tried again after a time, which doubles with each failure.
// Until then it may still change in the other direction.
func (m Memory) Failed(size Size, why string) Memory {
	m.Trial, m.Failures = nil, m.Failures+1
	if pause := pauseAfter(m.Failures); m.Last == Shrink {
		m.Keep = max(m.Keep, pause)
	} else {
		m.Ceiling, m.Limit = &Ceiling{Size: size, Lasts: pause, Why: why}, why
	}
	return m
}

// pauseAfter returns how long to wait after so many attempts in a row have come to nothing.
func pauseAfter(attempts int) time.Duration {
	return min(time.Minute<<min(max(attempts-1, 0), 10), forgetAfter)
}

// retryIsDue reports whether growth that was taken back is to be tried again. One trial may have met a passing
// fault, so a topology that stays behind its load does not wait for its ceiling to be forgotten.
func (d *decider) retryIsDue() bool {
	const noise = 1.02
	ceiling, latest := d.Memory.Ceiling, d.recent.last(steady)
	if ceiling == nil || ceiling.Lasts > 0 || latest == nil || d.situation.Age < pauseAfter(d.Memory.Reverts) {
		return false
	}
	behind := func(l Load) bool { return l.Pressed() && l.Demand() > noise*l.Finished }
	return behind(latest.mean()) && latest.last(surge).all(behind)
}

// judge waits to see whether growth has helped, and takes back what has not.
func (d *decider) judge() bool {
	trial := d.Memory.Trial
	if trial == nil {
		return false
	}
	verdict, wait := d.judgeThroughput, surge
	if trial.Missed > 0 {
		verdict, wait = d.judgeMisses, steady
	}
	latest := d.recent.last(wait)
	if latest == nil {
		return true
	}
	d.Memory.Trial = nil
	if !verdict(trial, latest) {
		d.Memory.Reverts = 0
		return false
	}
	d.Memory.Reverts++
	return true
}

func (d *decider) judgeMisses(trial *Trial, latest loads) bool {
	load := latest.mean()
	if !load.Breached() || missedShare(load) < 0.8*trial.Missed || load.Offered > d.capacity(d.present) {
		return false
	}
	d.Memory.Margin = 0
	return d.revert(trial, 1, "with more slots and tasks as many roots missed, so they do not miss for want of those")
}

func (d *decider) judgeThroughput(trial *Trial, latest loads) bool {
	const longer, slackened, some = 1.1, 0.7, 1.2
	load := latest[1:].mean() // the first includes the start
	promised := min(d.capacity(d.present)*max(d.allWork/trial.Work, 1), load.Demand())
	if !latest.all(Load.Pressed) || load.Finished >= (trial.Finished+promised)/2 || load.Finished > tooBusy*promised {
		return false
	}
	gain, limit := load.Finished/trial.Finished, d.bottleneck()
	why := "a larger size finished no more roots"
	if gain > some && trial.Finished > 0 {
		why = "a larger size finished only " + table.Figure(load.Finished) + " roots a second"
	} else {
		gain = 1
	}
	switch {
	case d.allWork > longer*trial.Work:
		why += fmt.Sprintf(": its calls took %.1f times as long, so they wait for a back end or a busy machine", d.allWork/trial.Work)
	case limit == nil || limit.Busy < slackened:
		why += ": " + idleBolts
	case gain > 1: // it has met another limit, which the model can see
		return false
	}
	return d.revert(trial, gain, why)
}

// revert goes back to the size before a trial, enlarged by what the trial has gained, and makes that the ceiling.
func (d *decider) revert(trial *Trial, gain float64, why string) bool {
	size := trial.From
	if gain > 1 {
		size = d.width(min(wholeNumber(gain*float64(trial.From.Total())), d.present.Total()), d.Limits.atMost(d.present))
		for i, n := range trial.From.Parallelism {
			size.Parallelism = append(size.Parallelism, min(wholeNumber(gain*float64(n)), d.present.Parallelism[i]))
		}
	}
	d.Memory.Ceiling, d.Asks = &Ceiling{Size: size, Rate: gain * trial.Finished, Why: why}, Size{}
	if _, err := d.plan(size); err != nil || size.Equal(d.present) {
		return d.hold("it does not keep up", why)
	}
	d.change(Revert, size, why)
	d.Memory.Limit = why
	return true
}
