package batch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/yamlfile"
)

func simulate(t *testing.T, text string) (*Result, error) {
	f, err := yamlfile.Parse("s.yaml", []byte(text))
	require.NoError(t, err)
	s, err := Decode(f)
	if err == nil {
		err = s.Check(f, ".")
	}
	if err != nil {
		return nil, err
	}
	return s.Run(t.Context())
}

// The paper's cluster and input, and the jobs of its Table 2.
const (
	yarn = `batches: 200000
arrivals: {mean_gap: 1.96s}
nodes: {count: 30, cores: 2, memory_mb: 2048}
containers: {count: 30, cores: 1, memory_mb: 1024}
`
	nwc = `
- {name: a, cost: {mean: 3.88s, sd: 0.24s}, empty_cost: {mean: 0.1s}}`
	sqlnwc = `
- {name: a, cost: {mean: 3.85s, sd: 0.35s}, empty_cost: {mean: 0.06s, sd: 0.02s}}
- {name: b, after: [a], cost: {mean: 0.58s, sd: 0.28s}, empty_cost: {mean: 0.53s, sd: 0.12s}}
- {name: c, after: [b], cost: {mean: 0.26s, sd: 0.05s}, empty_cost: {mean: 0s}}`
	nfc = `
- {name: a, cost: {mean: 4.08s, sd: 0.3s}, empty_cost: {mean: 0.09s, sd: 0.04s}}
- {name: b, after: [a], cost: {mean: 4.22s, sd: 0.41s}, empty_cost: {mean: 0.7s, sd: 0.02s}}
- {name: c, after: [b], cost: {mean: 3.99s, sd: 0.13s}, empty_cost: {mean: 0.1s, sd: 0.04s}}`
)

func TestThePapersSixRuns(t *testing.T) {
	for name, c := range map[string]struct {
		jobs                      string
		interval, concurrent      int
		empty, processing, growth float64
	}{
		"nwc-unstable":    {nwc, 2, 1, 0.360, 2.52, 0.52},
		"nwc-stable":      {nwc, 4, 15, 0.130, 3.39, 0},
		"sqlnwc-unstable": {sqlnwc, 4, 1, 0.130, 4.16, 0.16},
		"sqlnwc-stable":   {sqlnwc, 4, 2, 0.130, 4.16, 0},
		"nfc-unstable":    {nfc, 8, 1, 0.017, 12.10, 4.10},
		"nfc-stable":      {nfc, 8, 2, 0.017, 12.10, 0},
	} {
		r, err := simulate(t, fmt.Sprintf("%sinterval: %ds\nconcurrent_jobs: %d\njobs:%s", yarn, c.interval, c.concurrent, c.jobs))
		require.NoError(t, err, name)
		assert.InDelta(t, c.empty, r.EmptyShare, 0.003, name)
		assert.InDelta(t, c.processing, r.MeanProcessing, 0.015, name)
		assert.InDelta(t, c.growth, r.DelayGrowth, 0.015, name)
		assert.Equal(t, c.growth == 0, r.Stable, name)
		assert.Equal(t, c.growth == 0, r.MeanDelay < 0.005, name)
	}
}

const diamond = `batches: 100
interval: 10s
concurrent_jobs: 4
arrivals: {rate: 1000000}
nodes: {count: 2, cores: 4, memory_mb: 4096}
containers: {count: 4, cores: 1, memory_mb: 1024}
jobs:
- {name: last, after: [left, right], cost: {mean: 1s}}
- {name: first, cost: {mean: 1s}}
- {name: left, after: [first], cost: {mean: 3s}}
- {name: right, after: [first], cost: {mean: 5s}}
`

func TestParallelJobsNeedRoomToOverlap(t *testing.T) {
	for _, c := range []struct {
		edits              []string
		processing, growth float64
		refused            int
	}{
		{nil, 7, 0, 0},
		{[]string{"1024}", "1024, speed: 2}"}, 3.5, 0, 0},
		{[]string{"concurrent_jobs: 4", "concurrent_jobs: 1"}, 10, 0, 0},
		{[]string{"count: 2", "count: 1", "1024}", "3000}"}, 10, 0, 3},
		{[]string{"count: 2", "count: 1", "cores: 1,", "cores: 4,", "10s", "8s"}, 10, 2, 3},
	} {
		r, err := simulate(t, strings.NewReplacer(c.edits...).Replace(diamond))
		require.NoError(t, err, c.edits)
		assert.InDelta(t, c.processing, r.MeanProcessing, 1e-9, c.edits)
		assert.InDelta(t, c.growth, r.DelayGrowth, 1e-9, c.edits)
		assert.Equal(t, c.growth == 0, r.Stable, c.edits)
		assert.Equal(t, c.refused, r.Refused, c.edits)
		assert.Zero(t, r.EmptyShare, c.edits)
	}
}

func TestMistakes(t *testing.T) {
	for want, edits := range map[string][]string{
		`line 7: no batch could finish: the graph has the cycle "last" -> "first" -> "right" -> "last"`: {"first, cost", "first, after: [last], cost"},
		"line 6: a container of 8 cores and 1024 MB fits on no node":                                    {"cores: 1,", "cores: 8,"},
		`line 8: "last" is after "rigth", which is not a job`:                                           {"right]", "rigth]"},
		`line 11: two jobs are named "left"`:                                                            {"name: right", "name: left"},
		`line 9: the job "first" has no cost`:                                                           {"first, cost: {mean: 1s}", "first"},
		"line 10: mean is -3s":                                                                          {"3s", "-3s"},
		"line 1: interval is missing":                                                                   {"interval: 10s", ""},
		`line 2: unknown key "intervall"`:                                                               {"interval", "intervall"},
		"line 1: batches is 100000000000; choose from 1 to 10000000":                                    {"batches: 100", "batches: 1e11"},
		"line 1: the run would take more than the limit":                                                {"batches: 100", "batches: 1e7", "1000000}", "1000000, variation: 3}"},
		"line 1: the run would pass the limit of 20 simulated years":                                    {"batches: 100", "batches: 1e6", "10s", "1h"},
		"20 simulated years":                                                                            {"5s", "24h", "1024}", "1024, speed: 0.001}"},
	} {
		_, err := simulate(t, strings.NewReplacer(edits...).Replace(diamond))
		assert.ErrorContains(t, err, want)
	}
}
