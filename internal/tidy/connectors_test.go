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
