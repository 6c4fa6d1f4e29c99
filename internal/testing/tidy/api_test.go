package tidy_test

import (
	"go/ast"
	"go/token"
	"path"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

func TestThePublicAPINamesNoInternalNATSOrRaftType(t *testing.T) {
	for name, files := range sources(t) {
		if isInternal(name) || regexp.MustCompile(`^(cmd|examples)/`).MatchString(name) {
			continue
		}
		internal := map[string]bool{}
		for _, imported := range imports(files) {
			internal[strings.TrimSuffix(path.Base(imported), ".go")] = isInternal(imported) || strings.Contains(imported, "hashicorp") ||
				strings.Contains(imported, "nats-io") && !strings.Contains(name, "/nats")
		}
		for _, file := range files {
			ast.FileExports(file)
			ast.Inspect(file, func(n ast.Node) bool {
				switch n := n.(type) {
				case *ast.BlockStmt:
					return false
				case *ast.GenDecl:
					return n.Tok != token.IMPORT
				case *ast.FuncDecl:
					return n.Recv == nil || ast.IsExported(receiver(n))
				case *ast.SelectorExpr:
					if x, ok := n.X.(*ast.Ident); ok && internal[x.Name] {
						t.Errorf("%s shows %s.%s", name, x.Name, n.Sel.Name)
					}
				}
				return true
			})
		}
	}
}

// receiver returns the name of a method's type.
func receiver(method *ast.FuncDecl) string {
	for n := range ast.Preorder(method.Recv.List[0].Type) {
		if name, ok := n.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}

// These types have the underlying types of the engine's, so that a pointer to one converts for free.
// A field that the engine exported would become a part of the API.
func TestOpaqueTypesHaveNoExportedFields(t *testing.T) {
	for _, opaque := range []reflect.Type{
		reflect.TypeFor[bolt.Call[int]](), reflect.TypeFor[bolt.State[int, int]](),
		reflect.TypeFor[bolt.Metrics](), reflect.TypeFor[bolt.Counter](), reflect.TypeFor[bolt.Gauge](),
		reflect.TypeFor[spout.Call[int]](), reflect.TypeFor[topology.Topology](),
		reflect.TypeFor[priority.Mapping[int]](), reflect.TypeFor[priority.Ranker[int]](),
	} {
		for _, field := range reflect.VisibleFields(opaque) {
			assert.False(t, field.IsExported() || field.Anonymous, "%v shows %s", opaque, field.Name)
		}
	}
}
