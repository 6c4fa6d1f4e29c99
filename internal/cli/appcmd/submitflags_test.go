package appcmd

import (
	"errors"
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/control/remote"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/topology"
)

// programOf returns what submit makes of a command line.
func programOf(t require.TestingT, app App, line ...string) remote.Program {
	var f flags
	root, submit := new(cobra.Command), new(cobra.Command)
	root.Use = app.Name
	root.AddCommand(submit)
	require.NoError(t, f.define(root, new(cobra.Command), submit, app.Flags))
	require.NoError(t, submit.ParseFlags(line))
	program, err := f.program(submit.Flags().Args())
	require.NoError(t, err)
	return program
}

func TestWorkersSeeTheSubmittersArguments(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "--", "--wait", "graph", "=", launch.Role})).
		Filter(func(s string) bool { return s != "-" })
	rapid.Check(t, func(rt *rapid.T) {
		var tags, args []string
		app := App{
			Name: "demo", Usage: "...",
			Flags: func(f *flag.FlagSet) {
				f.Func("tag", "", func(tag string) error { tags = append(tags, tag); return nil })
			},
			Build: func(_ *topology.Builder, given []string) error { args = given; return errors.New("no more is needed") },
		}
		wantTags, wantArgs := rapid.SliceOfN(text, 1, 4).Draw(rt, "tags"), rapid.SliceOfN(text, 1, 4).Draw(rt, "args")
		line := []string{"--wait", "--env", "A=b"}
		for _, tag := range wantTags {
			line = append(line, "--tag", tag)
		}
		ticket := launch.Ticket{Assignment: control.Assignment{Program: &control.Program{Args: programOf(rt, app, append(append(line, "--"), wantArgs...)...).Args}}}

		tags = nil
		var stderr strings.Builder
		worker := &process{app: app, console: &console{out: &stderr}}
		require.Equal(rt, exit.Error, worker.work(t.Context(), ticket))
		require.Equal(rt, [][]string{wantTags, wantArgs}, [][]string{tags, args}, stderr.String())
	})
}

func TestFilesGoByTheirBaseNames(t *testing.T) {
	path := filepath.Join("data", "rows.csv")
	p := programOf(t, App{Name: "demo", Flags: func(f *flag.FlagSet) { f.Int("top", 10, "") }}, "--cluster", "c.json", "--timing", "leased", "--json", "--top", "3", "./"+path, "data/other.csv", "--file", path)
	assert.Equal(t, []string{"--top=3", "--timing=leased", "--", "rows.csv", "data/other.csv"}, p.Args)
	assert.Equal(t, []string{path}, p.Files)
}
