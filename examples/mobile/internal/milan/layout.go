package milan

import (
	"fmt"
	"strings"
	"unicode"
)

// Layout says how the rows under one header are written.
type Layout struct {
	Separator byte
	// Mark is the decimal mark, or 0 while the file has not shown it.
	Mark   byte
	Fields uint8
	// Columns holds the field of the time, the cell and the five values.
	Columns [columns]uint8
}

// column is one of the things that a row must say.
type column uint8

const (
	timeColumn column = iota
	cellColumn
	smsIn
	smsOut
	callIn
	callOut
	internet

	columns = 7
)

func (c column) String() string {
	return [...]string{"datetime", "CellID", "smsin", "smsout", "callin", "callout", "internet"}[c]
}

func (c column) activity() Activity { return Activity(c-smsIn) / 2 }

// The two published forms, for files that have no header.
var (
	originalColumns = [columns]uint8{1, 0, 3, 4, 5, 6, 7}
	kaggleColumns   = [columns]uint8{0, 1, 3, 4, 5, 6, 7}
)

// meaning is the column that a name stands for. Where a header has several names for a column, as
// in "datetime,date,time", the one of the lowest rank is used.
type meaning struct {
	column column
	rank   int
}

var meanings = func() map[string]meaning {
	m := map[string]meaning{}
	for c, ranks := range [columns][]string{
		timeColumn: {"datetime timestamp timeinterval", "starttime interval epoch ts", "date", "time"},
		cellColumn: {"cellid gridid squareid", "cell square grid"},
		smsIn:      {"smsin insms smsreceived receivedsms incomingsms"},
		smsOut:     {"smsout outsms smssent sentsms outgoingsms"},
		callIn:     {"callin callsin incall incalls incomingcall incomingcalls"},
		callOut:    {"callout callsout outcall outcalls outgoingcall outgoingcalls"},
		internet:   {"internet internetusage"},
	} {
		for rank, names := range ranks {
			for name := range strings.FieldsSeq(names) {
				m[name] = meaning{column(c), rank}
			}
		}
	}
	return m
}()

// plainName reduces the likes of "SMS-in activity (count)" to "smsin".
func plainName(name string) string {
	if i := strings.IndexAny(name, "(["); i > 0 {
		name = name[:i]
	}
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	return strings.TrimSuffix(strings.TrimSuffix(name, "activity"), "traffic")
}

// parseHeader reads a line as a header. found says whether it names enough columns to be one, and
// err what is then wrong with it.
func parseHeader(line string) (l Layout, found bool, err error) {
	const enough = 3
	for _, separator := range []byte(separators) {
		names, err := split(nil, line, separator)
		if err != nil || len(names) < enough {
			continue
		}
		if l, named, err := findColumns(names); named >= enough {
			l.Separator = separator
			return l, true, err
		}
	}
	return l, false, nil
}

// findColumns returns the layout that a header's names give, and how many columns they name.
func findColumns(names []string) (l Layout, named int, err error) {
	l.Fields = uint8(len(names))
	var rank, count [columns]int
	for i, name := range names {
		switch m, known := meanings[plainName(name)]; {
		case !known:
		case count[m.column] == 0 || m.rank < rank[m.column]:
			l.Columns[m.column], rank[m.column], count[m.column] = uint8(i), m.rank, 1
		case m.rank == rank[m.column]:
			count[m.column]++
		}
	}
	var missing []string
	for c := range column(columns) {
		if count[c] == 0 {
			missing = append(missing, c.String())
		} else if count[c] > 1 {
			err = fmt.Errorf("the header has %d columns for %s", count[c], c)
		}
	}
	if missing != nil {
		err = fmt.Errorf("the header has no column for %s", strings.Join(missing, ", "))
	}
	return l, columns - len(missing), err
}

// guessLayout recognises a row of a published form by its first two fields: a cell and an epoch
// time, or a date and a cell. There may be a ninth field, if it is empty.
func guessLayout(line string, calendar Calendar) (l Layout, found bool) {
	for _, separator := range []byte(separators) {
		fields, err := split(nil, line, separator)
		if err != nil || len(fields) != 8 && (len(fields) != 9 || fields[8] != "") {
			continue
		}
		l = Layout{Separator: separator, Fields: uint8(len(fields))}
		switch {
		case isCell(fields[0]) && isNumber(fields[1]) && calendar.knows(fields[1]):
			l.Columns = originalColumns
			return l, true
		case !isNumber(fields[0]) && calendar.knows(fields[0]) && isCell(fields[1]):
			l.Columns = kaggleColumns
			return l, true
		}
	}
	return l, false
}

func isNumber(s string) bool {
	_, err := scanNumber(s)
	return err == nil
}

func isCell(s string) bool {
	_, err := parseCell(s, '.')
	return err == nil
}
