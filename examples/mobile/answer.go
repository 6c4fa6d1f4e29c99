package main

import (
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
)

// result is a message from the ranker to the submitter: the first word, a piece of the board, or
// the last word.
type result struct {
	First bool
	Piece []ranking
	Last  bool
	// Running is set if more input follows.
	Running  bool
	Level    float64
	Withheld bool
}

// answer gathers the results in the submitter.
type answer struct {
	board   *board
	verdict result
}

func (a *answer) receive(r result) {
	if r.First { // each answer covers all that the one before did
		*a = answer{board: newBoard(a.board.top)}
	}
	a.board.add(r.Piece...)
	if r.Last {
		a.verdict = r
	}
}

// summary is the answer for one day, or for all of them.
type summary struct {
	Day    string                   `json:"day,omitempty"`
	Major  string                   `json:"major"`
	Totals byActivity[float64]      `json:"totals"`
	Top    byActivity[[]rankedCell] `json:"top"`
}

type rankedCell struct {
	Cell  milan.Cell `json:"cell"`
	Value float64    `json:"value"`
}

type byActivity[T any] struct {
	SMS      T `json:"sms"`
	Calls    T `json:"calls"`
	Internet T `json:"internet"`
}

func (b *byActivity[T]) of(a milan.Activity) *T {
	return [...]*T{milan.SMS: &b.SMS, milan.Calls: &b.Calls, milan.Internet: &b.Internet}[a]
}

// summaries returns the answer for each day, in order, and for all days.
func (a *answer) summaries() (days []summary, all summary) {
	days = []summary{}
	for _, day := range a.board.periods()[1:] {
		s := a.summarize(day)
		s.Day = day.String()
		days = append(days, s)
	}
	return days, a.summarize(overall)
}

func (a *answer) summarize(day milan.Day) summary {
	var s summary
	var major ranking
	for activity := range milan.Activity(milan.Activities) {
		r := a.board.ranking(day, activity)
		if r.Total.Compare(major.Total) > 0 {
			major = r
		}
		top := make([]rankedCell, len(r.Top))
		for i, e := range r.Top {
			top[i] = rankedCell{Cell: e.Cell, Value: e.Sum.Float()}
		}
		*s.Totals.of(activity), *s.Top.of(activity) = r.Total.Float(), top
	}
	s.Major = major.Activity.String()
	return s
}
