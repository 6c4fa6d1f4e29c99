package main

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gale-stream/gale/examples/mobile/internal/milan"
)

// overall stands for all days together.
const overall milan.Day = 0

// pieceSize is about how many entries and rankings make a piece, which keeps it under 1 MiB.
const pieceSize = 8192

// entry is a cell's sum.
type entry struct {
	Cell milan.Cell
	Sum  milan.Sum
}

func (e *entry) add(s milan.Sum) { e.Sum = e.Sum.Plus(s) }

// busiest sorts entries and returns the first n. Ties go to the lower cell.
func busiest(entries []entry, n int) []entry {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(b.Sum.Compare(a.Sum), cmp.Compare(a.Cell, b.Cell)) })
	return entries[:min(n, len(entries))]
}

// tally holds a sum for each cell that it has seen.
type tally struct {
	index   map[milan.Cell]uint32
	entries []entry
}

func newTally() *tally { return &tally{index: map[milan.Cell]uint32{}} }

// find returns the index of a cell's entry, which it adds if there is none.
func (t *tally) find(cell milan.Cell) uint32 {
	i, seen := t.index[cell]
	if !seen {
		i = uint32(len(t.entries))
		t.index[cell], t.entries = i, append(t.entries, entry{Cell: cell})
	}
	return i
}

// ranking is the total of one activity on one day, and its busiest cells, or a part of those.
type ranking struct {
	Day      milan.Day
	Activity milan.Activity
	Total    milan.Sum
	Top      []entry
}

// rank reorders entries.
func rank(day milan.Day, activity milan.Activity, entries []entry, top int) ranking {
	r := ranking{Day: day, Activity: activity, Top: busiest(entries, top)}
	for _, e := range entries {
		r.Total = r.Total.Plus(e.Sum)
	}
	return r
}

// board merges rankings that have no cell in common.
type board struct {
	top  int
	days map[milan.Day]*[milan.Activities]ranking
}

func newBoard(top int) *board {
	return &board{top: top, days: map[milan.Day]*[milan.Activities]ranking{overall: {}}}
}

func (b *board) add(rankings ...ranking) {
	for _, r := range rankings {
		if b.days[r.Day] == nil {
			b.days[r.Day] = new([milan.Activities]ranking)
		}
		merged := &b.days[r.Day][r.Activity]
		r.Total, r.Top = merged.Total.Plus(r.Total), append(merged.Top, r.Top...)
		*merged = r
	}
}

// periods returns overall, and then the days in order.
func (b *board) periods() []milan.Day { return slices.Sorted(maps.Keys(b.days)) }

func (b *board) ranking(day milan.Day, activity milan.Activity) ranking {
	r := b.days[day][activity]
	return ranking{Day: day, Activity: activity, Total: r.Total, Top: busiest(r.Top, b.top)}
}

// pieces cuts the board into parts that each fit a tuple. Added to an empty board, they give this
// one again. There is always a piece, so that even an empty result is judged.
func (b *board) pieces() [][]ranking {
	pieces, room := [][]ranking{nil}, pieceSize
	for _, day := range b.periods() {
		for activity := range milan.Activity(milan.Activities) {
			for r := b.ranking(day, activity); len(r.Top) > 0; r.Total = (milan.Sum{}) {
				if room <= 0 {
					pieces, room = append(pieces, nil), pieceSize
				}
				part, n := r, min(room, len(r.Top))
				part.Top, r.Top = r.Top[:n], r.Top[n:]
				pieces[len(pieces)-1] = append(pieces[len(pieces)-1], part)
				room -= n + 1
			}
		}
	}
	return pieces
}
