package keyed

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

// reachable reports whether a probe from a hash's own place comes to the slot before an empty cell.
func (x *index) reachable(hash uint64, s slot) bool {
	sh, tag := x.locate(hash)
	for i := tag; sh.cells[i%uint32(len(sh.cells))].tag != 0; i += x.step {
		if sh.cells[i%uint32(len(sh.cells))] == (cell{tag: tag, slot: s}) {
			return true
		}
	}
	return false
}

func TestRemovingFromTheIndexHidesNoOtherKey(t *testing.T) {
	// They fall into one shard, and crowd around its end, where probes wrap.
	hashes := rapid.Map(rapid.Int32Range(-4, 4), func(n int32) uint64 { return uint64(uint32(n)) })
	rapid.Check(t, func(t *rapid.T) {
		x := index{probe: rapid.SampledFrom([]probe{adjacent, pastRuns}).Draw(t, "probe")}
		held := map[slot]uint64{}
		for _, s := range rapid.SliceOfN(rapid.Int32Range(0, 24), 1, 200).Draw(t, "toggled") {
			if hash, there := held[s]; there {
				x.remove(hash, s)
				delete(held, s)
				require.False(t, x.reachable(hash, s))
			} else {
				held[s] = hashes.Draw(t, "hash")
				x.add(held[s], s)
			}
			for s, hash := range held {
				require.True(t, x.reachable(hash, s))
			}
			require.Equal(t, len(held), x.shards[0].used)
		}
	})
}
