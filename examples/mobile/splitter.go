package main

import (
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
)

// usage is what one row says of one activity.
type usage struct {
	Cell   milan.Cell
	Amount milan.Amount
	Day    milan.Day
}

func (u usage) cell() milan.Cell { return u.Cell }

// outputs are the splitter's, by activity.
var outputs = [milan.Activities]bolt.Output[usage]{"sms", "calls", "internet"}

// splitter parses a row, and passes each of its activities to that activity's counter.
type splitter struct{ parser *milan.Parser }

func (j *job) newSplitter() *splitter {
	names := make([]string, len(j.inputs))
	for i, in := range j.inputs {
		names[i] = in.name
	}
	return &splitter{parser: milan.NewParser(names, j.calendar)}
}

func (s *splitter) Execute(c *bolt.Call[bolt.None], line milan.Line) error {
	var row milan.Row
	if err := s.parser.Parse(&line, &row); err != nil {
		return err
	}
	for activity := range row.Amounts {
		if amount := row.Amounts[activity]; !amount.IsZero() {
			outputs[activity].Emit(c, usage{Cell: row.Cell, Amount: amount, Day: row.Day})
		}
	}
	return nil
}
