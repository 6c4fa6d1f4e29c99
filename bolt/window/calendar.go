package window

import (
	"fmt"
	"time"
)

// Unit is a period of the calendar.
type Unit uint8

// The units of a [Calendar]. A week starts on Monday.
const (
	Day Unit = iota + 1
	Week
	Month
	Year
)

var unitNames = map[Unit]string{Day: "day", Week: "week", Month: "month", Year: "year"}

// String returns the unit's name, in lower case.
func (u Unit) String() string {
	if name, ok := unitNames[u]; ok {
		return name
	}
	return fmt.Sprintf("Unit(%d)", u)
}

// Calendar windows are the days, weeks, months or years of a time zone, so their lengths differ. Each starts when the
// zone's clocks first show its first midnight, or a later time. The zone must not be [time.Local].
func Calendar(unit Unit, zone *time.Location) Shape {
	return Shape{grid: grid{kind: byCalendar}, unit: unit, zone: zone}
}

// period returns the calendar window that holds the instant.
func (s Shape) period(at int64) (start, end int64) {
	t, offset := time.Unix(0, at), time.Duration(s.offset)
	date := s.unit.floor(wallClock(t, s.zone).Add(-offset))
	from := reaches(date.Add(offset), s.zone)
	for { // The clocks may have been in the next period already, and gone back.
		date = s.unit.next(date)
		to := reaches(date.Add(offset), s.zone)
		if to.After(t) {
			return from.UnixNano(), to.UnixNano()
		}
		from = to
	}
}

// wallClock returns what a zone's clocks show at an instant, as a time in UTC.
func wallClock(t time.Time, zone *time.Location) time.Time {
	_, ahead := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(ahead) * time.Second)
}

// reaches returns the first instant at which a zone's clocks show wall, or a later time. [time.Date] promises no
// particular instant for a time that is skipped or repeated.
func reaches(wall time.Time, zone *time.Location) time.Time {
	const surelyBefore = 48 * time.Hour // no zone has changed by as much
	t := wall.Add(wall.Sub(wallClock(wall, zone)) - surelyBefore)
	for {
		then := t.Add(max(0, wall.Sub(wallClock(t, zone))))
		_, change := t.In(zone).ZoneBounds()
		if !change.IsZero() && !change.After(t) { // as it is on the last day of some leap years
			change = t.Add(time.Hour)
		}
		if change.IsZero() || then.Before(change) {
			return then
		}
		t = change
	}
}

// floor returns the start of the period that holds a time in UTC.
func (u Unit) floor(t time.Time) time.Time {
	year, month, day := t.Date()
	switch u {
	case Day:
	case Week:
		day -= int(t.Weekday()-time.Monday+7) % 7
	case Month:
		day = 1
	case Year:
		month, day = time.January, 1
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// next returns the start of the period after the one that starts at a time in UTC.
func (u Unit) next(start time.Time) time.Time {
	switch u {
	case Day:
		return start.AddDate(0, 0, 1)
	case Week:
		return start.AddDate(0, 0, 7)
	case Month:
		return start.AddDate(0, 1, 0)
	default:
		return start.AddDate(1, 0, 0)
	}
}

// zoneName tells zones apart. A fixed zone may have any name, so its offset is added.
func zoneName(zone *time.Location) string {
	t := time.Unix(0, 0).In(zone)
	if from, to := t.ZoneBounds(); from.IsZero() && to.IsZero() {
		return zone.String() + t.Format("-07:00:00")
	}
	return zone.String()
}

func (s Shape) checkCalendar(refuse func(problem, remedy string)) {
	const load = `load one by its name, as with time.LoadLocation("Europe/Rome"), or use time.UTC`
	if unitNames[s.unit] == "" {
		refuse(fmt.Sprint("its calendar's unit is ", s.unit), "use Day, Week, Month or Year")
	}
	switch {
	case s.zone == nil:
		refuse("its calendar has no time zone", load)
	case s.zone == time.Local || s.zone.String() == "Local":
		refuse("its calendar is in the local time zone, which may differ between hosts", load)
	}
}
