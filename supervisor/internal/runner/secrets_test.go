package runner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/worklog"
)

func TestSecrets(t *testing.T) {
	cluster := access.File{Credential: "the-credential", External: &access.External{Password: "the-password"}}
	s := Secrets{Dir: t.TempDir(), Env: []string{"NAMED"}}
	t.Setenv("NAMED", "from the variable")
	t.Setenv("UNNAMED", "private")
	longest := strings.Repeat("x", worklog.MaxSecret)
	for name, text := range map[string]string{
		"NAMED": "from the file", "LINES": " a\nb\r\n", "LONGEST": longest + "\n", "LONG": longest + "\r\nx", "BINARY": "a\x00",
		"CLUSTER": `{"credential": "the-credential"}`, "NATS": "the-password\n",
	} {
		write(t, text, s.Dir, name)
	}
	require.NoError(t, s.Validate())

	for name, want := range map[string]string{"NAMED": "from the variable", "LINES": " a\nb", "LONGEST": longest} {
		got, err := s.resolve(name, cluster)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for name, want := range map[string]string{
		"UNNAMED": "--secret-env UNNAMED", "LONG": "at most 64 KiB", "BINARY": "must be text",
		"CLUSTER": "own credential", "NATS": "own credential",
	} {
		got, err := s.resolve(name, cluster)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, got)
	}

	err := Secrets{Dir: s.Dir + "/absent", Env: []string{"TOKEN=hunter2"}}.Validate()
	assert.ErrorContains(t, err, "--secrets: ")
	assert.ErrorContains(t, err, `"TOKEN" is not`)
	assert.NotContains(t, err.Error(), "hunter2")
}
