package main

import (
	"context"
	"slices"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
)

var (
	_ bolt.Opener             = (*counter)(nil)
	_ bolt.Bolt[usage, piece] = (*counter)(nil)
	_ bolt.EpochEnder[piece]  = (*counter)(nil)
)

// daySum is a cell's sum on one day. A cell's keyed state is a list of them.
type daySum struct {
	Day milan.Day
	Sum milan.Sum
}

// counter sums one activity by day and cell. A cell belongs to one task, so the busiest cells of
// all are among each task's own, and only those are passed on.
//
// A cell has many rows in an epoch, and state is checkpointed only at its end. So the counter sums
// them first, and writes to the state once.
type counter struct {
	sums     *bolt.State[milan.Cell, []daySum]
	activity milan.Activity
	top      int
	follow   bool
	tasks    int

	// epoch holds the sums that are not yet in the state.
	epoch map[milan.Day]*tally
	// The latest day, and where in its tally each cell may be. They spare most rows the maps.
	day   milan.Day
	tally *tally
	hints [1 << 14]uint32
}

func (j *job) newCounter(activity milan.Activity) func(*bolt.State[milan.Cell, []daySum]) *counter {
	return func(sums *bolt.State[milan.Cell, []daySum]) *counter {
		return &counter{sums: sums, activity: activity, top: j.top, follow: j.follow, epoch: map[milan.Day]*tally{}}
	}
}

func (k *counter) Open(_ context.Context, t bolt.Task) error {
	k.tasks = t.Count
	return nil
}

func (k *counter) Execute(_ *bolt.Call[piece], u usage) error {
	if u.Day != k.day {
		if k.day, k.tally = u.Day, k.epoch[u.Day]; k.tally == nil {
			k.tally = newTally()
			k.epoch[u.Day] = k.tally
		}
	}
	t, hint := k.tally, &k.hints[u.Cell%milan.Cell(len(k.hints))]
	if int(*hint) >= len(t.entries) || t.entries[*hint].Cell != u.Cell {
		*hint = t.find(u.Cell)
	}
	t.entries[*hint].add(u.Amount.Sum())
	return nil
}

func (k *counter) EndEpoch(c *bolt.Call[piece], e bolt.Epoch) error {
	k.store()
	if !final(e) && !k.follow {
		return nil
	}
	c.Cumulative()
	parts := k.rank().pieces()
	for i, rankings := range parts {
		c.Emit(piece{Rankings: rankings, Activity: k.activity, Tasks: k.tasks, Last: i == len(parts)-1})
	}
	return nil
}

// final reports whether the answer is due: the input has ended or was cut short, and this is no move.
func final(e bolt.Epoch) bool { return e.Last && !e.HandOver }

// store adds the epoch's sums to the state.
func (k *counter) store() {
	for day, t := range k.epoch {
		for _, e := range t.entries {
			old, _ := k.sums.Peek(e.Cell)
			i := slices.IndexFunc(old, func(d daySum) bool { return d.Day == day })
			if i < 0 {
				k.sums.Set(e.Cell, append(old, daySum{day, e.Sum}))
				continue
			}
			days := slices.Clone(old)
			days[i].Sum = days[i].Sum.Plus(e.Sum)
			k.sums.Set(e.Cell, days)
		}
	}
	clear(k.epoch)
	k.day, k.tally = overall, nil
}

func (k *counter) rank() *board {
	entries := map[milan.Day][]entry{}
	for cell, days := range k.sums.All() {
		all := entry{Cell: cell}
		for _, d := range days {
			entries[d.Day] = append(entries[d.Day], entry{cell, d.Sum})
			all.add(d.Sum)
		}
		entries[overall] = append(entries[overall], all)
	}
	b := newBoard(k.top)
	for day, cells := range entries {
		b.add(rank(day, k.activity, cells, k.top))
	}
	return b
}
