//go:build unix

package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/observe/advisor"
)

func TestBenchmarkPlanAndAdvise(t *testing.T) {
	simulated(t, func(t *simulation) {
		dir := t.TempDir()
		c, _ := startDev(t, dir, "--classes", "gpu,slow-cpu", "--slots", "2")
		matrix := succeed(t, c.command("stages", "submit", "--workers", "2", "--slots", "2", "--moves", "never", "--benchmark"))
		assert.Regexp(t, `gpu +slow-cpu\n(\w+ +[\d.,]+ +[\d.,]+\n){3}`, matrix)

		var plan struct{ Present advisor.Plan }
		require.NoError(t, json.Unmarshal([]byte(c.gale("plan", "stages", "--json")), &plan))
		assert.Positive(t, plan.Present.PerSecond)
		assert.Len(t, plan.Present.Placement["features"], 2)

		advice := c.gale("advise", "stages", "--rate", "1000000", "--cluster", filepath.Join(dir, "nimbus", "monitor.json"))
		assert.Contains(t, advice, "Bottleneck: ")
		assert.Contains(t, advice, "it would fall short")
		assert.Contains(t, advice, "it was submitted with --moves never")
		assert.Zero(t, c.awaitFlow("stages").Outcomes.Lost)
	})
}

func TestWhatCannotBeMovedOrPlacedSaysWhy(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir())
		c.submit("p", "--pin", "relay=dev-2")
		c.awaitFlow("p")
		assert.Regexp(t, `(?m)^relay +2 +dev-2 \(2\) +dev-2 \(2\)`, c.gale("plan", "p"))
		for args, want := range map[string]string{
			"gale benchmark p":                   "cannot resume",
			"probe submit --benchmark":           "cannot resume",
			"probe submit --pin relay=elsewhere": "relay is pinned to elsewhere, and no supervisor of that name takes work",
			"probe submit --moves often":         "choose auto, explore or never",
		} {
			words := strings.Fields(args)
			r := run(t, c.command(words[0], words[1:]...))
			assert.NotZero(t, r.Status, args)
			assert.Contains(t, r.Stderr, want, args)
		}
	})
}
