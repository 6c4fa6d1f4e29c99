package history

import (
	"slices"
	"time"
)

// Log is the stored history of one run: its latest [MaxPoints] points in which anything happened.
type Log struct {
	Points []Point `json:"points,omitempty"`
	Mark   Mark    `json:"mark,omitzero"`
}

// Mark is what a run had counted at the end of its latest point.
type Mark struct {
	Roots
	Released uint64 `json:"released,omitempty"`
	Withheld uint64 `json:"withheld,omitempty"`
}

// Entry is a point on its way into a [Log].
type Entry struct {
	Point Point `json:"point"`
	Mark  Mark  `json:"mark,omitzero"`
}

// Idle reports whether nothing happened in p. Such a point need not be stored.
func (p *Point) Idle() bool { return *p == Point{At: p.At, Span: p.Span, Level: p.Level} }

// Append adds a point unless it is a repeat, and drops those that are beyond the horizon. If the clock was set back,
// it also drops those that are now in the future.
func (l *Log) Append(e Entry) (added bool) {
	if n := len(l.Points); n > 0 && l.Points[n-1].At.Equal(e.Point.At) {
		return false
	}
	l.Points = slices.DeleteFunc(l.Points, func(p Point) bool { return !p.At.Before(e.Point.At) || e.Point.At.Sub(p.At) >= Horizon })
	l.Points = append(slices.Delete(l.Points, 0, max(0, len(l.Points)+1-MaxPoints)), e.Point)
	l.Mark = e.Mark
	return true
}

// Between returns the points that end after from, with idle ones wherever there is a gap until to. It looks no
// further than the horizon, whatever the clocks have done.
func (l *Log) Between(from, to time.Time) []Point {
	points := []Point{}
	end := from.Add(Horizon + Step)
	if to.After(end) {
		to = end
	}
	fill := func(until time.Time) {
		for until.Sub(from) >= time.Second { // a shorter gap is no more than the skew of two leaders' clocks
			at := from.Truncate(Step).Add(Step)
			if until.Sub(at) < time.Second {
				at = until
			}
			points, from = append(points, Point{At: at, Span: at.Sub(from), Level: 1}), at
		}
	}
	for _, p := range l.Points {
		if p.At.After(from) && !p.At.After(end) {
			fill(p.At.Add(-p.Span))
			points, from = append(points, p), p.At
		}
	}
	fill(to)
	return points
}
