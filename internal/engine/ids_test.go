package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// The ids are never changed: users store them, to know a repeat.
func TestStoredIDsStayThoseOfTheirPositions(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var ids []uint64
		h.Start(func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", tape{count: 2, partitions: 1, burst: 2}.spout)
			topology.AddSink(b, "out", in.Global(), bolt.Of(func(c *bolt.SinkCall, _ int) error {
				ids = append(ids, c.ID())
				return nil
			}))
		})
		h.Wait()
		assert.Equal(t, []uint64{6302407161186680176, 6302407161186680177}, ids)
	})
}
