package window

import (
	"cmp"
	"fmt"
	"time"
)

// The limits of a shape. They keep all arithmetic on times within an int64.
const (
	maxSpan    = 10 * 366 * 24 * time.Hour
	maxCount   = 1 << 30
	maxOverlap = 1 << 14
)

// cut is the way in which a shape divides tuples.
type cut uint8

const (
	byTime cut = iota + 1
	byCalendar
	bySession
	byCount
)

// grid is the part of a [Shape] that each tuple and timer needs. It is small enough to stay in registers.
type grid struct {
	kind cut
	// These are in nanoseconds, or for count windows in tuples. A session's gap is its size.
	size, slide, offset int64
}

// Shape says how the tuples of a key are cut into windows. A window of time includes its start and
// not its end.
type Shape struct {
	grid
	unit Unit
	zone *time.Location
	// These say when results are emitted, in nanoseconds. They may change while windows are open.
	grace, early, late int64
}

// Tumbling windows follow each other with no overlap. They start at multiples of size, counted from
// 1970 in UTC.
func Tumbling(size time.Duration) Shape { return Sliding(size, size) }

// Sliding windows start at every multiple of slide, so a tuple is in about size/slide of them. It is
// still aggregated only once.
func Sliding(size, slide time.Duration) Shape {
	return Shape{grid: grid{kind: byTime, size: int64(size), slide: int64(slide)}}
}

// Session windows start at a key's tuple, and end once the key has had no further tuple for gap.
func Session(gap time.Duration) Shape {
	return Shape{grid: grid{kind: bySession, size: int64(gap), slide: int64(gap)}}
}

// TumblingCount windows hold n tuples of a key each, in the order of arrival.
func TumblingCount(n int) Shape { return SlidingCount(n, n) }

// SlidingCount windows end at every slide-th tuple of a key. Each holds the key's latest n tuples, or all of them
// if there are fewer.
func SlidingCount(n, slide int) Shape {
	return Shape{grid: grid{kind: byCount, size: int64(n), slide: int64(slide)}}
}

// Grace keeps event-time windows open until the watermark is d past their end.
func (s Shape) Grace(d time.Duration) Shape {
	s.grace = int64(d)
	return s
}

// Early also emits what an open window of time holds so far, as a result of the kind [Early]. That happens at each
// multiple of every on the worker's clock, for the windows that have changed since their last result.
func (s Shape) Early(every time.Duration) Shape {
	s.early = int64(every)
	return s
}

// Late keeps event-time windows for d after they have closed. A tuple that comes in that time is no straggler: at the
// end of its epoch, its window is emitted again, as a result of the kind [Correction].
func (s Shape) Late(d time.Duration) Shape {
	s.late = int64(d)
	return s
}

// Offset shifts the start of tumbling or sliding windows by d. It shifts calendar windows by d on the zone's clocks:
// with 6*time.Hour, days start at 06:00 in summer and in winter.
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
	case byCalendar:
		return fmt.Sprintf("the %vs of %s from %v in %s", s.unit, zoneName(cmp.Or(s.zone, time.UTC)), time.Duration(s.offset), clock)
	case bySession:
		return fmt.Sprintf("sessions with a gap of %v in %s", time.Duration(s.size), clock)
	default:
		return fmt.Sprintf("windows of %v every %v from %v in %s", time.Duration(s.size), time.Duration(s.slide), time.Duration(s.offset), clock)
	}
}

func (s grid) overlaps() bool { return s.slide < s.size }

// revises reports whether a window may have several results.
func (s Shape) revises() bool { return s.early > 0 || s.late > 0 }

// instant returns a time as a [Result] shows it.
func (s Shape) instant(at int64) time.Time { return time.Unix(0, at).In(cmp.Or(s.zone, time.UTC)) }

// lastStart returns the start of the last window that holds the instant.
func (s grid) lastStart(at int64) int64 {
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
func (s grid) nextEnd(at int64) int64 { return s.lastStart(at-s.size) + s.slide + s.size }

// paneAt returns the longest span around the instant in which no window starts or ends.
func (s Shape) paneAt(at int64) (start, end int64) {
	if s.kind == byCalendar {
		return s.period(at)
	}
	started, ends := s.lastStart(at), s.nextEnd(at)
	return max(started, ends-s.slide), min(started+s.slide, ends)
}

// lastEnd returns the end of the last window that holds a pane.
func (s grid) lastEnd(start, end int64) int64 {
	if s.overlaps() {
		return s.lastStart(start) + s.size
	}
	return end
}

// firstStart returns an instant before which no window starts that ends after the given one. A session may.
func (s Shape) firstStart(at int64) int64 {
	if s.kind == byCalendar {
		start, _ := s.period(at)
		return start
	}
	return s.nextEnd(at) - s.size
}

// nextMultiple returns the first multiple of a period after the instant, which is not negative.
func nextMultiple(period, at int64) int64 { return min(at-at%period, forever-period) + period }
