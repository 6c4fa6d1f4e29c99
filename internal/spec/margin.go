package spec

import (
	"cmp"
	"time"
)

const (
	// LongestRequest is the most time that a request to a port has, unless the port's deadline is longer.
	LongestRequest = 30 * time.Second
	// maxPortMargin caps a port's default margin. It covers two timers that are each a millisecond late.
	maxPortMargin = 4 * time.Millisecond
)

// MarginOf returns the margin of a root that has the given time in all, or 0 for no limit. A margin that is
// too long for such a root shrinks to half of its time, or to the larger fraction that it is of the spout's deadline.
// A port that was given no margin keeps a tenth of each request's time, up to 4 ms.
func (s *Source) MarginOf(within time.Duration) time.Duration {
	switch {
	case s.Margin == 0 && s.Port:
		return min(within/10, maxPortMargin)
	case s.Deadline == 0:
		return min(s.Margin, within/2)
	case s.Margin == 0 || within >= s.Deadline:
		return s.Margin
	}
	scaled := time.Duration(float64(s.Margin) * float64(within) / float64(s.Deadline))
	return min(s.Margin, max(within/2, scaled))
}

// LessMargin returns how much of a root's time its bolts may use. It is 0 only if within is.
func (s *Source) LessMargin(within time.Duration) time.Duration { return within - s.MarginOf(within) }

// RequestTime returns the time that a request has, given its caller's limit and its port's deadline. Either is 0 if
// there is none.
func RequestTime(own, port time.Duration) time.Duration {
	return min(cmp.Or(own, port, LongestRequest), max(port, LongestRequest))
}
