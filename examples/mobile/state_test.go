package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/spout"
)

func TestARunGoesOnFromItsState(t *testing.T) {
	t.Parallel()
	lines, want := generate(9000, 300, 10)
	text := func(from, to int) string { return header + strings.Join(lines[from:to], "") }
	state, packed, growing := t.TempDir(), writeFile(t, "a.gz", zipped(t, text(0, 3000))), writeFile(t, "b.csv", text(3000, 7000))
	mobile(t, packed, growing, "--state", state).exits(t, 0)

	require.NoError(t, os.WriteFile(growing, []byte(text(3000, 8000)), 0o600))
	p := mobile(t, growing, "-", packed, "--state", state, "--workers", "3", "--json")
	p.Stdin = strings.NewReader(text(8000, 9000))
	want.Outcomes.Emitted = 2000 // the ledger is that of one run
	assertAnswer(t, want, p.exits(t, 0).printed(t))

	require.NoError(t, os.WriteFile(growing, []byte(text(0, 10)), 0o600))
	assert.Contains(t, mobile(t, growing, "--state", state).exits(t, 1).stderr.String(), "it has 10 rows, and 5000 have been counted")
}

// finished writes a file that was last changed long ago, so that no run waits for its writer.
func finished(t *testing.T, path, text string) {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
}

func TestARowThatWasHalfWrittenIsReadWholeAndLowersTheLevel(t *testing.T) {
	t.Parallel()
	state, file := t.TempDir(), filepath.Join(t.TempDir(), "rows.csv")
	text := header + "2013-11-01,7,39,,,,,1\n2013-11-01,8,39,,,,,25"
	run := func(more string) printed {
		text += more
		finished(t, file, text)
		return mobile(t, file, "--state", state, "--json", "--guarantee", "0").exits(t, 0).printed(t)
	}
	run("")
	got := run("\n2013-11-01,9,39,,,,,3")
	assert.Equal(t, 1.0, got.Level, "a last line that only gets its ending was whole")
	assert.EqualValues(t, 29, got.Overall.Totals["internet"])
	for _, more := range []string{"00\n", ""} {
		got = run(more)
		assert.InDelta(t, 0.8, got.Level, 1e-9)
		assert.EqualValues(t, 329, got.Overall.Totals["internet"])
	}
}

func TestAFileWhoseCountedRowsHaveChangedIsRefused(t *testing.T) {
	t.Parallel()
	state, file := t.TempDir(), filepath.Join(t.TempDir(), "rows.csv")
	row := func(sms string) string { return "2013-11-01,7,39," + sms + ",,,,\n" }
	finished(t, file, header+row("1")+"Total,,,1,,,,\n")
	mobile(t, file, "--state", state).exits(t, 0)
	finished(t, file, header+row("1")+row("2")+"Total,,,3,,,,\n")
	assert.EqualValues(t, 3, mobile(t, file, "--state", state, "--json").exits(t, 0).printed(t).Overall.Totals["sms"])
	finished(t, file, header+row("1")+row("5")+row("4"))
	assert.Contains(t, mobile(t, file, "--state", state).exits(t, 1).stderr.String(), "rows that have been counted have changed")
}

// The position is never changed: it stands for what is in users' checkpoints.
func TestAPositionWithNoMarkResumes(t *testing.T) {
	t.Chdir(t.TempDir())
	finished(t, "rows.csv", header+"2013-11-01,7,39,1,,,,\n\n2013-11-01,8,39,1,,,,\n2013-11-01,9,39,1,,,,\n")
	j := job{inputs: inputsOf([]string{"./rows.csv"}), calendar: milan.Calendar{Zone: time.UTC}}
	newSpout := func() spout.Resumable[milan.Line] { return j.newFileSpout() }
	lines := connectors.ReadFrom(t, newSpout, spout.Positions{"rows.csv#1": 2}, 1)
	require.Len(t, lines, 1)
	assert.EqualValues(t, 5, lines[0].Number)
}

func TestAFileThatIsNamedTwiceCountsTwice(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "a.csv", "2013-11-01,7,39,1,,,,\n")
	assert.EqualValues(t, 2, mobile(t, file, file, "--json").exits(t, 0).printed(t).Overall.Totals["sms"])
}

