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

// The program chooses the SDK and the exporter, so even otelgale links only the API.
func TestOnlyAProgramThatImportsOtelgaleLinksOpenTelemetry(t *testing.T) {
	packages := sources(t)
	require.Contains(t, imports(packages["otelgale"]), "go.opentelemetry.io/otel/trace")
	for name, files := range packages {
		for _, path := range imports(files) {
			switch name {
			case "cmd/galebench":
				assert.NotRegexp(t, `opentelemetry.io/(otel/exporters|proto)`, path, name)
			case "otelgale":
				assert.NotRegexp(t, `opentelemetry.io/(otel/sdk|otel/exporters|proto)`, path, name)
			default:
				assert.NotRegexp(t, `opentelemetry|/otelgale$`, path, name)
			}
		}
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module, module+"/cmd/gale", module+"/service", module+"/spout/...", module+"/bolt/...").Output()
	require.NoError(t, err)
	assert.NotContains(t, string(out), "opentelemetry", "nor does a library bring it in")
}
