package main

import (
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/examples/mobile/milan"
	"github.com/gale-stream/gale/topology"
)

var (
	_ bolt.Bolt[usage, []ranking]     = (*counter)(nil)
	_ bolt.EpochEnder[[]ranking]      = (*counter)(nil)
	_ bolt.Sink[[]ranking]            = (*ranker)(nil)
	_ bolt.WithheldHandler[[]ranking] = (*ranker)(nil)
	_ bolt.EpochEnder[bolt.None]      = (*ranker)(nil)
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

// counter sums one activity by day and cell. A cell belongs to one task, so the busiest cells of
// all are among each task's own, and only those are passed on.
type counter struct {
	activity milan.Activity
	top      int
	days     map[milan.Day]*tally

	// The latest day, and where in its tally each cell may be. They spare most rows the maps.
	day   milan.Day
	tally *tally
	hints [1 << 14]uint32
}

func (j *job) newCounter(activity milan.Activity) func() *counter {
	return func() *counter { return &counter{activity: activity, top: j.top, days: map[milan.Day]*tally{}} }
}

func (k *counter) Execute(_ *bolt.Call[[]ranking], u usage) error {
	if u.Day != k.day {
		if k.day, k.tally = u.Day, k.days[u.Day]; k.tally == nil {
			k.tally = newTally()
			k.days[u.Day] = k.tally
		}
	}
	t, hint := k.tally, &k.hints[u.Cell%milan.Cell(len(k.hints))]
	if int(*hint) >= len(t.entries) || t.entries[*hint].Cell != u.Cell {
		*hint = t.find(u.Cell)
	}
	t.entries[*hint].add(u.Amount.Sum())
	return nil
}

func (k *counter) EndEpoch(c *bolt.Call[[]ranking], e bolt.Epoch) error {
	if !e.Last {
		return nil
	}
	c.Cumulative()
	board, all := newBoard(k.top), newTally()
	for day, tally := range k.days {
		board.add(tally.rank(day, k.activity, k.top))
		all.add(tally)
	}
	board.add(all.rank(overall, k.activity, k.top))
	for _, piece := range board.pieces() {
		c.Emit(piece)
	}
	return nil
}

// ranker merges the counters' rankings, and sends the result to whoever submitted the topology.
// It is shadowed, so it sees them only once their level is known.
type ranker struct {
	results  topology.Outbox[result]
	board    *board
	level    float64
	withheld bool
	// heard is set by the first piece. Each counter sends one, but maybe to a ranker that has died.
	heard bool
}

func (j *job) newRanker(results topology.Outbox[result]) func() *ranker {
	return func() *ranker { return &ranker{results: results, board: newBoard(j.top), level: 1} }
}

func (r *ranker) Execute(c *bolt.SinkCall, piece []ranking) error {
	r.level, r.heard = min(r.level, c.Level()), true
	r.board.add(piece...)
	return nil
}

// Withheld holds back the whole result, since any part of it may change the rest.
func (r *ranker) Withheld(c *bolt.SinkCall, _ []ranking) error {
	r.level, r.withheld, r.heard = min(r.level, c.Level()), true, true
	return nil
}

func (r *ranker) EndEpoch(c *bolt.SinkCall, e bolt.Epoch) error {
	if !e.Last {
		return nil
	}
	if !r.heard {
		return r.results.Send(c.Context(), result{First: true})
	}
	results := []result{{First: true}}
	if !r.withheld {
		for _, piece := range r.board.pieces() {
			results = append(results, result{Piece: piece})
		}
	}
	for _, message := range append(results, result{Last: true, Level: r.level, Withheld: r.withheld}) {
		if err := r.results.Send(c.Context(), message); err != nil {
			return err
		}
	}
	return nil
}
