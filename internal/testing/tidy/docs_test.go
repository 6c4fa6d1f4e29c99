package tidy_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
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

// fenced returns the text of a page's code blocks in one language.
func fenced(t *testing.T, page, language string) []string {
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	require.NotEmpty(t, blocks, "%s has no %s block", page, language)
	return blocks
}

// goCommand runs or tests a module, and returns its output.
type goCommand func(verb string, flags ...string) string

// asModule makes a module with one file for each Go block of a page.
func asModule(t *testing.T, page string, names ...string) goCommand {
	blocks := fenced(t, page, "go")
	require.Len(t, blocks, len(names))
	files := map[string]string{}
	for i, name := range names {
		files[name] = blocks[i]
	}
	return newModule(t, files)
}

// newModule makes a module of the files. They are laid over a folder whose path never changes, so the
// build cache spares the go command from linking again until they or Gale change.
func newModule(t *testing.T, files map[string]string) goCommand {
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	// It has Gale's own requirements, so that nothing needs to be fetched.
	contents := map[string]string{
		"go.sum": read(t, "go.sum"),
		"go.mod": strings.Replace(read(t, "go.mod"), module, "example.com/docs", 1) +
			"\nrequire " + module + " v0.0.0\nreplace " + module + ` => "` + filepath.ToSlash(checkout) + "\"\n",
	}
	maps.Copy(contents, files)
	dir, temp, replace := filepath.Join(checkout, "internal", "testing", "tidy", "testdata", "module"), t.TempDir(), map[string]string{}
	for name, text := range contents {
		file := filepath.Join(temp, strings.ReplaceAll(name, "/", "-"))
		replace[filepath.Join(dir, name)] = file
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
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

// assertShown checks that out has each line of a page's first text block, in any order.
func assertShown(t *testing.T, page, out string) {
	lines := slices.Collect(strings.Lines(out))
	for shown := range strings.Lines(fenced(t, page, "text")[0]) {
		assert.Contains(t, lines, shown, page)
	}
}

func TestTheProgramInTheReadmeRuns(t *testing.T) {
	t.Parallel()
	assertShown(t, "README.md", asModule(t, "README.md", "main.go")("run"))
}

func TestGettingStartedWorks(t *testing.T) {
	t.Parallel()
	command := asModule(t, "docs/getting-started.md", "main.go", "main_test.go")
	out := command("run")
	assertShown(t, "docs/getting-started.md", out)
	assert.Contains(t, out, "the line is empty")
	assert.Contains(t, command("test", "-v", "-vet=off"), "--- PASS: TestCount")
}

// A module that only replaces Gale does not get Gale's versions: go mod tidy takes the newest of whatever else it imports.
func TestTheGuidesMakeAModuleThatRequiresGale(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"docs/getting-started.md", "docs/services.md"} {
		dir := t.TempDir()
		for line := range strings.Lines(fenced(t, page, "sh")[0]) {
			if args, ok := strings.CutPrefix(line, "go "); ok {
				cmd := exec.CommandContext(t.Context(), "go", strings.Fields(args)...)
				cmd.Dir = dir
				out, err := cmd.CombinedOutput()
				require.NoError(t, err, "%s", out)
			}
		}
		text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
		require.NoError(t, err)
		assert.Contains(t, string(text), "require "+module+" ", page)
		assert.Contains(t, string(text), "replace "+module+" ", page)
	}
}

func TestTheTestingPageWorks(t *testing.T) {
	t.Parallel()
	out := asModule(t, "docs/testing.md", "count_test.go", "faults_test.go")("test", "-v", "-vet=off")
	assert.Contains(t, out, "--- PASS: TestCountsSurviveAKill")
	assert.Contains(t, out, "--- PASS: TestCountingNeedsAKey")
}

func TestTheDeadlinesPageWorks(t *testing.T) {
	t.Parallel()
	out := asModule(t, "docs/deadlines.md", "search.go", "search_test.go")("test", "-v", "-vet=off")
	assert.Contains(t, out, "--- PASS: TestTheDeadlineIsFeasible")
	assert.Contains(t, out, "--- PASS: Example_slowReplica")
}

func TestTheSinkOnTheConnectorsPageIsShortAndConforms(t *testing.T) {
	t.Parallel()
	blocks := fenced(t, "docs/connectors.md", "go")
	require.Len(t, blocks, 4)
	sink, listener, test := blocks[1], blocks[2], blocks[3]
	newModule(t, map[string]string{"hook.go": listener})("build")
	out := newModule(t, map[string]string{"folder.go": sink, "folder_test.go": test})("test", "-v", "-vet=off")
	assert.Contains(t, out, "--- PASS: TestConformance")
	assert.NotContains(t, out, "--- SKIP")
	assert.Less(t, strings.Count(sink, "\n"), 60)
}

// asPackage makes a package of an example that defines a function build and shows no imports.
func asPackage(example string) string {
	source := "package example\n"
	for _, imported := range []string{
		"context", "errors", "fmt", "strings", "time",
		module + "/bolt", module + "/bolt/jsonlsink", module + "/bolt/window",
		module + "/spout", module + "/spout/filespout", module + "/spout/priority", module + "/topology",
	} {
		if regexp.MustCompile(`\b` + path.Base(imported) + `\.[A-Z]`).MatchString(example) {
			source += fmt.Sprintf("import %q\n", imported)
		}
	}
	return source + example + "var Build = build\n"
}

// examplesMain is the program that checks the opening examples. It takes their imports and their calls of check.
const examplesMain = `package main

import (
	"context"
	"log"
	"os"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
%s)

func main() {
%s}

func check(page string, build func(*topology.Builder), run bool) {
	t, err := topology.Build(page, build)
	if err != nil {
		log.Fatal(page, ": ", err)
	}
	if !run {
		return
	}
	report, err := gale.Run(context.Background(), t)
	if err != nil {
		log.Fatal(page, ": ", err)
	}
	report.WriteTo(os.Stdout)
}
`

// The examples are one program, since linking costs far more than running them. Those that read files are only built.
func TestTheOpeningExamplesBuildAndPrintWhatThePagesShow(t *testing.T) {
	t.Parallel()
	run := []string{"calls", "concepts", "eventtime", "forks", "pools", "priority", "storm", "tables", "timers", "windows"}
	files := map[string]string{}
	var imports, calls strings.Builder
	for _, name := range append([]string{"connectors", "recovery", "state"}, run...) {
		files[name+"/example.go"] = asPackage(fenced(t, "docs/"+name+".md", "go")[0])
		fmt.Fprintf(&imports, "%s %q\n", name, "example.com/docs/"+name)
		fmt.Fprintf(&calls, "check(%q, %s.Build, %t)\n", name, name, slices.Contains(run, name))
	}
	files["main.go"] = fmt.Sprintf(examplesMain, &imports, &calls)
	out := newModule(t, files)("run")
	for _, name := range run {
		assertShown(t, "docs/"+name+".md", out)
	}
}

// pages returns the names of the pages under docs, relative to the repository's root.
func pages(t *testing.T) []string {
	names, err := fs.Glob(os.DirFS(root), "docs/*.md")
	require.NoError(t, err)
	return names
}

// prose returns a page without its code blocks.
func prose(t *testing.T, page string) string {
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, page), "")
}

// anchors returns the link targets that GitHub makes of a page's headings.
func anchors(t *testing.T, page string) []string {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	var found []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(prose(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		found = append(found, strings.ReplaceAll(words, " ", "-"))
	}
	return found
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, page := range pages(t) {
		assert.Contains(t, readme, "("+page+")")
	}
}

func TestLinksLeadToAFileAndAHeading(t *testing.T) {
	for _, page := range append(pages(t), "README.md", "CHANGELOG.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):]+)\)`).FindAllStringSubmatch(prose(t, page), -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			_, err := os.Stat(filepath.Join(root, target))
			if assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchors(t, target), anchor, "%s links to %s", page, link[1])
			}
		}
	}
}
