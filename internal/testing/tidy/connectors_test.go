package tidy_test

import (
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProgramLinksOnlyTheClientsOfItsConnectors(t *testing.T) {
	t.Parallel()
	clients := regexp.MustCompile(`franz-go|kfake|pgx|modernc|nats\.go|nats-server`)
	for name, want := range map[string][]string{
		"":                  {"nats-server", "nats.go"},
		"/connector":        nil,
		"/spout/filespout":  nil,
		"/spout/natsspout":  {"nats.go"},
		"/spout/kafkaspout": {"franz-go"},
		"/bolt/jsonlsink":   nil,
		"/bolt/sqlsink":     nil,
		"/bolt/natssink":    {"nats.go"},
		"/bolt/kafkasink":   {"franz-go"},
	} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+name).Output()
		require.NoError(t, err)
		assert.Equal(t, want, slices.Compact(slices.Sorted(slices.Values(clients.FindAllString(string(out), -1)))), name)
	}
}

// A user's connector can do all that a built-in one does. Only the set-up of a broker's client is private.
func TestTheBuiltInConnectorsUseOnlyPublicPackages(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{range .Imports}}{{$.Name}} {{.}}{{"\n"}}{{end}}`,
		module+"/spout/...", module+"/bolt/...").Output()
	require.NoError(t, err)
	private := regexp.MustCompile(`(?m)^\w+(?:spout|sink) ` + module + `/internal/(.*)$`)
	var imported []string
	for _, match := range private.FindAllStringSubmatch(string(out), -1) {
		imported = append(imported, match[1])
	}
	require.Contains(t, string(out), "sqlsink "+module+"/connector\n")
	assert.Subset(t, []string{"wire/kafkadial", "wire/natsdial"}, imported)
}
