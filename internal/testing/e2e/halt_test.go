//go:build unix

package e2e

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

func TestAHaltedTopologyGoesOnExactlyOnceMended(t *testing.T) {
	simulated(t, func(t *simulation) {
		var mu sync.Mutex
		written := map[int64]int{}
		job := func(bad func(int64) bool) func(*topology.Builder) {
			return func(b *topology.Builder) {
				topology.AddSink(b, "out", addRows(b, 100, bad).Global(), bolt.Of(func(c *bolt.SinkCall, n int64) error {
					mu.Lock()
					defer mu.Unlock()
					written[n]++
					assert.Equal(t, 1.0, c.Level())
					return nil
				}), topology.Shadowed())
			}
		}
		f := startFarm(t, "a", "b")
		t.start(t.install(f, "flawed", job(func(n int64) bool { return n == 65 }), "--wait")).Exits(3)
		assert.NotContains(t, written, int64(64), "nothing of that epoch has come out")

		refused := t.start(t.install(f, "mended", job(nil), "--wait")).Exits(1)
		assert.Contains(t, refused.Stderr, "go on from its checkpoint with --replace, or give that up with --fresh")

		t.start(t.install(f, "mended", job(nil), "--wait", "--replace")).Exits(0)
		assert.Len(t, written, 100)
		assert.Equal(t, 1, written[0], "it has not started over")
	})
}
