package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/topology"
)

// Worker 1 has slow tasks only, and dies with a full queue on each lane, while the spout's epochs are behind the clock.
func TestABacklogWithPrioritiesOutlivesAWorker(t *testing.T) {
	const roots = 1500
	slow := func(b *topology.Builder, name string) func(stream) stream {
		return func(in stream) stream { return topology.AddBolt(b, name, in.Shuffle(), taking(ms)) }
	}
	for name, shape := range map[string]struct {
		placement []int
		build     func(*topology.Builder, stream) stream
	}{
		"bolt": {[]int{0, 0, 1, 0}, func(b *topology.Builder, in stream) stream {
			return topology.AddBolt(b, "a", in.Shuffle(), taking(ms), topology.Parallelism(2))
		}},
		"race": {[]int{0, 0, 1, 1, 0}, func(b *topology.Builder, in stream) stream {
			return topology.Race(b, "race", in, slow(b, "a"), slow(b, "b"))
		}},
		"join": {[]int{0, 0, 1, 1, 0, 0}, func(b *topology.Builder, in stream) stream {
			joined := topology.Join(b, "join", in, slow(b, "a"), slow(b, "b"))
			return topology.AddBolt(b, "forked", joined.Shuffle(), bolt.Map(func(j topology.Joined[int, int, int]) (int, error) { return j.Forked, nil }))
		}},
	} {
		for _, every := range []int{1, 10} {
			runOnFakeClock(t, fmt.Sprint(name, ", one in ", every, " urgent"), func(t *testing.T) {
				r := threeWorkers(new(rig.Store), shape.placement).start(t, func(b *topology.Builder) {
					in := rankBy(topology.AddSpout(b, "in", tape{count: roots, partitions: 1, burst: 100}.spout), everyNth(every))
					topology.AddStateful(b, "seen", shape.build(b, in).Global(), func(s *bolt.State[int, int]) sightings { return sightings{s} })
				})
				defer r.Close()
				time.Sleep(60 * ms)
				assert.NoError(t, r.Kill(1))

				ledger := r.finish().Ledger
				assert.EqualValues(t, roots, ledger.Complete+ledger.Lost)
				assert.Positive(t, ledger.Lost)
				assert.Greater(t, ledger.Complete, uint64(roots/2))
			})
		}
	}
}
