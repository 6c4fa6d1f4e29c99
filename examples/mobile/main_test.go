package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRealData(t *testing.T) {
	const dir = "../../../shared/data/milan"
	answers, _ := filepath.Glob(dir + "/expected/*.json")
	if len(answers) == 0 {
		t.Skip("the real data is not at " + dir)
	}
	t.Parallel()
	for _, answer := range answers {
		name := strings.TrimSuffix(filepath.Base(answer), ".json")
		files, _ := filepath.Glob(filepath.Join(dir, name+".*"))
		require.Len(t, files, 1)
		text, err := os.ReadFile(answer)
		require.NoError(t, err)
		var want printed
		require.NoError(t, json.Unmarshal(text, &want))
		if strings.Contains(name, "day-first") {
			files = append(files, "--date-order", "dmy")
		}
		for _, workers := range []string{"1", "2", "3"} {
			t.Run(name+"/"+workers, func(t *testing.T) {
				assertAnswer(t, want, mobile(t, append(files, "--json", "--workers", workers)...).exits(t, 0).printed(t))
			})
		}
	}
}

func TestNoSettingChangesTheAnswer(t *testing.T) {
	t.Parallel()
	lines, want := generate(5000, 300, 10)
	file := writeFile(t, "rows.csv", header, strings.Join(lines, ""))
	for _, flags := range []string{
		"--workers 1", "--workers 2", "--workers 3", "--deadline 0", "--guarantee 100", "--deadline 1us",
		"--budgets static", "--timing per-tuple", "--budgets static --timing per-tuple", "--rate 50000 --deadline 1m",
	} {
		t.Run(flags, func(t *testing.T) {
			got := mobile(t, append(strings.Fields(flags), file, "--json")...).exits(t, 0).printed(t)
			assertAnswer(t, want, got)
			assert.False(t, got.Synthetic || got.Drained)
			assert.Positive(t, got.Latency["p50"])
			assert.GreaterOrEqual(t, got.Latency["p99"], got.Latency["p50"])
			if flags == "--workers 2" {
				assert.Positive(t, got.NATS.Extended)
				assert.Positive(t, got.NATS.Timing)
				assert.Positive(t, got.NATS.Performance)
			}
		})
	}
}

func zipped(t *testing.T, text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, err := io.WriteString(z, text)
	require.NoError(t, errors.Join(err, z.Close()))
	return b.String()
}

func TestSeveralInputsInAnyOrderAndForm(t *testing.T) {
	t.Parallel()
	lines, want := generate(3000, 300, 10)
	slices.Reverse(lines)
	italian := strings.NewReplacer(",", ";", ".", ",").Replace(header + strings.Join(lines[1000:2000], ""))
	p := mobile(t, writeFile(t, "a.gz", zipped(t, strings.Join(lines[:1000], ""))), "-", writeFile(t, "b.csv", italian), "--json")
	p.Stdin = strings.NewReader(header + strings.Join(lines[2000:], "") + "Total,,,1,2,3,4,5\n")
	assertAnswer(t, want, p.exits(t, 0).printed(t))
	assert.Contains(t, p.stderr.String(), "standard input:1002: skipped a row of totals")
}

func TestAnAnswerLargerThanATuple(t *testing.T) {
	t.Parallel()
	lines, want := generate(40_000, 1<<30, 1<<30)
	got := mobile(t, writeFile(t, "rows.csv", lines...), "--json", "--top", "1073741824").exits(t, 0).printed(t)
	assert.True(t, assert.ObjectsAreEqual(want.Days, got.Days) && assert.ObjectsAreEqual(want.Overall, got.Overall))
}

func TestTables(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "rows.txt",
		"7\t1383260400000\t39\t1000\t234.5\t\t2\t\n",
		"5161\t1383346800000\t39\t0.001\t\t\t\t30.25\n")
	out := mobile(t, file).exits(t, 0).stdout.String()
	tables, report, _ := strings.Cut(out, "Level")
	assert.Equal(t, `Busiest cells, 2013-11-01 to 2013-11-02
Rank    Cell       SMS    Cell  Calls    Cell  Internet
   1       7  1,234.50       7   2.00    5161     30.25
   2    5161     0.001

Day         Major          SMS  Calls  Internet    Its busiest cell
2013-11-01  sms       1,234.50   2.00      0.00                   7
2013-11-02  internet     0.001   0.00     30.25                5161
all days    sms       1,234.50   2.00     30.25                   7

`, tables)
	assert.Contains(t, report, "splitter")

	utc := mobile(t, file, "--json", "--tz", "UTC", "--top", "1").exits(t, 0).printed(t)
	assert.Equal(t, "2013-10-31", utc.Days[0].Day)
	assert.Equal(t, []place{{7, 1234.5}}, utc.Overall.Top["sms"])
}

func TestNoRows(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "rows.csv", header)
	assert.Contains(t, mobile(t, file).exits(t, 0).stdout.String(), "no activity")
	assertAnswer(t, printed{Days: []period{}, Overall: new(new(tenths).period("", 10)), Level: 1},
		mobile(t, file, "--json").exits(t, 0).printed(t))
}

func TestSyntheticRowsAreLabelled(t *testing.T) {
	t.Parallel()
	assert.Contains(t, mobile(t).exits(t, 0).stdout.String(), "synthetic")
	got := mobile(t, "--json").exits(t, 0).printed(t)
	assert.True(t, got.Synthetic)
	assert.Len(t, got.Days, 3)
}

