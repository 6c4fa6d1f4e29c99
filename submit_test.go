package gale

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control/access"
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
		"":                          {exit.Usage, "no cluster is given"},
		"-":                         {exit.Usage, "cannot read this process's standard input"},
		"/dev/fd/63":                {exit.Usage, "save it to a file"},
		"\xff":                      {exit.Usage, "is not UTF-8"},
		"a b c d e":                 {exit.Usage, "5 words are too many"},
		"--name a.b":                {exit.Usage, `--name is "a.b"; use 1 to 64`},
		"--env COLOUR":              {exit.Usage, "--env takes NAME=VALUE"},
		"--env 1A=b":                {exit.Usage, `name "1A" is not allowed`},
		"--secret ../key":           {exit.Usage, `name "../key" is not allowed`},
		"--secret KEY=hunter2":      {exit.Usage, `only a secret's name, such as "KEY"`},
		"--secret A --env A=b":      {exit.Usage, "both as a variable and as a secret"},
		"--file a/text --file text": {exit.Usage, "would have the same name"},
		"--file .hidden":            {exit.Usage, `name ".hidden" is not allowed`},
		"--ready-within 0":          {exit.Usage, "choose a positive time"},
		"--file absent":             {exit.Error, "the file absent: "},
		"--file .":                  {exit.Error, "it is not a plain file"},
		"--binary text":             {exit.Error, "the binary text: it is not a Go program"},
		"--cluster absent":          {exit.Error, "the cluster file: "},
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
	assert.Equal(t, exit.Done, call(app, "--file", "x").status)
	assert.Contains(t, call(app, "submit").stderr, "defines the flag --file, which submit also has")
}
