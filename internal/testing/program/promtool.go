package program

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Promtool runs Prometheus's promtool on an input, and fails the test unless it succeeds. If it is not installed
// it skips the test, or fails it if GALE_NEED_PROMTOOL is set.
func Promtool(t testing.TB, input string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		require.Empty(t, os.Getenv("GALE_NEED_PROMTOOL"), "GALE_NEED_PROMTOOL is set: %v", err)
		t.Skip("promtool is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
