package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for hosts that have no zone database
)

// This file is the job of examples/mobile as one would write it with no framework, and no tuning.

const kaggleHeader = "datetime,CellID,countrycode,smsin,smsout,callin,callout,internet"

var activities = [...]string{"sms", "calls", "internet"}

// usage holds an amount of each activity.
type usage [len(activities)]float64

func (u usage) plus(other usage) usage {
	for a := range u {
		u[a] += other[a]
	}
	return u
}

// reference is the answer of the sequential program.
type reference struct {
	rows    uint64
	days    map[string]*period
	overall *period
}

// period is one day, or all of them.
type period struct {
	cells  map[int]usage
	totals usage
	top    [len(activities)][]rankedCell
}

type rankedCell struct {
	Cell  int     `json:"cell"`
	Value float64 `json:"value"`
}

func sequential(ctx context.Context, files []string, top int) (*reference, error) {
	milan, err := time.LoadLocation("Europe/Rome")
	if err != nil {
		return nil, err
	}
	r := &reference{days: map[string]*period{}, overall: &period{cells: map[int]usage{}}}
	for _, file := range files {
		if err := r.read(ctx, file, milan); err != nil {
			return nil, fmt.Errorf("the sequential program cannot read %q: %w", file, err)
		}
	}
	for _, day := range r.days {
		for cell, u := range day.cells {
			r.overall.cells[cell] = r.overall.cells[cell].plus(u)
		}
		day.rank(top)
	}
	r.overall.rank(top)
	return r, nil
}

func (r *reference) read(ctx context.Context, path string, zone *time.Location) error {
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err) // without the path
	}
	defer func() { _ = file.Close() }()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()

	lines, kaggle, n := bufio.NewScanner(file), false, 1
	for ; lines.Scan(); n++ {
		line := lines.Text()
		if n == 1 && line == kaggleHeader {
			kaggle = true
			continue
		}
		if line == "" {
			continue
		}
		day, cell, u, err := parseRow(line, kaggle, zone)
		if err != nil {
			return fmt.Errorf("line %d: %w", n, cmp.Or(lines.Err(), err))
		}
		if r.rows++; u == (usage{}) {
			continue
		}
		p := r.days[day]
		if p == nil {
			p = &period{cells: map[int]usage{}}
			r.days[day] = p
		}
		p.cells[cell] = p.cells[cell].plus(u)
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("line %d: %w", n, err)
	}
	return nil
}

var errForm = errors.New("this is no row of the Kaggle form or of the original form")

// parseRow reads a row of the Kaggle form, which has commas and starts with a local time and a cell,
// or of the original form, which has tabs and starts with a cell and milliseconds since 1970.
func parseRow(line string, kaggle bool, zone *time.Location) (day string, cell int, u usage, err error) {
	separator := "\t"
	if kaggle {
		separator = ","
	}
	fields := strings.Split(line, separator)
	if len(fields) != 8 {
		return "", 0, u, errForm
	}
	if kaggle {
		if day, _, _ = strings.Cut(fields[0], " "); strings.Count(day, "-") != 2 {
			return "", 0, u, errForm
		}
		cell, err = strconv.Atoi(fields[1])
	} else {
		var ms int64
		if ms, err = strconv.ParseInt(fields[1], 10, 64); err == nil {
			day = time.UnixMilli(ms).In(zone).Format(time.DateOnly)
			cell, err = strconv.Atoi(fields[0])
		}
	}
	if err != nil {
		return "", 0, u, errForm
	}
	for i, field := range fields[3:] { // SMS in and out, calls in and out, internet
		if field == "" {
			continue
		}
		amount, err := strconv.ParseFloat(field, 64)
		if err != nil || !(amount >= 0) || math.IsInf(amount, 1) {
			return "", 0, u, fmt.Errorf("%.40q is not an amount", field)
		}
		u[i/2] += amount
	}
	return day, cell, u, nil
}

func (p *period) rank(top int) {
	for a := range activities {
		var cells []rankedCell
		for cell, u := range p.cells {
			if u[a] > 0 {
				cells = append(cells, rankedCell{Cell: cell, Value: u[a]})
				p.totals[a] += u[a]
			}
		}
		slices.SortFunc(cells, func(x, y rankedCell) int { return cmp.Or(cmp.Compare(y.Value, x.Value), cmp.Compare(x.Cell, y.Cell)) })
		p.top[a] = cells[:min(top, len(cells))]
	}
}
