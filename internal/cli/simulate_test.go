package cli

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/cli/exit"
)

// simulateExample runs gale simulate on a file of examples/scenarios, which is the first word.
func simulateExample(t *testing.T, words string, more ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = Run(t.Context(), append(strings.Fields("simulate ../../examples/scenarios/"+words), more...), &out, &errs)
	return status, out.String(), errs.String()
}

func simulated[T any](t *testing.T, words string) (document T) {
	t.Helper()
	status, stdout, stderr := simulateExample(t, words, "--json")
	require.Zero(t, status, stderr)
	require.NoError(t, json.Unmarshal([]byte(stdout), &document))
	return document
}

const briefly = " --set duration=2s --set warmup=500ms"

func TestSimulateABatchScenario(t *testing.T) {
	document := simulated[map[string]json.RawMessage](t, "report.yaml")
	for _, key := range []string{"stable", "empty_share", "mean_processing_s", "mean_scheduling_delay_s", "delay_growth_s_per_batch"} {
		assert.Contains(t, document, key)
	}
	_, text, _ := simulateExample(t, "report.yaml --set concurrent_jobs=1")
	assert.Contains(t, text, "Unstable: the scheduling delay grows by 1.0")
	_, text, _ = simulateExample(t, "report.yaml --sweep jobs.rank.cost.mean=3s,9s")
	assert.Regexp(t, `3s +true .*\n +9s +false`, text)
	_, text, _ = simulateExample(t, "report.yaml --sweep", "jobs.rank.cost={mean: 3s}, {mean: 9s, sd: 1s}")
	assert.Regexp(t, `\{mean: 3s\} +true .*\n *\{mean: 9s, sd: 1s\} +false`, text)
}

func TestSimulateSweepsAndSearches(t *testing.T) {
	type result struct {
		OnTime float64 `json:"on_time_share"`
		Slots  int
		Met    bool
	}
	sweep := simulated[struct{ Runs []struct{ Result result } }](t, "orders.yaml --sweep load=1,6"+briefly)
	require.Len(t, sweep.Runs, 2)
	assert.Greater(t, sweep.Runs[0].Result.OnTime, 0.99)
	assert.Less(t, sweep.Runs[1].Result.OnTime, 0.7)

	search := simulated[struct {
		result
		Trials []result
	}](t, "orders.yaml --set load=4 --fewest-slots"+briefly)
	assert.Greater(t, search.OnTime, 0.99)
	assert.Greater(t, search.Slots, 4)
	for _, trial := range search.Trials {
		assert.Equal(t, trial.Slots >= search.Slots, trial.Met)
	}
}

func TestAChartKeepsNamesAsText(t *testing.T) {
	for _, name := range []string{"chart.svg", "chart.html"} {
		path := filepath.Join(t.TempDir(), name)
		status, _, stderr := simulateExample(t, "report.yaml --sweep jobs.write.name=<script>,a&b --chart", path)
		require.Zero(t, status, stderr)
		chart, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotContains(t, string(chart), "<script>")
		var svg struct {
			Texts []string `xml:"g>text"`
		}
		require.NoError(t, xml.Unmarshal(chart[strings.Index(string(chart), "<svg"):], &svg))
		assert.Subset(t, svg.Texts, []string{"<script>", "a&b", "Mean scheduling delay (s)"})
	}
}

func TestSimulateRefuses(t *testing.T) {
	for words, want := range map[string]struct {
		status int
		text   string
	}{
		"orders.yaml --set load":                           {exit.Usage, "write PATH=VALUE"},
		"orders.yaml --p99 1s":                             {exit.Usage, "the target of --fewest-slots"},
		"orders.yaml --chart a.png":                        {exit.Usage, "ends in .svg or .html"},
		"orders.yaml --sweep load=1 --fewest-slots":        {exit.Usage, "none of the others can be"},
		"absent.yaml":                                      {exit.Error, "absent.yaml"},
		"orders.yaml --set components.prase.cost.mean=1s":  {exit.Error, `there is no "prase"; choose from orders, parse,`},
		"orders.yaml --set duration=5":                     {exit.Error, "duration=5: it must be a duration with its unit"},
		"orders.yaml --sweep slots=1,0":                    {exit.Error, "slots is 0; choose from 1 to 4096"},
		"report.yaml --fewest-slots":                       {exit.Error, "a batch scenario has no slots"},
		"orders.yaml --fewest-slots --p99 100us" + briefly: {exit.Error, "no size meets the target"},
	} {
		status, stdout, stderr := simulateExample(t, words)
		assert.Equal(t, want.status, status, words)
		assert.Empty(t, stdout, words)
		assert.Contains(t, stderr, want.text, words)
	}
}