func TestFollowPrintsRankingsWhileTheInputIsOpen(t *testing.T) {
	t.Parallel()
	for _, asJSON := range []string{"--json=false", "--json"} {
		t.Run(asJSON, func(t *testing.T) {
			t.Parallel()
			p := mobile(t, "-", "--follow", asJSON)
			in, err := p.StdinPipe()
			require.NoError(t, err)
			p.start(t)
			running := p.stdout
			if asJSON == "--json" {
				running = p.stderr
			}
			for _, step := range [][2]string{{header + "2013-11-01,7,39,1,,,,\n", "1 7 1.00"}, {"2013-11-01,7,39,2,,,,\n", "1 7 3.00"}} {
				_, err := io.WriteString(in, step[0])
				require.NoError(t, err)
				program.Await(t, "it prints "+step[1], func() bool {
					return slices.ContainsFunc(strings.Split(running.String(), "\n"), func(line string) bool {
						return strings.Join(strings.Fields(line), " ") == step[1]
					})
				})
			}
			require.NoError(t, in.Close())
			if p.exits(t, 0); asJSON == "--json" {
				assert.EqualValues(t, 3, p.printed(t).Overall.Totals["sms"])
			}
		})
	}
}

// stored reads the table back as an answer, with no major activities.
func stored(t *testing.T, d database, level float64) map[string]period {
	db, err := d.open()
	require.NoError(t, err)
	defer func() { assert.NoError(t, db.Close()) }()
	rows, err := db.Query("SELECT day, activity, rank, cell, value, level FROM mobile_rankings ORDER BY rank")
	require.NoError(t, err)
	periods := map[string]period{}
	for rows.Next() {
		var r record
		var got float64
		require.NoError(t, rows.Scan(&r.Day, &r.Activity, &r.Rank, &r.Cell, &r.Value, &got))
		require.InDelta(t, level, got, 1e-12)
		if periods[r.Day].Top == nil {
			periods[r.Day] = period{Totals: map[string]float64{}, Top: map[string][]place{}}
		}
		if p := periods[r.Day]; r.Rank == 0 {
			p.Totals[r.Activity] = r.Value
		} else {
			p.Top[r.Activity] = append(p.Top[r.Activity], place{uint64(r.Cell), r.Value})
		}
	}
	require.NoError(t, rows.Err())
	return periods
}

func testStoring(t *testing.T, name string) {
	lines, answer := generate(990, 30, 4)
	want := map[string]period{"overall": {Totals: answer.Overall.Totals, Top: answer.Overall.Top}}
	for _, day := range answer.Days {
		want[day.Day] = period{Totals: day.Totals, Top: day.Top}
	}
	d, err := parseDatabase(name)
	require.NoError(t, err)
	args := []string{writeFile(t, "rows.csv", header, strings.Join(lines, ""), strings.Repeat("bad\n", 10)), "--top", "4", "--db", name}

	mobile(t, append(args, "--guarantee", "100")...).exits(t, 3)
	assert.Empty(t, stored(t, d, 0), "what is withheld is not stored")
	for range 2 {
		mobile(t, args...).exits(t, 0)
		assert.Equal(t, want, stored(t, d, 0.99))
	}
}

func TestResultsAreStoredInSQLite(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "it's 100%? #1.db")
	testStoring(t, file)
	assert.FileExists(t, file)
}

func TestAWrongDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	refusal := mobile(t, "--db", "mysql://me:secret@127.0.0.1/x").exits(t, 2).stderr.String()
	assert.Contains(t, refusal, "postgres://")
	assert.NotContains(t, refusal, "secret")

	rows := writeFile(t, "rows.csv", "2013-11-01,18446744073709551615,39,1,,,,\n")
	assert.Contains(t, mobile(t, rows, "--db", rows).exits(t, 1).stderr.String(), "not a database")
	assert.Contains(t, mobile(t, rows, "--db", filepath.Join(t.TempDir(), "absent", "a.db")).exits(t, 1).stderr.String(), "absent")
	assert.Contains(t, mobile(t, rows, "--db", rows+".db").exits(t, 1).stderr.String(), "too large for an integer")
}
