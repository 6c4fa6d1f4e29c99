package main

import (
	"context"
	"log/slog"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
)

// A row is in the answer only if the splitter and all three adders have got to it. Each of them takes a block's rows
// in order, and reports how far it got, so the lowest level on any path is the fraction that they all did.

// column is what the first rows of a block say of one activity.
type column struct {
	Uses []rowUsage
	// Rows is how many rows the splitter got to.
	Rows int
	// Elastic is set if bolts may stop early on it.
	Elastic bool
}

type rowUsage struct {
	Row   int
	Usage usage
}

// columns are the block splitter's outputs, by activity.
var columns = [milan.Activities]bolt.Output[column]{"sms", "calls", "internet"}

// looks is how often in a call a bolt looks at its budget, since each look reads the clock.
const looks = 128

var (
	_ bolt.Opener              = (*blockSplitter)(nil)
	_ bolt.Bolt[block, census] = (*blockSplitter)(nil)
)

// blockSplitter parses a block's rows until its budget ends. It passes each activity to that activity's adder,
// and the size of the block to the census.
type blockSplitter struct {
	*job
	parser   *milan.Parser
	log      *slog.Logger
	warnings int
}

func (j *job) newBlockSplitter() *blockSplitter {
	return &blockSplitter{job: j, parser: j.newSplitter().parser}
}

func (s *blockSplitter) Open(_ context.Context, t bolt.Task) error {
	s.log = t.Log
	return nil
}

func (s *blockSplitter) Execute(c *bolt.Call[census], b block) error {
	rows := len(b.Lines)
	seen := census{Rows: uint64(rows), Room: uint64(s.block)}
	elastic := rows == s.block // see [census.level]
	var uses [milan.Activities][]rowUsage
	done := 0
	for step := 1 + rows/looks; done < rows; done++ {
		if elastic && done%step == 0 && s.enough(c, done, rows) {
			break
		}
		var row milan.Row
		if err := s.parser.Parse(&b.Lines[done], &row); err != nil {
			seen.Bad++
			s.warn(err)
			continue
		}
		for activity, amount := range row.Amounts {
			if !amount.IsZero() {
				uses[activity] = append(uses[activity], rowUsage{done, usage{Cell: row.Cell, Amount: amount, Day: row.Day}})
			}
		}
	}
	c.Achieved(float64(done) / float64(rows))
	c.Emit(seen)
	for activity := range uses {
		if len(uses[activity]) > 0 {
			columns[activity].Emit(c, column{Uses: uses[activity], Rows: done, Elastic: elastic})
		}
	}
	return nil
}

func (s *blockSplitter) warn(badRow error) {
	s.warnings++
	if s.warnings <= maxWarnings {
		s.log.Warn(badRow.Error())
	}
}

// addUp adds up each run of rows that have one cell and day, until its budget ends.
func (j *job) addUp(c *bolt.Call[usage], col column) error {
	var run usage
	step := 1 + len(col.Uses)/looks
	for i, next := range col.Uses {
		if col.Elastic && i%step == 0 && j.enough(c, next.Row, col.Rows) {
			c.Achieved(float64(next.Row) / float64(col.Rows))
			break
		}
		u := next.Usage
		if sum, fits := run.Amount.Add(u.Amount); fits && u.Cell == run.Cell && u.Day == run.Day {
			run.Amount = sum
			continue
		}
		if !run.Amount.IsZero() {
			c.Emit(run)
		}
		run = u
	}
	if !run.Amount.IsZero() {
		c.Emit(run)
	}
	return nil
}

// enough reports whether a call should stop, having done some of its rows.
func (j *job) enough(c interface{ Enough(float64) bool }, done, rows int) bool {
	if j.dawdle != nil {
		j.dawdle()
	}
	return c.Enough(float64(done) / float64(rows))
}
