package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func TestOverloadIsShedEarlyAndGoodputHolds(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{tune: func(c *engine.Config) { c.Slots = 3 }}.start(t, func(b *topology.Builder) {
			s := topology.AddSpout(b, "in", paced{count: 9000, every: ms / 3}.spout, topology.Live(), topology.Deadline(50*ms))
			s = topology.AddBolt(b, "quick", s.Shuffle(), taking(ms/5))
			s = topology.AddBolt(b, "narrow", s.Shuffle(), taking(ms))
			topology.AddBolt(b, "last", s.Shuffle(), taking(ms/2))
		})
		ledger := r.finish().Ledger
		assert.Greater(t, ledger.Complete, uint64(2850), "the narrow bolt can do 3000: %+v", ledger)
		assert.Less(t, ledger.Expired, uint64(200), "%+v", ledger)
		assert.Equal(t, ledger.Shed, r.component("narrow").Misses.Shed)
	})
}

func TestASlowTopologyIsNotMistakenForAnOverloadedOne(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		s := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 4000, every: ms / 2}.spout, topology.Live(), topology.Deadline(50*ms))
			topology.AddBolt(b, "io", in.Shuffle(), sleeper(func(n int) time.Duration { return time.Duration(1+n%45) * ms }), topology.WaitsOnIO(500))
		}).finish()
		assert.Equal(t, outcome.Ledger{Emitted: 4000, Complete: 4000}, s.Ledger)
	})
}

func TestDistanceIsNotMistakenForQueueing(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		s := cluster{networks: func(n int) []rig.Network {
			return rig.Memory(n, func(int, int, bool) time.Duration { return 8 * ms })
		}}.start(t, func(b *topology.Builder) {
			s := topology.AddSpout(b, "in", paced{count: 2000, every: ms}.spout, topology.Live(), topology.Deadline(50*ms))
			for _, name := range []string{"there", "back", "again"} {
				s = topology.AddBolt(b, name, s.Shuffle(), pass[int]())
			}
		}).finish()
		assert.Equal(t, outcome.Ledger{Emitted: 2000, Complete: 2000}, s.Ledger)
	})
}

func TestSlowDeadLettersDoNotHoldUpALiveSource(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{tune: func(c *engine.Config) { c.Credit, c.Slots = 100, 2 }}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 3000, every: ms}.spout, topology.Live(), topology.Deadline(50*ms))
			topology.AddBolt(b, "stalls", in.Shuffle(), sleeper(func(n int) time.Duration { return time.Duration(max(0, 1-n)) * time.Second }))
			topology.AddSink(b, "dead", topology.Missed(in).Shuffle(), bolt.Each(func(spout.Root[int]) error {
				time.Sleep(2 * ms)
				return nil
			}))
		})
		ledger := r.finish().Ledger
		assert.Greater(t, ledger.Complete, uint64(1900))
		assert.Equal(t, ledger.Emitted-ledger.Complete, r.component("dead").Calls)
	})
}

func TestATupleIsShedInTimeFromAnywhereInTheBacklog(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, _ := topotest.Bolt(h, taking(100*ms), []topology.SpoutOption{topology.Live(), topology.Deadline(time.Hour)})
		feed.Send(numbers(300)...)
		feed.SendTimed(spout.Timing{Deadline: 50 * ms}, -1)
		feed.Send(300)
		h.Advance(51 * ms)
		require.Len(t, feed.Roots(), 1)
		assert.Equal(t, -1, feed.Roots()[0].Value)
		h.Drain()
		assert.Equal(t, outcome.Ledger{Emitted: 302, Complete: 301, Shed: 1}, h.Ledger())
	})
}