func TestBadRowsLowerTheLevel(t *testing.T) {
	t.Parallel()
	lines, want := generate(62, 10, 10)
	good := writeFile(t, "good.csv", lines...)
	bad := writeFile(t, "bad.csv", header, "2013-11-01,7,39,5,,,,oops\x1b[2J\n\n", "2013-11-01,7\n")
	want.Level, want.Outcomes.Emitted = 62.0/64, 64

	got := mobile(t, good, bad, "--json").exits(t, 0).printed(t)
	assertAnswer(t, want, got)
	assert.EqualValues(t, 2, got.Outcomes.Failed)

	out := mobile(t, good, bad).exits(t, 0).stdout.String()
	assert.Contains(t, out, `bad.csv:2: internet "oops\x1b[2J" is not a number`)
	assert.Contains(t, out, "bad.csv:4: expected 8 fields, found 2")

	p := mobile(t, good, bad, "--guarantee", "97", "--json").exits(t, 3)
	assert.Equal(t, want.Level, p.printed(t).Level)
	assert.NotContains(t, p.stdout.String(), `"days"`)
	assert.NotContains(t, p.stdout.String(), `"overall"`)
	assert.Contains(t, p.stderr.String(), "The answer is withheld")
	assert.Contains(t, p.stderr.String(), "bad.csv:4: expected 8 fields")

	out = mobile(t, good, bad, "--guarantee", "97").exits(t, 3).stdout.String()
	assert.Contains(t, out, "its level, 96.875%, is under the guarantee of 97%")
	assert.NotContains(t, out, "Busiest")
}

func TestALevelAtTheGuaranteeIsReleased(t *testing.T) {
	t.Parallel()
	for _, percent := range []int{95, 93, 57} {
		file := writeFile(t, "rows.csv", header, strings.Repeat("2013-11-01,7,39,1,,,,\n", percent), strings.Repeat("bad\n", 100-percent))
		got := mobile(t, file, "--json", "--guarantee", fmt.Sprint(percent)).exits(t, 0).printed(t)
		assert.EqualValues(t, percent, got.Overall.Totals["sms"])
	}
}

func TestOverloadIsHonest(t *testing.T) {
	t.Parallel()
	const rows = 100_000
	var text strings.Builder
	for row := range rows {
		fmt.Fprintf(&text, "2013-11-01,%d,39,1,,1,,1\n", row%100)
	}
	args := []string{writeFile(t, "rows.csv", text.String()), "--json", "--rate", "1e9", "--deadline", "2ms"}

	got := mobile(t, args...).exits(t, 3).printed(t)
	assert.Nil(t, got.Overall)
	assert.EqualValues(t, rows, got.Outcomes.Emitted)
	assert.Positive(t, got.Outcomes.Shed+got.Outcomes.Expired)
	assert.LessOrEqual(t, got.Level, float64(got.Outcomes.Complete)/rows+1e-12)

	got = mobile(t, append(args, "--guarantee", "0")...).exits(t, 0).printed(t)
	for _, activity := range activities {
		assert.LessOrEqual(t, got.Level, got.Overall.Totals[activity]/rows+1e-12, "the level counts no row that the answer lacks")
	}
}

func TestWrongInputEndsTheRun(t *testing.T) {
	t.Parallel()
	lines, _ := generate(5000, 10, 10)
	text := header + strings.Join(lines, "")
	good, archive := writeFile(t, "good.csv", text), zipped(t, text)
	for cause, file := range map[string]string{
		"absent.csv: ":                        filepath.Join(t.TempDir(), "absent.csv"),
		"this is a directory":                 t.TempDir(),
		"a zip archive":                       writeFile(t, "a.zip", "PK\x03\x04"),
		"not mobile-activity data":            writeFile(t, "a.csv", "name,age\nAda,36\n"),
		"a.csv: it is empty":                  writeFile(t, "a.csv"),
		"a.gz: the gzip data is cut off":      writeFile(t, "a.gz", archive[:len(archive)-100]),
		"a.csv:5002: the line is longer than": writeFile(t, "a.csv", text, strings.Repeat("7", 2<<20)),
		"--date-order":                        writeFile(t, "a.csv", text, "01/11/2013 00:00,7,39,1,,,,\n"),
	} {
		p := mobile(t, good, file, "--json").exits(t, 1)
		assert.Contains(t, p.stderr.String(), cause)
		assert.Empty(t, p.stdout.String(), cause)
	}
}

func TestAWrongFileIsRefusedBeforeEarlierInputIsRead(t *testing.T) {
	t.Parallel()
	p := mobile(t, "-", writeFile(t, "a.json", `{"a": 1}`))
	_, err := p.StdinPipe() // stays open and silent
	require.NoError(t, err)
	assert.Contains(t, p.exits(t, 1).stderr.String(), "JSON")
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	for _, args := range []string{
		"--top 0", "--top many", "--deadline -1s", "--guarantee 101", "--guarantee NaN", "--rate -1", "--rate Inf",
		"--rate NaN", "--date-order ymd", "--tz Mars/Olympus", "--tz Local", "- -",
	} {
		words := strings.Fields(args)
		assert.Contains(t, mobile(t, words...).exits(t, 2).stderr.String(), words[0])
	}
}

func TestGraph(t *testing.T) {
	t.Parallel()
	out := mobile(t, "graph").exits(t, 0).stdout.String()
	for _, component := range append([]string{"rows", "splitter", "ranking"}, activities...) {
		assert.Contains(t, out, component)
	}
}
