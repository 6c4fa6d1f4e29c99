package gale

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/launch"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/topology"
)

func TestSubmitChecksBeforeItConnects(t *testing.T) {
	t.Setenv(access.Env, "")
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("text", []byte("#!/bin/sh\n"), 0o600))
	require.NoError(t, os.WriteFile(".hidden", nil, 0o600))
	for args, want := range map[string]struct {
		status int
		text   string
	}{
		"":                          {exitUsage, "no cluster is given"},
		"-":                         {exitUsage, "cannot read this process's standard input"},
		"/dev/fd/63":                {exitUsage, "save it to a file"},
		"\xff":                      {exitUsage, "is not UTF-8"},
		"a b c d e":                 {exitUsage, "5 words are too many"},
		"--name a.b":                {exitUsage, `--name is "a.b"; use 1 to 64`},
		"--env COLOUR":              {exitUsage, "--env takes NAME=VALUE"},
		"--env 1A=b":                {exitUsage, `name "1A" is not allowed`},
		"--secret ../key":           {exitUsage, `name "../key" is not allowed`},
		"--secret KEY=hunter2":      {exitUsage, `--secret takes only a name, such as "KEY"`},
		"--secret A --env A=b":      {exitUsage, "both --env and --secret"},
		"--file a/text --file text": {exitUsage, "would have the same name"},
		"--file .hidden":            {exitUsage, `name ".hidden" is not allowed`},
		"--ready-within 0":          {exitUsage, "choose a positive time"},
		"--file absent":             {exitError, "--file absent: "},
		"--file .":                  {exitError, "it is not a plain file"},
		"--binary text":             {exitError, "the binary text: it is not a Go program"},
		"--cluster absent":          {exitError, "the cluster file: "},
	} {
		r := call(echo(), append([]string{"submit"}, strings.Fields(args)...)...)
		assert.Equal(t, want.status, r.status, args)
		assert.Contains(t, r.stderr, want.text)
		assert.NotContains(t, r.stderr, "hunter2")
	}
}

func TestAFlagOfSubmitsIsFreeForALocalRun(t *testing.T) {
	app := echo()
	app.Flags = func(f *flag.FlagSet) { f.String("file", "", "") }
	app.Print = nil
	assert.Equal(t, exitDone, call(app, "--file", "x").status)
	assert.Contains(t, call(app, "submit").stderr, "defines the flag --file, which is submit's")
}

// programOf returns what submit makes of a command line.
func programOf(t require.TestingT, app App, line ...string) *control.Program {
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
			Build: func(_ *topology.Builder, given []string) error { args = given; return errCause },
		}
		wantTags, wantArgs := rapid.SliceOfN(text, 1, 4).Draw(rt, "tags"), rapid.SliceOfN(text, 1, 4).Draw(rt, "args")
		line := []string{"--wait", "--env", "A=b"}
		for _, tag := range wantTags {
			line = append(line, "--tag", tag)
		}
		ticket := launch.Ticket{Assignment: control.Assignment{Program: programOf(rt, app, append(append(line, "--"), wantArgs...)...)}}

		tags = nil
		var stderr strings.Builder
		worker := &process{app: app, console: &console{out: &stderr}}
		require.Equal(rt, exitError, worker.work(t.Context(), ticket))
		require.Equal(rt, [][]string{wantTags, wantArgs}, [][]string{tags, args}, stderr.String())
	})
}

func TestFilesGoByTheirBaseNames(t *testing.T) {
	path := filepath.Join("data", "rows.csv")
	p := programOf(t, echo(), "--cluster", "c.json", "--timing", "leased", "--json", "--top", "3", "./"+path, "data/other.csv", "--file", path)
	assert.Equal(t, []string{"--top=3", "--timing=leased", "--", "rows.csv", "data/other.csv"}, p.Args)
	assert.Equal(t, map[string]string{"rows.csv": path}, p.Files)
}
