package tidy_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root   = "../../.."
	module = "github.com/gale-stream/gale"
)

// positions holds those of all files that sources has parsed.
var positions = token.NewFileSet()

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// sources returns the files that are not tests, by their package's path within the module.
func sources(t *testing.T) map[string][]*ast.File {
	packages := map[string][]*ast.File{}
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata") {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments)
		dir, _ := filepath.Rel(root, filepath.Dir(path))
		packages[filepath.ToSlash(dir)] = append(packages[filepath.ToSlash(dir)], file)
		return err
	}))
	return packages
}

func imports(files []*ast.File) (paths []string) {
	for _, file := range files {
		for _, spec := range file.Imports {
			path, _ := strconv.Unquote(spec.Path.Value)
			paths = append(paths, path)
		}
	}
	return paths
}

// within returns a package and all that it imports within the module, directly or not.
func within(packages map[string][]*ast.File, name string) []string {
	all := []string{name}
	for i := 0; i < len(all); i++ {
		for _, path := range imports(packages[all[i]]) {
			if inner, ok := strings.CutPrefix(path, module+"/"); ok && !slices.Contains(all, inner) {
				all = append(all, inner)
			}
		}
	}
	return all
}

// assertPure checks that a package starts no goroutine, reads no clock, and imports nothing that does I/O.
func assertPure(t *testing.T, name string, files []*ast.File) {
	require.NotEmpty(t, files, name)
	for _, path := range imports(files) {
		assert.NotRegexp(t, `^(os|net|log|context|syscall|math/rand|crypto/rand)(/|$)|nats-io|hashicorp`, path, name)
	}
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
	for _, file := range files {
		for n := range ast.Preorder(file) {
			switch n := n.(type) {
			case *ast.GoStmt:
				t.Errorf("%s starts a goroutine", name)
			case *ast.SelectorExpr:
				if x, ok := n.X.(*ast.Ident); ok && x.Name == "time" && slices.Contains(clock, n.Sel.Name) {
					t.Errorf("%s calls time.%s", name, n.Sel.Name)
				}
			}
		}
	}
}

func TestPurePackagesHaveNoGoroutinesClocksOrIO(t *testing.T) {
	packages := sources(t)
	alsoThroughImports := []string{
		"forking", "deadline", "perfguard", "nimbus/scheduler", "internal/spec",
		"internal/engine/queue", "internal/engine/graph", "internal/engine/lineage", "internal/engine/ingest",
	}
	// These use the plain data of packages that also do I/O.
	byThemselves := []string{
		"nimbus/internal/core", "nimbus/internal/state", "nimbus/internal/planner", "nimbus/internal/rates",
		"internal/observe/history", "internal/state/outbox", "internal/observe/queueing", "internal/observe/explain", "internal/observe/advisor",
		"internal/observe/health",
	}
	for _, name := range slices.Concat(alsoThroughImports, byThemselves) {
		assertPure(t, name, packages[name])
		for _, path := range imports(packages[name]) {
			assert.NotRegexp(t, `^sync(/|$)`, path, name)
		}
	}
	for _, name := range alsoThroughImports {
		for _, imported := range within(packages, name) {
			assertPure(t, imported, packages[imported])
		}
	}
}

func TestWritingATopologyLinksNeitherNATSNorRaft(t *testing.T) {
	packages := sources(t)
	for _, name := range []string{"bolt", "spout", "topology", "topology/topotest"} {
		for _, imported := range within(packages, name) {
			for _, path := range imports(packages[imported]) {
				assert.NotRegexp(t, `nats-io|hashicorp`, path, imported)
			}
		}
	}
	for _, imported := range within(packages, "service") { // Dial needs the client
		for _, path := range imports(packages[imported]) {
			assert.NotRegexp(t, `nats-server|hashicorp`, path, imported)
		}
	}
	assert.Contains(t, within(packages, "topology"), "internal/engine")
}

func TestExamplesAndBenchmarksUseOnlyThePublicAPI(t *testing.T) {
	for name, files := range sources(t) {
		if strings.HasPrefix(name, "examples/") || strings.HasPrefix(name, "cmd/galebench") {
			for _, path := range imports(files) {
				if path != module+"/internal/testing/lan" { // which is a place to run Gale in, and no part of it
					assert.NotContains(t, path, module+"/internal/", name)
				}
			}
		}
	}
}

func TestEveryPackageSaysItsJob(t *testing.T) {
	for name, files := range sources(t) {
		assert.True(t, slices.ContainsFunc(files, func(f *ast.File) bool { return f.Doc != nil }), "%s has no package comment", name)
		assert.NotContains(t, []string{"util", "common", "types"}, filepath.Base(name))
	}
}

func TestPropertyTestsAreSeeded(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{.TestImports}} {{.XTestImports}}", module+"/...").Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(out)) {
		name, imported, _ := strings.Cut(line, " ")
		assert.Equal(t, strings.Contains(imported, "pgregory.net/rapid"), strings.Contains(imported, "internal/testing/seeded"), name)
	}
}
