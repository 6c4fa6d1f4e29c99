package metrics_test

import (
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/observe/metrics"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

func scrape(collect func(*metrics.Set)) string {
	w := httptest.NewRecorder()
	metrics.Handler(func(_ *http.Request, s *metrics.Set) { collect(s) })(w, nil)
	return w.Body.String()
}

// everything adds a cluster that has every kind of figure.
func everything(s *metrics.Set) {
	now := time.Now()
	t := control.Status{
		Name: "a", State: control.Running,
		Spec: &spec.Spec{Components: []spec.Component{{Name: "in", Kind: spec.Spout}, {Name: "out", Kind: spec.Sink, Calls: spec.Calls{Shadow: 1, Window: "w"}}}},
		Stats: stats.Snapshot{
			Latency: stats.Histogram{{UpTo: time.Millisecond, Count: 2}, {UpTo: 3 * time.Millisecond, Count: 1}, {UpTo: time.Hour, Count: 1}},
			Components: []stats.Component{
				{Lag: 7, Watermark: now.Add(-time.Minute), Roots: stats.Roots{
					Ledger: outcome.Ledger{Emitted: 9, Complete: 7, Failed: 1}, Tally: perfguard.Tally{Roots: 8, Shortfall: 1, Stragglers: 3},
					Latency: stats.Histogram{{UpTo: time.Millisecond, Count: 8}},
				}},
				{Unwritten: 5, Outage: "down", Stragglers: 3, Counters: map[string]uint64{"hits": 3}, Gauges: map[string]float64{"depth": math.Inf(-1)}},
			},
		},
	}
	t.Spec.Applications = []spec.Application{{Name: "app"}}
	t.Checkpoint.At = now.Add(-2 * time.Second)
	starting := control.Status{Name: "b", State: control.Starting, Spec: t.Spec}
	s.Nodes(roster.View{From: "n", Leader: "n", Nodes: []roster.Node{{Name: "n", Up: true}}})
	s.Cluster(&control.Cluster{Supervisors: []control.SupervisorStatus{{Name: "s"}}, Topologies: []control.Status{t, starting}}, now)
}

func TestEveryMetricPassesTheLinterAndIsDocumented(t *testing.T) {
	text := scrape(everything)
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)

	manual, err := os.ReadFile("../../../docs/metrics.md")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`# TYPE (\S+)`).FindAllStringSubmatch(text, -1) {
		assert.Contains(t, string(manual), "`"+name[1]+"`", "%s is not documented", name[1])
	}
}

func TestFiguresAreInBaseUnitsAndBucketsAddUp(t *testing.T) {
	assert.Subset(t, strings.Split(scrape(everything), "\n"), []string{
		`gale_root_latency_seconds_bucket{topology="a",le="0.0005"} 0`,
		`gale_root_latency_seconds_bucket{topology="a",le="0.001"} 2`,
		`gale_root_latency_seconds_bucket{topology="a",le="60"} 3`,
		`gale_root_latency_seconds_bucket{topology="a",le="+Inf"} 4`,
		`gale_root_latency_seconds_sum{topology="a"} 3600.005`,
		`gale_checkpoint_age_seconds{topology="a"} 2`,
		`gale_source_lag_records{topology="a",component="in"} 7`,
		`gale_source_roots_total{topology="a",component="in",outcome="failed"} 1`,
		`gale_source_roots_in_flight{topology="a",component="in"} 1`,
		`gale_source_level_shortfall_total{topology="a",component="in"} 4`,
		`gale_source_level_ratio{topology="a",component="in"} 0.5`,
		`gale_source_root_latency_seconds_count{topology="a",component="in"} 8`,
		`gale_results_unwritten{topology="a",component="out"} 5`,
		`gale_component_outage{topology="a",component="out"} 1`,
		`gale_component_unread_stragglers_total{topology="a",component="out"} 3`,
		`gale_watermark_age_seconds{topology="a",component="in"} 60`,
		`gale_custom_total{topology="a",component="out",name="hits"} 3`,
	})
}

func TestPrometheusReadsBackAnyLabelAndValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		label, value := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom([]rune("\\\"\n}")))).Draw(t, "label"), rapid.Float64().Draw(t, "value")
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(scrape(func(s *metrics.Set) {
			s.Gauge("g", "Help.", metrics.Labels{"l", label}, value)
		})))
		require.NoError(t, err)
		got := families["g"].GetMetric()[0]
		require.Equal(t, label, got.GetLabel()[0].GetValue())
		require.Equal(t, value, got.GetGauge().GetValue())
	})
}
