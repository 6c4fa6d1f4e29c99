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

// sources returns the files that are not tests, by their package's path within the module.
func sources(t *testing.T) map[string][]*ast.File {
	packages := map[string][]*ast.File{}
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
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

func TestPurePackagesHaveNoGoroutinesClocksOrIO(t *testing.T) {
	packages := sources(t)
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
	for _, name := range []string{
		"forking", "deadline", "perfguard", "nimbus/scheduler", "nimbus/internal/rates", "nimbus/internal/core",
		"nimbus/internal/state", "nimbus/internal/planner",
		"internal/spec", "internal/engine/ingest", "internal/state/outbox",
		"internal/observe/queueing", "internal/observe/explain", "internal/observe/advisor",
	} {
		require.NotEmpty(t, packages[name], name)
		for _, path := range imports(packages[name]) {
			assert.NotRegexp(t, `^(os|net|sync|log|context|syscall|math/rand|crypto/rand)(/|$)|nats-io|hashicorp`, path, name)
		}
		for _, file := range packages[name] {
			ast.Inspect(file, func(n ast.Node) bool {
				switch n := n.(type) {
				case *ast.GoStmt:
					t.Errorf("%s starts a goroutine", name)
				case *ast.SelectorExpr:
					if x, ok := n.X.(*ast.Ident); ok && x.Name == "time" && slices.Contains(clock, n.Sel.Name) {
						t.Errorf("%s calls time.%s", name, n.Sel.Name)
					}
				}
				return true
			})
		}
	}
}

func TestWritingATopologyLinksNeitherNATSNorRaft(t *testing.T) {
	packages := sources(t)
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, path := range imports(packages[name]) {
			assert.NotRegexp(t, `nats-io|hashicorp`, path, name)
			if inner, ok := strings.CutPrefix(path, module+"/"); ok {
				visit(inner)
			}
		}
	}
	for _, name := range []string{"bolt", "spout", "topology", "topology/topotest"} {
		visit(name)
	}
	assert.True(t, seen["internal/engine"])
}

func TestExamplesAndBenchmarksUseOnlyThePublicAPI(t *testing.T) {
	for name, files := range sources(t) {
		if strings.HasPrefix(name, "examples/") || strings.HasPrefix(name, "cmd/galebench") {
			for _, path := range imports(files) {
				assert.NotContains(t, path, module+"/internal/", name)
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
