package tidy_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func folders(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(filepath.Join(root, dir))
	require.NoError(t, err)
	for _, e := range entries {
		if e.IsDir() && !strings.HasPrefix(e.Name(), ".") && e.Name() != "testdata" {
			names = append(names, e.Name())
		}
	}
	return names
}

// lines counts the lines of some files, which sources has parsed.
func lines(files []*ast.File) (n int) {
	for _, file := range files {
		n += positions.File(file.Pos()).LineCount()
	}
	return n
}

func TestTheSpecifiedPackagesAreAtTheTop(t *testing.T) {
	assert.Equal(t, []string{
		"bolt", "cmd", "connector", "deadline", "docs", "examples", "forking", "internal", "nimbus", "otelgale", "outcome", "perfguard", "service", "spout", "supervisor", "topology", "tracing",
	}, folders(t, "."))
	assert.Equal(t, []string{"internal", "scheduler"}, folders(t, "nimbus"))
	assert.Equal(t, []string{"internal"}, folders(t, "supervisor"))
	assert.Contains(t, folders(t, "examples"), "mobile")
}

func TestEachSpecifiedPackageIsUsedAndHasAnExampleThatRuns(t *testing.T) {
	packages := sources(t)
	for _, name := range []string{"topology", "spout", "bolt", "deadline", "perfguard", "nimbus", "nimbus/scheduler", "supervisor", "forking"} {
		used := false
		for user, files := range packages {
			used = used || !strings.HasPrefix(user, "examples/") && slices.Contains(imports(files), module+"/"+name)
		}
		assert.True(t, used, "Gale itself does not use %s", name)

		tests, err := filepath.Glob(filepath.Join(root, name, "*_test.go"))
		require.NoError(t, err)
		runs := func(path string) bool {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			require.NoError(t, err)
			return slices.ContainsFunc(doc.Examples(file), func(e *doc.Example) bool { return e.Output != "" })
		}
		assert.True(t, slices.ContainsFunc(tests, runs), "%s has no example with checked output", name)
	}
}

func TestInternalIsTenFoldersOfSmallPackages(t *testing.T) {
	assert.Equal(t, []string{"base", "cli", "control", "engine", "observe", "sim", "spec", "state", "testing", "wire"}, folders(t, "internal"))
	for name, files := range sources(t) {
		if isInternal(name) {
			assert.LessOrEqual(t, lines(files), 4000, name)
		}
	}
}

// A program compiles generic code again for each of its types. These packages are part of every bolt, so their
// generic lines lengthen users' builds.
func TestLittleOfABoltsEngineIsGeneric(t *testing.T) {
	packages := sources(t)
	for name, most := range map[string]int{"base/column": 60, "engine/exchange": 80, "engine/operator": 80, "engine/typed": 120} {
		generic := 0
		for _, file := range packages["internal/"+name] {
			for _, decl := range file.Decls {
				if f, ok := decl.(*ast.FuncDecl); ok && isGeneric(f) {
					generic += positions.Position(f.End()).Line - positions.Position(f.Pos()).Line + 1
				}
			}
		}
		assert.Positive(t, generic, name)
		assert.LessOrEqual(t, generic, most, "lines of generic functions in %s", name)
	}
}

func isGeneric(f *ast.FuncDecl) bool {
	return f.Type.TypeParams != nil || f.Recv != nil && strings.Contains(types.ExprString(f.Recv.List[0].Type), "[")
}

// The order is the one in the engine's package comment. Since no part imports the engine, none can hold a worker.
func TestEachPartOfTheEngineImportsOnlyThoseBeforeIt(t *testing.T) {
	const engine = "internal/engine"
	packages := sources(t)
	var order []string
	for _, match := range regexp.MustCompile(`(?m)^//\t(\w+)  `).FindAllStringSubmatch(read(t, engine+"/doc.go"), -1) {
		order = append(order, match[1])
	}
	assert.ElementsMatch(t, folders(t, engine), append([]string{"rig"}, order...))
	for i, part := range order {
		for _, path := range imports(packages[engine+"/"+part]) {
			if rest, ok := strings.CutPrefix(path+"/", module+"/"+engine+"/"); ok {
				imported, _, _ := strings.Cut(rest, "/")
				assert.Contains(t, order[:i+1], imported, "%s imports %s", part, path)
			}
		}
	}
}

func TestTheSimulatorRunsOnTheEnginesRules(t *testing.T) {
	used := imports(sources(t)["internal/sim/stream"])
	for _, part := range []string{"ingest", "lineage", "sched", "timing", "exchange"} {
		assert.Contains(t, used, module+"/internal/engine/"+part)
	}
}
