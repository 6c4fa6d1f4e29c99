package tidy_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProgramLinksNeitherTheSimulatorNorTheGaleCommand(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module, module+"/nimbus", module+"/supervisor").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), module+"/internal/engine\n")
	for _, name := range strings.Fields(string(out)) {
		assert.NotRegexp(t, "^"+module+"/internal/(sim(/|$)|testing/|cli$)", name)
	}
}

func TestTheProgramOnTheEmbeddingPageRuns(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "the sum is 5050\nsum, version 1, has run and finished\n", asModule(t, "docs/embedding.md", "serve.go", "main.go")("run"))
}
