package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/internal/observe/view"
)

func TestWrongUsageOfTopologyCommands(t *testing.T) {
	t.Setenv(access.Env, "")
	for args, want := range map[string]string{
		"list":                          "no cluster is given",
		"kill":                          "give the name of one topology",
		"status a b":                    "give the name of one topology",
		"pause a.>":                     `"a.>" is not the name of a topology`,
		"kill a --within 0":             "choose a positive time",
		"rebalance a --workers 0":       "--workers is 0",
		"rebalance a --parallelism sms": "key=value",
		"logs a -f --json":              "cannot go with --follow",
		"logs a --tail -1":              "--tail is -1",
		"events a b":                    "give the name of one topology",
		"events --since -1m":            `--since is "-1m"`,
		"events --run x":                "--run needs the name of a topology",
		"status a --run x.>":            `"x.>" is not the id of a run`,
		"dev":                           "--dir is needed",
		"dev --dir x --supervisors 0":   "--supervisors is 0",
		"dev --dir x --slots 5000":      "--slots is 5000",
		"supervisor --name a/b":         `--name is "a/b"`,
	} {
		var stdout, stderr strings.Builder
		assert.Equal(t, exit.Usage, Run(t.Context(), strings.Fields(args), &stdout, &stderr), args)
		assert.Contains(t, stderr.String(), want)
		assert.Empty(t, stdout.String())
	}
}

func TestStatusShowsUsersTextAsText(t *testing.T) {
	const text = "\x1b[2J\nFailure: forged"
	shown := details(&view.Topology{
		Troubles: health.Troubles{{Kind: health.Halted, Text: text}, {Kind: health.Outage, Text: text}},
		Name:     "x", Waiting: text, Failure: text, Setback: text + ".",
		Components: []view.Component{{Name: "sink", Errors: []string{text}}},
	})
	assert.Equal(t, 6, strings.Count(shown, `\x1b[2J`))
	assert.NotContains(t, shown, "\x1b")
	assert.NotContains(t, shown, "\nFailure: forged")
}

func TestAStallComesFirst(t *testing.T) {
	stalled := view.Of(&control.Status{Name: "b", State: control.Running, Stall: &control.Stall{
		Component: "sink", Task: new(0), Worker: new(1), Epoch: 7, For: 12250 * time.Millisecond, Text: "it is held\x1b",
	}})
	cluster := clusterStatus{Leader: "nimbus", Topologies: []view.Topology{{Name: "a"}, stalled}}
	for _, shown := range []string{cluster.overview(), details(&stalled), listing(cluster.Topologies)} {
		first, rest, _ := strings.Cut(shown, "\n")
		assert.Equal(t, `b has been stalled for 12s: it is held\x1b`, first)
		assert.Equal(t, 1, strings.Count(rest, "running, stalled"))
	}

	data, err := json.Marshal(stalled)
	require.NoError(t, err)
	assert.Contains(t, string(data), `"stall":{"component":"sink","task":0,"worker":1,"epoch":7,"for_ns":12250000000,"text":`)
}
