package metrics_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/program"
)

const alerts = "../../../examples/prometheus/alerts"

func TestPromtoolAcceptsTheAlertRulesAndEveryMetric(t *testing.T) {
	program.Promtool(t, "", "check", "rules", "--lint-fatal", alerts+".yml")
	program.Promtool(t, "", "test", "rules", alerts+"_test.yml")
	program.Promtool(t, scrape(everything), "check", "metrics")
}

func TestEachBadVerdictHasAnAlertAndEachVerdictIsDocumented(t *testing.T) {
	rules, err := os.ReadFile(alerts + ".yml")
	require.NoError(t, err)
	manual, err := os.ReadFile("../../../docs/health.md")
	require.NoError(t, err)
	for _, v := range control.Verdicts {
		assert.Contains(t, string(manual), "| `"+string(v)+"` |")
		if v.Bad() {
			assert.Contains(t, string(rules), `gale_topology_health{verdict="`+string(v)+`"}`)
		}
	}
}
