package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

const badRow = "2013-11-01 00:00:00,7,39,oops,,,,\n"

func TestWithTimeEnoughBlocksGiveTheAnswerOfRows(t *testing.T) {
	t.Parallel()
	lines, _ := generate(5000, 40, 5)
	files := []string{ // the second is one block, a third of which is bad
		writeFile(t, "long.csv", header, strings.Join(lines[2:], "")), writeFile(t, "short.csv", header, lines[0], badRow, lines[1]),
	}
	run := func(flags ...string) *process {
		return mobile(t, slices.Concat(files, flags, []string{"--json", "--top", "5", "--deadline", "1h"})...).exits(t, 0)
	}
	want, p := run().printed(t), run("--block", "700")
	want.Outcomes.Emitted = 8 + 1
	assertAnswer(t, want, p.printed(t))
	assert.Contains(t, p.stderr.String(), "short.csv:3: smsin")
}

func TestBlocksResumeFromACheckpoint(t *testing.T) {
	t.Parallel()
	lines, want := generate(3000, 40, 10)
	file, state := writeFile(t, "rows.csv", header, strings.Join(lines[:1250], "")), filepath.Join(t.TempDir(), "state")
	run := func(block string) *process {
		return mobile(t, file, "--json", "--deadline", "1h", "--state", state, "--block", block)
	}
	run("500").exits(t, 0)
	require.NoError(t, os.WriteFile(file, []byte(header+strings.Join(lines, "")), 0o600))
	want.Outcomes.Emitted = 2
	assertAnswer(t, want, run("1000").exits(t, 0).printed(t))
	run("0").exits(t, 1) // rows and blocks would count alike in the stored level
}

// rowsWithOwnCells returns files of the given sizes. Each row has a cell of its own and all three activities, so
// the answer shows which rows it has. One in 97 is bad.
func rowsWithOwnCells(t *testing.T, sizes ...int) (files []string, rows int) {
	for _, size := range sizes {
		text := []string{header}
		for range size {
			rows++
			line := fmt.Sprintf("2013-11-01 00:00:00,%d,39,1,,1,,1\n", rows)
			if rows%97 == 0 {
				line = badRow
			}
			text = append(text, line)
		}
		files = append(files, writeFile(t, "rows.csv", text...))
	}
	return files, rows
}

func TestTheLevelOfBlocksIsAtMostTheFractionOfRowsInTheAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		sizes           []int
		guarantee, rate float64
	}{
		"even blocks":        {sizes: []int{600}},
		"a short last block": {sizes: []int{401}},
		"many short blocks":  {sizes: []int{1, 2, 330, 1, 1, 215, 3}, guarantee: 30},
		"blocks that expire": {sizes: []int{2, 630, 1}, rate: 20_000},
	} {
		files, rows := rowsWithOwnCells(t, c.sizes...)
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			j := job{top: rows, block: 50, deadline: 20 * time.Millisecond, guarantee: c.guarantee, rate: c.rate, zone: "UTC"}
			j.dawdle = func() { time.Sleep(150*time.Microsecond + rand.N(200*time.Microsecond)) }
			h.Start(func(b *topology.Builder) { require.NoError(t, j.build(b, files)) })
			h.Wait()

			found, whole := map[milan.Cell]int{}, 0
			for activity := range milan.Activity(milan.Activities) {
				for _, e := range j.answer.board.ranking(overall, activity).Top {
					found[e.Cell]++
					if found[e.Cell] == milan.Activities {
						whole++
					}
				}
			}
			fraction, verdict := float64(whole)/float64(rows), j.answer.verdict
			require.False(t, verdict.Withheld, name)
			assert.LessOrEqual(t, verdict.Level, fraction+1e-9, name)
			if c.rate == 0 {
				assert.InDelta(t, fraction, verdict.Level, 0.011, "%s: only a bad row that was not reached counts twice", name)
				assert.Less(t, len(found), rows*9/10, "%s: the splitter stopped early", name)
				assert.Less(t, whole, len(found), "%s: so did the adders", name)
			}
		})
	}
}

func TestBadRowsInBlocksWithholdTheAnswer(t *testing.T) {
	files, _ := rowsWithOwnCells(t, 97)
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		j := job{top: 1, block: 50, guarantee: 99, zone: "UTC"}
		h.Start(func(b *topology.Builder) { require.NoError(t, j.build(b, files)) })
		h.Wait()
		assert.True(t, j.answer.verdict.Withheld)
		assert.InDelta(t, 96.0/97, j.answer.verdict.Level, 1e-12)
	})
	assert.Nil(t, mobile(t, files[0], "--block", "50", "--guarantee", "99", "--json").exits(t, 3).printed(t).Overall)
}
