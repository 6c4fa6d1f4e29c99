package main

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestThePacerKeepsItsSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, p := time.Now(), pacer{rate: 10_000}
		require.Equal(t, 1, p.wait(t.Context(), 100))
		assert.Zero(t, p.take().Sub(start))

		require.Equal(t, 10, p.wait(t.Context(), 100), "a nap's worth")
		assert.Equal(t, minNap, time.Since(start))

		time.Sleep(time.Second)
		require.Equal(t, 100, p.wait(t.Context(), 100))
		assert.Equal(t, 100*time.Microsecond, p.take().Sub(start), "a row that had to wait arrived when it was due")
	})
}

func TestThePacerStopsWaitingOnADrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		p := pacer{rate: minRate, taken: 1}
		assert.Zero(t, p.wait(ctx, 100))
	})
}

func TestPiecesAreSmallAndAddUp(t *testing.T) {
	const top, days = 3 * pieceSize, pieceSize
	one := milan.Sum{Lo: 1}
	whole, large := newBoard(top), newTally()
	for cell := range milan.Cell(top + 1) {
		large.entries = append(large.entries, entry{Cell: cell, Sum: one})
	}
	whole.add(rank(overall, milan.Calls, large.entries, top+1))
	for day := range milan.Day(days) {
		whole.add(ranking{Day: day + 1, Total: one, Top: []entry{{Sum: one}}})
	}

	again := newBoard(top)
	for _, piece := range whole.pieces() {
		size := len(piece)
		for _, r := range piece {
			size += len(r.Top)
		}
		assert.LessOrEqual(t, size, pieceSize+1)
		again.add(piece...)
	}
	assert.Len(t, again.periods(), days+1)
	assert.Equal(t, ranking{Activity: milan.Calls, Total: milan.Sum{Lo: top + 1}, Top: large.entries[:top]}, again.ranking(overall, milan.Calls))
}

func TestTheProgressLine(t *testing.T) {
	var p progress
	r := &gale.Report{Outcomes: outcome.Ledger{Emitted: 3000, Complete: 2000, Late: 5, Failed: 2}, Elapsed: 2 * time.Second}
	assert.Equal(t, "3,000 rows  1,500/s  2 missing", p.line(r))

	p.total.Store(20)
	p.read.Store(5)
	assert.Equal(t, "[=====               ]  25%  3,000 rows  1,500/s  2 missing", p.line(r))
}

func TestRowsThatWereNotCountedAreNotClaimed(t *testing.T) {
	r := &gale.Report{Outcomes: outcome.Ledger{Emitted: 3000}}
	var j job
	require.NoError(t, j.newFileSpout().Resume(t.Context(), spout.Positions{"a": 1}))
	assert.Equal(t, "the beginning", j.coverage(r))
	require.NoError(t, j.newFileSpout().Resume(t.Context(), nil))
	assert.Equal(t, "the first 3,000 rows", j.coverage(r))
	assert.Equal(t, "the beginning", j.coverage(&gale.Report{Outcomes: r.Outcomes, Uncounted: true}))
}

func TestABoardNeedsEveryTaskOfEveryCounter(t *testing.T) {
	g := gathering{board: newBoard(1)}
	for _, whole := range []bool{false, true} {
		for activity := range milan.Activity(milan.Activities) {
			g.take(piece{Activity: activity, Tasks: 2, Last: true}, 1)
			g.take(piece{Activity: activity, Tasks: 2, Last: whole || activity != milan.Calls}, 1)
		}
		assert.Equal(t, whole, g.end() != nil)
	}
}

func TestARankerThatHasHeardNoCounterGivesNoAnswer(t *testing.T) {
	j := job{top: 1, answer: answer{board: newBoard(1)}}
	alone, err := topology.Build("alone", func(b *topology.Builder) {
		nothing := topology.AddSpout(b, "nothing", spout.Values[piece]())
		results := topology.AddOutbox(b, "results", j.answer.receive)
		topology.AddSink(b, "ranking", nothing.Global(), j.newRanker(results), topology.Shadowed())
	})
	require.NoError(t, err)
	report, err := gale.Run(t.Context(), alone)
	require.NoError(t, err)
	assert.EqualError(t, j.print(io.Discard, report, false), "the ranking did not arrive")
}
