package tidy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(text)
}

// asModule makes a module of the Go blocks of a page, and returns a function that runs or tests it.
// The files are laid over a folder whose path never changes, so the build cache spares the go command
// from linking again until the page or Gale changes.
func asModule(t *testing.T, page string, files ...string) func(verb string, flags ...string) string {
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, page), -1)
	require.Len(t, blocks, len(files))
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	// It has Gale's own requirements, so that nothing needs to be fetched.
	contents := map[string]string{
		"go.sum": read(t, "go.sum"),
		"go.mod": strings.Replace(read(t, "go.mod"), module, "example.com/docs", 1) +
			"\nrequire " + module + " v0.0.0\nreplace " + module + ` => "` + filepath.ToSlash(checkout) + "\"\n",
	}
	for i, name := range files {
		contents[name] = blocks[i][1]
	}
	dir, temp, replace := filepath.Join(checkout, "internal", "testing", "tidy", "testdata", "module"), t.TempDir(), map[string]string{}
	for name, text := range contents {
		replace[filepath.Join(dir, name)] = filepath.Join(temp, name)
		require.NoError(t, os.WriteFile(filepath.Join(temp, name), []byte(text), 0o600))
	}
	overlay := filepath.Join(temp, "overlay.json")
	text, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, text, 0o600))
	return func(verb string, flags ...string) string {
		args := slices.Concat([]string{verb, "-overlay", overlay, "-buildvcs=false", "-ldflags=-s -w"}, flags, []string{"."})
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
}

func TestTheProgramInTheReadmeRuns(t *testing.T) {
	t.Parallel()
	out := asModule(t, "README.md", "main.go")("run")
	assert.Contains(t, out, "42, at level 0.75\n")
}

func TestGettingStartedWorks(t *testing.T) {
	t.Parallel()
	goCommand := asModule(t, "docs/getting-started.md", "main.go", "main_test.go")
	out := goCommand("run")
	assert.Contains(t, out, "be: 2 (level 0.75)\n")
	assert.Contains(t, out, "the line is empty")
	assert.Contains(t, goCommand("test", "-v", "-vet=off"), "--- PASS: TestCount")
}

func TestTheTestingPageWorks(t *testing.T) {
	t.Parallel()
	assert.Contains(t, asModule(t, "docs/testing.md", "count_test.go")("test", "-v", "-vet=off"), "--- PASS: TestCountsSurviveAKill")
}

func TestTheSinkOnTheConnectorsPageIsShortAndConforms(t *testing.T) {
	t.Parallel()
	out := asModule(t, "docs/connectors.md", "folder.go", "folder_test.go")("test", "-v", "-vet=off")
	assert.Contains(t, out, "--- PASS: TestConformance")
	assert.NotContains(t, out, "--- SKIP")
	sink := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(read(t, "docs/connectors.md"))[1]
	assert.Less(t, strings.Count(sink, "\n"), 60)
}

func TestLinksBetweenPagesLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	readme := read(t, "README.md")
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		name, _ := filepath.Rel(root, page)
		if name != "README.md" {
			assert.Contains(t, readme, "("+filepath.ToSlash(name)+")", "the README lists every page")
		}
		prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, name), "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(prose, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			assert.NoError(t, err, name)
		}
	}
}
