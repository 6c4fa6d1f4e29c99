package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/advisor"
)

func TestPlanOfAFile(t *testing.T) {
	plan := func(args ...string) (p advisor.Plan) {
		var stdout, stderr strings.Builder
		require.Equal(t, exit.Done, Run(t.Context(), append([]string{"plan", "../../examples/stories/plan.yaml", "--json"}, args...), &stdout, &stderr), &stderr)
		require.NoError(t, json.Unmarshal([]byte(stdout.String()), &p))
		return p
	}
	assert.InDelta(t, 400, plan().PerSecond, 1e-6)
	assert.Equal(t, []string{"graphics", "graphics"}, plan().Placement["features"])
	assert.Less(t, plan("--placement", "worst").PerSecond, plan("--placement", "round-robin").PerSecond)
}

func TestWhatPlanAndAdviseRefuse(t *testing.T) {
	t.Setenv(access.Env, "")
	t.Chdir(t.TempDir())
	const cluster = "supervisors: [{name: a, class: x, slots: 1}]\ncomponents:\n"
	for name, text := range map[string]string{"typo": "- {name: c, rate: {x: 1}}", "homeless.yaml": "- {name: c, rates: {y: 1}}"} {
		require.NoError(t, os.WriteFile(name, []byte(cluster+text), 0o600))
	}
	for args, want := range map[string]string{
		"plan typo":                  `typo, line 3: unknown key "rate"`,
		"plan homeless.yaml":         "c cannot be placed: no supervisor that suits it is of a class for which it has a rate (y)",
		"plan absent.yaml":           "absent.yaml",
		"plan stories":               "no cluster is given",
		"plan typo --placement best": "choose fastest, round-robin or worst",
		"advise stories --rate NaN":  "choose a positive number",
	} {
		var stdout, stderr strings.Builder
		assert.NotEqual(t, exit.Done, Run(t.Context(), strings.Fields(args), &stdout, &stderr), args)
		assert.Contains(t, stderr.String(), want)
		assert.Empty(t, stdout.String())
	}
}
