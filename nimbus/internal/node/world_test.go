package node_test

import (
	"testing"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/nimbus/internal/node"
)

// Package world imports package node, so the tests inside it cannot import world themselves.
func init() {
	node.InWorld = func(t *testing.T, test func(*testing.T, node.World)) {
		world.Run(t, 1, func(t *testing.T, w *world.World) {
			test(t, node.World{
				Machine: func(name string) system.System { return w.Host(name) }, TempDir: w.TempDir, SetDiskFull: w.SetDiskFull,
				SetCut: func(a, b string, cut bool) {
					state := world.Whole
					if cut {
						state = world.Cut
					}
					w.SetLink(a, b, state)
					w.SetLink(b, a, state)
				},
			})
		})
	}
}
