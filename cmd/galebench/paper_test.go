package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/program"
)

const (
	kaggleRows = kaggleHeader + `
2013-11-01 00:00:00,1,39,1,2,,0.5,
2013-11-01 23:00:00,2,39,3,,1,1,4

2013-11-02 00:00:00,2,0,,,,,
`
	// The first is at midnight in Milan, on 1 November.
	originalRows = "1\t1383260400000\t39\t\t\t\t\t8\n3\t1383433200000\t39\t0.25\t\t\t\t\n"
)

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestPaper(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, program.Build(dir, "../../examples/mobile"))

	// The arguments are split at spaces, so they do not name the temporary folder.
	t.Chdir(dir)
	require.NoError(t, os.WriteFile("graph", []byte(kaggleRows), 0o600))
	require.NoError(t, os.WriteFile("original.txt", []byte(originalRows), 0o600))
	r := measured[paperResult](t, "paper --mobile ./mobile --rounds 2 --block 2 --deadline 1h graph original.txt", "sequential", "static", "forking", "gain")
	assert.EqualValues(t, 5, r.Rows)
	for _, c := range []contestant{r.Sequential, r.Static, r.Forking} {
		assert.Len(t, c.Seconds, 2)
	}
	assert.Equal(t, new(0.0), r.Forking.MissShare)
	assert.Nil(t, r.Sequential.MissShare)
	assert.Equal(t, []float64{1, 1}, r.Forking.Levels)
	assert.Contains(t, r.text(), "over 5 rows")

	status, _, stderr := galebench(t.Context(), "paper", "--mobile", "./absent", "graph")
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "--mobile: ")
}

func TestAWrongAnswerIsFound(t *testing.T) {
	want, err := sequential(t.Context(), []string{writeFile(t, "rows.csv", kaggleRows)}, 2)
	require.NoError(t, err)
	const period = `"major": "sms", "totals": {"sms": 6, "calls": 2.5, "internet": 4}, "top": {
		"sms": [{"cell": 1, "value": 3}, {"cell": 2, "value": 3}],
		"calls": [{"cell": 2, "value": 2}, {"cell": 1, "value": 0.5}], "internet": [{"cell": 2, "value": 4}]}`
	const right = `{"level": 1, "outcomes": {"emitted": 3, "complete": 3}, "overall": {` + period + `}, "days": [{"day": "2013-11-01", ` + period + `}]}`
	check := func(text string) error {
		var got mobileAnswer
		require.NoError(t, json.Unmarshal([]byte(text), &got))
		return got.check(want)
	}
	require.NoError(t, check(right))
	for _, c := range [][3]string{
		{`"emitted": 3`, `"emitted": 4`, "does not balance"},
		{`"days"`, `"other"`, "it has 0 days, not 1"},
		{`11-01`, `11-02`, "out of place"},
		{`"major": "sms"`, `"major": "calls"`, "not the major activity"},
		{`"calls": 2.5`, `"calls": 2.501`, "the total of calls"},
		{`[{"cell": 2, "value": 4}]`, `[]`, "0 cells are ranked in internet"},
		{`{"cell": 2, "value": 4}`, `{"cell": 1, "value": 4}`, "rank 1 in internet"},
		{`{"cell": 2, "value": 3}`, `{"cell": 1, "value": 3}`, "rank 2 in sms"},
		{`{"cell": 2, "value": 2}`, `{"cell": 1, "value": 0.5}`, "rank 1 in calls"},
	} {
		assert.ErrorContains(t, check(strings.Replace(right, c[0], c[1], 1)), c[2])
	}
	part := strings.Replace(right, `"level": 1`, `"level": 0.96`, 1)
	assert.NoError(t, check(strings.Replace(part, `"calls": 2.5`, `"calls": 2`, 1)))
	assert.ErrorContains(t, check(strings.Replace(part, `"calls": 2.5`, `"calls": 3`, 1)), "the total of calls")
	assert.ErrorContains(t, check(strings.Replace(part, `"value": 0.5`, `"value": 0.6`, 1)), "all rows give that cell 0.5")
}

func TestTheSequentialProgramRefusesWhatItCannotRead(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n": "line 1: this is no row",
		kaggleHeader + "\n01/11/2013 00:00,1,0,,,,,1\n":  "line 2: this is no row",
		kaggleRows + "2013-11-02 00:00:00,2,0,NaN,,,,\n": `line 6: "NaN" is not an amount`,
		strings.Repeat("x", 1<<20):                       "line 1: bufio.Scanner: token too long",
	} {
		_, err := sequential(t.Context(), []string{writeFile(t, "rows", text)}, 1)
		assert.ErrorContains(t, err, want)
	}
	_, err := sequential(t.Context(), []string{filepath.Join(t.TempDir(), "absent")}, 1)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func FuzzParseRow(f *testing.F) {
	f.Add("2013-11-01 00:00:00,1,39,1,2,,0.5,", true)
	f.Add("1\t1383260400000\t39\t\t\t\t\t8", false)
	f.Fuzz(func(t *testing.T, line string, kaggle bool) {
		if day, _, u, err := parseRow(line, kaggle, time.UTC); err == nil {
			assert.NotEmpty(t, day)
			assert.GreaterOrEqual(t, min(u[0], u[1], u[2]), 0.0)
		}
	})
}
