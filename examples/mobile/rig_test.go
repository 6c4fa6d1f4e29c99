package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/internal/connectortest"
	"github.com/gale-stream/gale/outcome"
)

// asMobile makes the test binary run main, so that tests start the real program as a process, and
// under the race detector if they are.
const asMobile = "GALE_TEST_AS_MOBILE"

func TestMain(m *testing.M) {
	if os.Getenv(asMobile) != "" {
		main()
	}
	os.Exit(connectortest.Overlap(m))
}

const header = "datetime,CellID,countrycode,smsin,smsout,callin,callout,internet\n"

// process is one run of the program.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func mobile(t *testing.T, args ...string) *process {
	self, err := os.Executable()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, self, args...)}
	p.Env = append(os.Environ(), asMobile+"=1", "GORACE=atexit_sleep_ms=0")
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	return p
}

// exits runs the process, or waits for it if it has been started.
func (p *process) exits(t *testing.T, status int) *process {
	t.Helper()
	if p.Process == nil {
		require.NoError(t, p.Start())
	}
	err := p.Wait()
	require.Equal(t, status, p.ProcessState.ExitCode(), "%v: %v\n%s", p.Args[1:], err, &p.stderr)
	return p
}

// printed is the JSON that scripts rely on. It shares no type with the code that writes it.
type printed struct {
	Days      []period
	Overall   *period
	Level     float64
	Outcomes  outcome.Ledger
	Latency   map[string]float64 `json:"latency_ms"`
	NATS      gale.Traffic
	Synthetic bool
	Drained   bool
}

type period struct {
	Day, Major string
	Totals     map[string]float64
	Top        map[string][]place
}

type place struct {
	Cell  uint64
	Value float64
}

func (p *process) printed(t *testing.T) (got printed) {
	t.Helper()
	require.NoError(t, json.Unmarshal(p.stdout.Bytes(), &got), "%s", &p.stderr)
	require.Equal(t, got.Outcomes.Emitted, got.Outcomes.Settled(), "the ledger balances")
	return got
}

// assertAnswer allows no error at all, since both sides round an exact sum once.
func assertAnswer(t *testing.T, want, got printed) {
	t.Helper()
	assert.Equal(t, want.Days, got.Days)
	assert.Equal(t, want.Overall, got.Overall)
	assert.Equal(t, want.Outcomes.Emitted, got.Outcomes.Emitted)
	assert.Equal(t, want.Level, got.Level)
}

func writeFile(t *testing.T, name string, parts ...string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(parts, "")), 0o600))
	return path
}

var activities = []string{"sms", "calls", "internet"}

// tenths holds sums by activity and cell.
type tenths [3]map[uint64]int

// generate returns rows in no order, and their answer by plain sums. The values are a few tenths,
// so there are many ties, which floats would break by the order of the rows.
func generate(rows, cells, top int) (lines []string, want printed) {
	random := rand.New(rand.NewPCG(1, 2))
	sums := map[string]*tenths{"": {{}, {}, {}}}
	for range rows {
		day, cell := fmt.Sprintf("2013-11-0%d", 1+random.IntN(3)), random.Uint64N(uint64(cells))*1_000_000_007
		if sums[day] == nil {
			sums[day] = &tenths{{}, {}, {}}
		}
		line := fmt.Sprintf("%s %02d:00:00,%d,39", day, random.IntN(24), cell)
		for column := range 5 {
			line += ","
			if value := random.IntN(7) - 3; value > 0 {
				line += fmt.Sprint("0.", value)
				sums[day][column/2][cell] += value
				sums[""][column/2][cell] += value
			}
		}
		lines = append(lines, line+"\n")
	}
	for _, day := range slices.Sorted(maps.Keys(sums)) {
		want.Days = append(want.Days, sums[day].period(day, top))
	}
	want.Overall, want.Days = &want.Days[0], want.Days[1:]
	want.Level, want.Outcomes.Emitted = 1, uint64(rows)
	return lines, want
}

func (s *tenths) period(day string, top int) period {
	p := period{Day: day, Major: "sms", Totals: map[string]float64{}, Top: map[string][]place{}}
	for i, activity := range activities {
		total, places := 0, []place{}
		for _, cell := range slices.Sorted(maps.Keys(s[i])) {
			total, places = total+s[i][cell], append(places, place{cell, float64(s[i][cell]) / 10})
		}
		slices.SortStableFunc(places, func(a, b place) int { return cmp.Compare(b.Value, a.Value) })
		p.Totals[activity], p.Top[activity] = float64(total)/10, places[:min(top, len(places))]
		if p.Totals[activity] > p.Totals[p.Major] {
			p.Major = activity
		}
	}
	return p
}
