package main

import (
	"cmp"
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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/outcome"
)

func TestMain(m *testing.M) {
	if program.IsSelf() {
		main()
	}
	os.Exit(connectors.Overlap(m))
}

const header = "datetime,CellID,countrycode,smsin,smsout,callin,callout,internet\n"

// process is one run of the program.
type process struct {
	*exec.Cmd
	// running is nil until it has been started, and so are its outputs.
	running        *program.Process
	stdout, stderr *program.Output
}

func mobile(t *testing.T, args ...string) *process { return &process{Cmd: program.Self(t, args...)} }

func (p *process) start(t *testing.T) {
	p.running = program.Start(t, p.Cmd)
	p.stdout, p.stderr = &p.running.Stdout, &p.running.Stderr
}

// exits runs the process, or waits for it if it has been started.
func (p *process) exits(t *testing.T, status int) *process {
	t.Helper()
	if p.running == nil {
		p.start(t)
	}
	p.running.Exits(status)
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
	require.NoError(t, json.Unmarshal([]byte(p.stdout.String()), &got))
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
