package gale

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/perfguard"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/outcome"
)

func sampleReport() *Report {
	const ms = time.Millisecond
	s := &spec.Spec{Components: []spec.Component{
		{Name: "rows", Kind: spec.Spout, Parallelism: 1},
		{Name: "parse", Kind: spec.Bolt, Parallelism: 2},
		{Name: "rank", Kind: spec.Sink, Parallelism: 1},
	}}
	return newReport(s, &control.Status{Drained: true, Elapsed: 2345 * ms, Stats: stats.Snapshot{
		Ledger:   outcome.Ledger{Emitted: 1_000_000, Complete: 999_996, Expired: 3, Failed: 1},
		Tally:    perfguard.Tally{Roots: 1_000_000, Shortfall: 4},
		Foreseen: 2,
		Latency: stats.Histogram{
			{UpTo: ms / 2, Count: 500}, {UpTo: 2 * ms, Count: 400}, {UpTo: 15 * ms, Count: 90}, {UpTo: 120 * ms, Count: 9}, {UpTo: 1500 * ms, Count: 1},
		},
		ReleaseWait: stats.Histogram{{UpTo: 30 * ms, Count: 2}},
		Sent:        stats.Traffic{Extended: 500_000, Timing: 48, Performance: 1200},
		Components: []stats.Component{
			{Emitted: 1_000_000},
			{
				Calls: 999_997, Emitted: 999_996, Length: 1250, Budget: 980 * ms, Misses: outcome.Ledger{Expired: 3, Failed: 1},
				Errors: []string{"bad \x1b[2Jrow\nLevel 100%"},
			},
			{Calls: 2, Released: 2},
		},
	}})
}

func TestWriteTo(t *testing.T) {
	var b strings.Builder
	n, err := sampleReport().WriteTo(&b)
	require.NoError(t, err)
	assert.EqualValues(t, b.Len(), n)
	assert.Equal(t, `Level 99.9996% over 1,000,000 roots in 2.35 s, drained before the input ended

Outcome               Roots     Share
complete            999,996  99.9996%
expired                   1   0.0001%
expired (foreseen)        2   0.0002%
failed                    1   0.0001%

Time             p50    p90    p99   p99.9    max
latency       500 µs   2 ms  15 ms  120 ms  1.5 s
release wait   30 ms  30 ms  30 ms   30 ms  30 ms

Component  Tasks    Calls    Emitted   Length  Budget  Expired  Failed
rows           1        -  1,000,000        -       -        -       -
parse          2  999,997    999,996  1.25 µs  980 ms        3       1
rank           1        2          -        -       -        -       -

Shadowed results: 2 released, 0 withheld
Tuples over NATS: 500,000 extended, 48 timing, 1,200 performance

First errors of parse
  bad \x1b[2Jrow
    Level 100%
`, b.String())

	b.Reset()
	_, err = new(Report).WriteTo(&b)
	require.NoError(t, err)
	assert.Equal(t, "No roots\n", b.String())
}

func TestReportInAProgramsDocument(t *testing.T) {
	type document struct {
		Answer int `json:"answer"`
		*Report
	}
	want := document{Answer: 42, Report: sampleReport()}
	data, err := json.Marshal(want)
	require.NoError(t, err)

	var keys map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &keys))
	assert.JSONEq(t, `42`, string(keys["answer"]))
	assert.JSONEq(t, `0.999996`, string(keys["level"]))
	assert.JSONEq(t, `{"p50": 0.5, "p90": 2, "p99": 15, "p999": 120, "max": 1500}`, string(keys["latency_ms"]))
	assert.JSONEq(t, `{"extended": 500000, "timing": 48, "performance": 1200}`, string(keys["nats"]))

	var got document
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Equal(t, want, got)
}
