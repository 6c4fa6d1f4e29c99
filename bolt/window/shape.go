package window

import (
	"fmt"
	"time"
)

// The limits of a shape. They keep all arithmetic on times within an int64.
const (
	maxSpan    = 10 * 366 * 24 * time.Hour
	maxCount   = 1 << 30
	maxOverlap = 1 << 14
)

type kind uint8

const (
	byTime kind = iota + 1
	bySession
	byCount
)

// Shape says how the tuples of a key are cut into windows. A window of time includes its start and
// not its end.
type Shape struct {
	kind kind
	// These are in nanoseconds, or for count windows in tuples. A session's gap is its size.
	size, slide, offset, grace int64
}

// Tumbling windows follow each other with no overlap. They start at multiples of size, counted from
// 1970 in UTC.
func Tumbling(size time.Duration) Shape { return Sliding(size, size) }

// Sliding windows start at every multiple of slide, so a tuple is in about size/slide of them. It is
// still aggregated only once.
func Sliding(size, slide time.Duration) Shape {
	return Shape{kind: byTime, size: int64(size), slide: int64(slide)}
}

// Session windows start at a key's tuple, and end once the key has had no further tuple for gap.
func Session(gap time.Duration) Shape {
	return Shape{kind: bySession, size: int64(gap), slide: int64(gap)}
}

// TumblingCount windows hold n tuples of a key each, in the order of arrival.
func TumblingCount(n int) Shape { return SlidingCount(n, n) }

// SlidingCount windows end at every slide-th tuple of a key. Each holds the key's latest n tuples, or all of them
// if there are fewer.
func SlidingCount(n, slide int) Shape {
	return Shape{kind: byCount, size: int64(n), slide: int64(slide)}
}

// Grace keeps event-time windows open until the watermark is d past their end.
func (s Shape) Grace(d time.Duration) Shape {
	s.grace = int64(d)
	return s
}

// Offset shifts the start of tumbling or sliding windows by d. With -time.Hour, days start at midnight in UTC+1.
func (s Shape) Offset(d time.Duration) Shape {
	s.offset = int64(d)
	return s
}

// describe says where windows are cut. It is stored with their state, so its wording must not change.
func (s Shape) describe(eventTime bool) string {
	clock := "processing time"
	if eventTime {
		clock = "event time"
	}
	switch s.kind {
	case byCount:
		return fmt.Sprintf("windows of %d tuples every %d", s.size, s.slide)
	case bySession:
		return fmt.Sprintf("sessions with a gap of %v in %s", time.Duration(s.size), clock)
	default:
		return fmt.Sprintf("windows of %v every %v from %v in %s", time.Duration(s.size), time.Duration(s.slide), time.Duration(s.offset), clock)
	}
}

// check calls refuse for each thing that is wrong with s.
func (s Shape) check(eventTime bool, refuse func(problem, remedy string)) {
	most, show := int64(maxSpan), func(n int64) string { return time.Duration(n).String() }
	size, limits := "size", "choose more than 0, and at most ten years"
	switch s.kind {
	case byTime:
	case bySession:
		size = "gap"
	case byCount:
		most, show = maxCount, func(n int64) string { return fmt.Sprint(n, " tuples") }
		limits = fmt.Sprint("choose from 1 to ", maxCount)
	default:
		refuse("its windows have no shape", "use Tumbling, Sliding, Session, TumblingCount or SlidingCount")
		return
	}
	switch {
	case s.size < 1 || s.size > most:
		refuse(fmt.Sprintf("its windows' %s is %s", size, show(s.size)), limits)
	case s.slide < 1 || s.slide > s.size:
		refuse("its windows slide by "+show(s.slide), "choose more than 0, and at most their size, "+show(s.size))
	case (s.size-1)/s.slide >= maxOverlap:
		refuse(fmt.Sprintf("a tuple would be in more than %d windows", maxOverlap), "use a longer slide")
	}
	switch {
	case s.grace != 0 && !eventTime:
		refuse("it has a grace period, but no event time", "call EventTime on its input, or remove Grace")
	case s.grace < 0 || s.grace > int64(maxSpan):
		refuse(fmt.Sprint("its grace period is ", time.Duration(s.grace)), "choose from 0 to ten years")
	}
	switch {
	case s.offset != 0 && s.kind != byTime:
		refuse("only tumbling and sliding windows of time have an offset", "remove Offset")
	case s.offset < -int64(maxSpan) || s.offset > int64(maxSpan):
		refuse(fmt.Sprint("its windows' offset is ", time.Duration(s.offset)), "choose at most ten years either way")
	}
	if s.kind == byCount && eventTime {
		refuse("count windows go by arrival, not by event time", "remove EventTime from its input")
	}
}

func (s Shape) overlaps() bool { return s.slide < s.size }

// lastStart returns the start of the last window that holds the instant.
func (s Shape) lastStart(at int64) int64 {
	origin := s.offset
	if s.kind == byCount { // it is their ends that are multiples of the slide
		origin = -s.size
	}
	past := (at - origin) % s.slide
	if past < 0 {
		past += s.slide
	}
	return at - past
}

// nextEnd returns the end of the first window that ends after the instant.
func (s Shape) nextEnd(at int64) int64 { return s.lastStart(at-s.size) + s.slide + s.size }

// paneAt returns the longest span around the instant in which no window starts or ends.
func (s Shape) paneAt(at int64) (start, end int64) {
	started, ends := s.lastStart(at), s.nextEnd(at)
	return max(started, ends-s.slide), min(started+s.slide, ends)
}
