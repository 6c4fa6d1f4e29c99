package advisor

import (
	"math"
	"slices"
	"time"
)

// Load is what a topology's spouts were offered in an interval, and what came of it. Rates are in roots a second.
type Load struct {
	Span time.Duration `json:"span_ns"`
	// Offered includes the roots that were shed, and the growth of the backlog.
	Offered float64 `json:"offered_per_s"`
	// Finished is the rate of the roots whose calls were all made, in time or not.
	Finished float64 `json:"finished_per_s"`
	// Missed is the rate of the roots that missed for want of time, and Allowed how many the guarantees allow to.
	Missed  float64 `json:"missed_per_s"`
	Allowed float64 `json:"allowed_per_s"`
	// Backlog is how many records were known to wait at the end.
	Backlog float64 `json:"backlog"`
	// Held is the rate admitted from spouts that were held back, and that do not tell how far behind they are.
	// They were offered more, but nobody knows how much.
	Held float64 `json:"held_per_s"`
}

// Breached reports whether more roots missed than the guarantees allow.
func (l Load) Breached() bool { return l.Missed > l.Allowed }

// Pressed reports whether roots missed their guarantee, or were kept waiting for more than a moment.
func (l Load) Pressed() bool { return l.Breached() || l.Held > 0 || l.Backlog > l.Finished/2 }

// Demand returns the rate that would take what is offered, and work off the backlog soon.
func (l Load) Demand() float64 {
	return l.Offered + max(l.Backlog/catchUp.Seconds(), (blindStep-1)*l.Held)
}

// blind reports whether the demand is a guess.
func (l Load) blind() bool { return (blindStep-1)*l.Held > l.Backlog/catchUp.Seconds() }

const (
	// A backlog is to be worked off within catchUp. That takes the same slot-seconds at any speed.
	catchUp = 5 * time.Second
	// A spout that is held back, and does not tell how far behind it is, gets blindStep times its rate. Once it
	// has caught up, its true rate shows.
	blindStep = 6
)

// loads is a series of intervals, the oldest first.
type loads []Load

// last returns the shortest end of the series that has at least three intervals and lasts for d, or nil.
func (ls loads) last(d time.Duration) loads {
	n := max(len(ls.within(d-slack))+1, 3)
	if n > len(ls) {
		return nil
	}
	return ls[len(ls)-n:]
}

// within returns the longest end of the series that lasts for no more than d.
func (ls loads) within(d time.Duration) loads {
	for i, l := range slices.Backward(ls) {
		if d -= l.Span; d < 0 {
			return ls[i+1:]
		}
	}
	return ls
}

// slack allows for reports that come a little early.
const slack = 400 * time.Millisecond

func (ls loads) span() (span time.Duration) {
	for _, l := range ls {
		span += l.Span
	}
	return span
}

// mean returns the whole series as one interval.
func (ls loads) mean() Load {
	mean := Load{Span: ls.span(), Backlog: ls[len(ls)-1].Backlog}
	for _, l := range ls {
		weight := l.Span.Seconds() / mean.Span.Seconds()
		mean.Offered, mean.Finished = mean.Offered+weight*l.Offered, mean.Finished+weight*l.Finished
		mean.Missed, mean.Allowed, mean.Held = mean.Missed+weight*l.Missed, mean.Allowed+weight*l.Allowed, mean.Held+weight*l.Held
	}
	return mean
}

// all reports whether the series is not empty, and all its intervals pass a test.
func (ls loads) all(test func(Load) bool) bool { return len(ls) > 0 && ls.count(test) == len(ls) }

func (ls loads) count(test func(Load) bool) (n int) {
	for _, l := range ls {
		if test(l) {
			n++
		}
	}
	return n
}

// calm reports whether the series is not empty, and nothing was pressed in it.
func (ls loads) calm() bool { return len(ls) > 0 && !slices.ContainsFunc(ls, Load.Pressed) }

// sinceJump returns the end of the series in which the offered rate is known, and has made no jump. A jump
// falls within an interval, so that interval is left out too.
func (ls loads) sinceJump() loads {
	const jump = 2.2
	for i := len(ls) - 1; i >= 2; i-- {
		before, after := ls[i-2], ls[i]
		if before.Held > 0 || after.Offered > jump*before.Offered || before.Offered > jump*after.Offered {
			return ls[i:]
		}
	}
	return ls
}

// peak returns the highest rate that is known to have been offered. A spout that was held back then catches up,
// so its rate says nothing until an interval later.
func (ls loads) peak() (peak float64) {
	for i, l := range ls {
		if l.Held == 0 && (i == 0 || ls[i-1].Held == 0) {
			peak = max(peak, l.Offered)
		}
	}
	return peak
}

// trend is a straight line through the offered rates of a series.
type trend struct {
	// rate is where it ends, and slope what it gains in a second. The slope is 0 unless chance cannot explain it.
	rate, slope float64
	// doubt is the standard error of the mean rate.
	doubt float64
}

// trend fits a line to a series of at least three intervals.
func (ls loads) trend() trend {
	const significant, fewest = 6, 15 // standard errors of the slope, and intervals
	mean, n, half := ls.mean().Offered, float64(len(ls)), ls.span().Seconds()/2
	var times []float64
	var xx, xy, yy float64
	at := -half
	for _, l := range ls {
		x, y := at+l.Span.Seconds()/2, l.Offered-mean
		times, xx, xy, yy, at = append(times, x), xx+x*x, xy+x*y, yy+y*y, at+l.Span.Seconds()
	}
	// Noise that lasts for several intervals looks like a slope more often, so it counts for more.
	slope := xy / xx
	var squares, lasting, previous float64
	for i, l := range ls {
		residual := l.Offered - mean - slope*times[i]
		squares, lasting, previous = squares+residual*residual, lasting+residual*previous, residual
	}
	scatter := math.Sqrt((squares + 3*max(lasting, 0)) / (n - 2))
	if n < fewest || math.Abs(slope)*math.Sqrt(xx) <= significant*scatter {
		return trend{rate: mean, doubt: math.Sqrt(yy / (n - 1) / n)}
	}
	return trend{rate: max(mean+slope*half, 0), slope: slope, doubt: scatter / math.Sqrt(n)}
}

// within returns the highest rate that is expected in the time d from now.
func (t trend) within(d time.Duration) float64 { return t.rate + max(t.slope, 0)*d.Seconds() }
