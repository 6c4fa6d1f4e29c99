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

	"github.com/prometheus/client_golang/prometheus"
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
	metrics.Handler(func(_ *http.Request, s *metrics.Set) { collect(s) })(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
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
	s.Certificates(map[string]time.Time{"own": now})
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
	for _, name := range regexp.MustCompile(`# TYPE (gale_\S+)`).FindAllStringSubmatch(text, -1) {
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
		`gale_source_lag_records{component="in",topology="a"} 7`,
		`gale_source_roots_total{component="in",outcome="failed",topology="a"} 1`,
		`gale_source_roots_in_flight{component="in",topology="a"} 1`,
		`gale_source_level_shortfall_total{component="in",topology="a"} 4`,
		`gale_source_level_ratio{component="in",topology="a"} 0.5`,
		`gale_source_root_latency_seconds_count{component="in",topology="a"} 8`,
		`gale_results_unwritten{component="out",topology="a"} 5`,
		`gale_component_outage{component="out",topology="a"} 1`,
		`gale_component_unread_stragglers_total{component="out",topology="a"} 3`,
		`gale_watermark_age_seconds{component="in",topology="a"} 60`,
		`gale_custom_total{component="out",name="hits",topology="a"} 3`,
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

func TestTheDocumentedProcessMetricsAreServed(t *testing.T) {
	text := scrape(func(*metrics.Set) {})
	for _, name := range []string{
		"go_goroutines", "go_info", "go_memstats_heap_alloc_bytes", "go_memstats_sys_bytes",
		"go_gc_cycles_total_gc_cycles_total", "process_start_time_seconds",
	} {
		assert.Contains(t, text, "# TYPE "+name+" ")
	}
}

func TestNoNameOfAUsersCostsAScrapeOrACount(t *testing.T) {
	status := control.Status{
		Name: "a", Spec: &spec.Spec{Components: []spec.Component{{Name: "c\xff", Kind: spec.Sink}}},
		Stats: stats.Snapshot{Components: []stats.Component{{
			Counters: map[string]uint64{"x\xfe": 1, "x\xff": 2, "x\ufffd": 4, "": 8, "same": 16},
			Gauges:   map[string]float64{"same": 32},
		}}},
	}
	text := scrape(func(s *metrics.Set) {
		s.Gauge("twice", "Help.", nil, 1)
		s.Gauge("twice", "Help.", nil, 1)
		s.Cluster(&control.Cluster{Topologies: []control.Status{status}}, time.Now())
	})
	assert.Subset(t, strings.Split(text, "\n"), []string{
		`gale_custom_total{component="c�",name="x�",topology="a"} 7`,
		`gale_custom_total{component="c�",name="",topology="a"} 8`,
		`gale_custom_total{component="c�",name="same",topology="a"} 16`,
		`gale_custom_value{component="c�",name="same",topology="a"} 32`,
	})
	assert.Equal(t, 1, strings.Count(text, "\ntwice 1\n"))
}

func TestACollectorFitsAnyRegistry(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(metrics.Collector(everything)))
	families, err := registry.Gather()
	require.NoError(t, err)
	assert.Len(t, families, strings.Count(scrape(everything), "# TYPE gale_"))
}
