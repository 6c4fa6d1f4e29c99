package milan

import (
	"fmt"
	"slices"
	"strings"
)

// maxStamps bounds a Parser's memory of time stamps. The whole data set has 8,928.
const maxStamps = 1 << 14

// ignored is the column of a field that the job does not need.
const ignored column = columns

// Parser parses lines. It is not safe for concurrent use.
type Parser struct {
	calendar Calendar
	names    []string

	layout Layout
	order  []column // what each field of layout holds
	fields []string

	days    map[string]Day // by stamp
	lastDay Day
	last    string // the stamp of lastDay
}

// NewParser returns a parser of lines whose File is an index into names.
func NewParser(names []string, calendar Calendar) *Parser {
	return &Parser{calendar: calendar, names: names, days: map[string]Day{}}
}

// Parse sets row to what line says. It does not allocate for a good row with a familiar time.
func (p *Parser) Parse(line *Line, row *Row) error {
	if line.Layout != p.layout {
		p.adopt(line.Layout)
	}
	if p.quick(line.Text, row) {
		return nil
	}
	if err := p.general(line.Text, row); err != nil {
		return lineError(p.names[line.File], line.Number, line.Text, err)
	}
	return nil
}

func (p *Parser) adopt(l Layout) {
	p.layout, p.last = l, ""
	p.order = slices.Repeat([]column{ignored}, int(l.Fields))
	for c, field := range l.Columns {
		p.order[field] = column(c)
	}
}

// general parses any row, and so defines what a row means.
func (p *Parser) general(text string, row *Row) (err error) {
	*row = Row{}
	if p.fields, err = split(p.fields, text, p.layout.Separator); err != nil {
		return err
	}
	if len(p.fields) != len(p.order) {
		return fmt.Errorf("expected %d fields, found %d", len(p.order), len(p.fields))
	}
	for c := range column(columns) {
		field := p.fields[p.layout.Columns[c]]
		switch {
		case c >= smsIn:
			var a Amount
			a, err = parseAmount(field, p.layout.Mark)
			row.Amounts[c.activity()] = row.Amounts[c.activity()].plus(a)
		case field == "":
			return fmt.Errorf("%s is empty", c)
		case c == cellColumn:
			row.Cell, err = parseCell(field, p.layout.Mark)
		default:
			row.Day, err = p.day(field)
		}
		if err != nil {
			return fieldError(c, field, err)
		}
	}
	return nil
}

func fieldError(c column, field string, err error) error {
	return fmt.Errorf("%s %s %w", c, excerpt(field, 32), err)
}

func (p *Parser) day(stamp string) (Day, error) {
	if day, known := p.days[stamp]; known {
		return day, nil
	}
	day, err := p.calendar.day(stamp)
	if err == nil {
		if len(p.days) == maxStamps {
			clear(p.days)
		}
		p.days[strings.Clone(stamp)] = day
	}
	return day, err
}
