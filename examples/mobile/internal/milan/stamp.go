package milan

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// DateOrder says how to read a date that ends in its year, such as 01/11/2013. The zero value
// refuses those dates.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// These errors follow the name of the time column and its value.
var (
	errDateOrder = errors.New("may have its day or its month first: say which with --date-order dmy or --date-order mdy")
	errNotTime   = errors.New("is not a date or time that is known here (write 2013-11-01 00:00)")
	errNoSuchDay = errors.New("is not a day from 1970 to 2099")
	errWrongWay  = errors.New("is not a day from 1970 to 2099 in the order given by --date-order")
	errNotEpoch  = errors.New("is not an epoch time from September 2001 to 2099")
	errRounded   = errors.New("is rounded too far to tell its day: export the times in full")
	errSerial    = errors.New("looks like a spreadsheet's serial number: format the column as a date")
	errHourStamp = errors.New("is ambiguous: it may be epoch seconds, or a date and an hour")
)

// Calendar finds the day of a time stamp.
type Calendar struct {
	// Zone is where the days are counted. A stamp that names no instant is local time there.
	Zone  *time.Location
	Order DateOrder
}

func (c Calendar) day(stamp string) (Day, error) {
	if n, err := scanNumber(stamp); err == nil {
		return c.dayOfNumber(n)
	}
	return c.dayOfText(stamp)
}

// knows reports whether stamp is a time, even one whose day is in doubt.
func (c Calendar) knows(stamp string) bool {
	_, err := c.day(stamp)
	return err == nil || errors.Is(err, errDateOrder) || errors.Is(err, errRounded)
}

func dayOf(t time.Time) Day {
	year, month, day := t.Date()
	return Day(year*10000 + int(month)*100 + day)
}

// dayOfNumber reads YYYYMMDD with an optional time, or an epoch time in the unit that its size implies.
func (c Calendar) dayOfNumber(n number) (Day, error) {
	whole, err := n.truncate()
	if errors.Is(err, errTooLarge) {
		return 0, errNotEpoch
	}
	digits := strconv.FormatUint(whole, 10)
	switch len(digits) {
	case 5:
		return 0, errSerial
	case 8, 12, 14:
		if !n.scientific {
			return c.dayOfText(digits)
		}
	case 10, 13, 16, 19:
		if len(digits) == 10 && strings.HasPrefix(digits, "20") {
			if _, err := c.dayOfText(digits); err == nil {
				return 0, errHourStamp
			}
		}
		seconds, _ := strconv.ParseInt(digits[:10], 10, 64)
		return c.dayOfEpoch(seconds, n.exponent-len(n.fraction)-(len(digits)-10))
	}
	return 0, errNotEpoch
}

// dayOfEpoch returns the day of an epoch time whose last written digit counts 10^precision seconds.
func (c Calendar) dayOfEpoch(seconds int64, precision int) (Day, error) {
	at := func(seconds int64) Day { return dayOf(time.Unix(seconds, 0).In(c.Zone)) }
	day := at(seconds)
	if day > 2099_12_31 {
		return 0, errNotEpoch
	}
	// A spreadsheet saves 1383260400000 as 1.38326E+12, which is the evening before. But 1.3832604E12
	// is exact: it is one of the data's steps, and no other step rounds to it.
	onStep := precision <= 3 && seconds%300 == 0
	if precision > 0 && !onStep {
		if doubt := int64(powers[precision].Lo / 2); at(seconds-doubt) != day || at(seconds+doubt) != day {
			return 0, errRounded
		}
	}
	return day, nil
}

// dateForms are the spellings of a date. The last group of each is what follows the date.
var dateForms = []struct {
	pattern *regexp.Regexp
	// year, month and day are indexes of groups.
	year, month, day int
	needsOrder       bool
}{
	{regexp.MustCompile(`^(\d{4})[-/.](\d\d?|[a-z]{3})[-/.](\d\d?)(\D.*|)$`), 1, 2, 3, false},
	{regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)(.*)$`), 1, 2, 3, false},
	{regexp.MustCompile(`^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(\D.*|)$`), 3, 2, 1, true},
	{regexp.MustCompile(`^(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})\.?,?[-/ ]?(\d{4}|\d\d)([^\d:].*|:\d\d:\d\d:\d\d.*|)$`), 3, 2, 1, false},
	{regexp.MustCompile(`^([a-z]{3,9})\.?[- ](\d\d?)(?:st|nd|rd|th)?,?[- ](\d{4})(\D.*|)$`), 3, 1, 2, false},
}

var (
	weekday = regexp.MustCompile(`^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? `)
	// clock's groups are the hour, the minute, am or pm, a zone's name, and an offset's three parts.
	clock = regexp.MustCompile(`^(?:t|[_:]|,? +(?:at )?)?([01]?\d|2[0-3])(?:[:.]?([0-5]\d)(?:[:.]?(?:[0-5]\d|60)(?:[.,]\d+)?)?)?` +
		` ?([ap]m)? ?(z|utc|gmt|cet|cest)? ?(?:([-+])(0?\d|1[0-4])(?::?([0-5]\d))?(?: [a-z]{3,4})?)?$`)
)

func (c Calendar) dayOfText(stamp string) (Day, error) {
	stamp = strings.Join(strings.Fields(strings.ToLower(stamp)), " ")
	stamp = stamp[len(weekday.FindString(stamp)):]
	for _, form := range dateForms {
		parts := form.pattern.FindStringSubmatch(stamp)
		if parts == nil {
			continue
		}
		year, month, day, invalid := parts[form.year], parts[form.month], parts[form.day], errNoSuchDay
		if form.needsOrder {
			switch invalid = errWrongWay; c.Order {
			case "":
				return 0, errDateOrder
			case MonthFirst:
				month, day = day, month
			}
		}
		date, valid := makeDate(year, month, day)
		if !valid {
			return 0, invalid
		}
		return c.dayAt(date, parts[4])
	}
	return 0, errNotTime
}

func makeDate(year, month, day string) (date time.Time, valid bool) {
	y, m, d := atoi(year), time.Month(atoi(month)), atoi(day)
	if len(year) == 2 {
		y += 2000
	}
	for named := time.January; named <= time.December && m == 0; named++ {
		if strings.HasPrefix(strings.ToLower(named.String()), month) {
			m = named
		}
	}
	date = time.Date(y, m, d, 0, 0, 0, 0, time.UTC)
	return date, y >= 1970 && y <= 2099 && date.Month() == m && date.Day() == d
}

// dayAt returns the day of a time on a date. That is the date itself, unless the time names its zone.
func (c Calendar) dayAt(date time.Time, text string) (Day, error) {
	if text == "" {
		return dayOf(date), nil
	}
	parts := clock.FindStringSubmatch(text)
	if parts == nil {
		return 0, errNotTime
	}
	hour, minute, half, zone, sign := atoi(parts[1]), atoi(parts[2]), parts[3], parts[4], parts[5]
	if half != "" {
		if hour > 12 {
			return 0, errNotTime
		}
		if hour %= 12; half == "pm" {
			hour += 12
		}
	}
	if zone == "" && sign == "" {
		return dayOf(date), nil
	}
	written := atoi(sign+parts[6])*60 + atoi(sign+parts[7])
	offset := cmp.Or(written, map[string]int{"cet": 60, "cest": 120}[zone])
	return dayOf(date.Add(time.Duration(hour*60+minute-offset) * time.Minute).In(c.Zone)), nil
}

// atoi reads a part of a stamp. One that is absent, or is a name, is 0.
func atoi(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}
