package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func TestAnIdleWorkerSeldomRenewsItsLeases(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			late := paced{count: 1000, every: 10 * ms, before: func(i int) {
				if i == 0 {
					time.Sleep(time.Minute)
				}
			}}
			in := topology.AddSpout(b, "in", late.spout, topology.Deadline(time.Second))
			topology.AddBolt(b, "work", in.Shuffle(), taking(10*ms))
		})
		timingIn := func(d time.Duration) uint64 {
			before := r.Snapshot().Sent.Timing
			time.Sleep(d)
			return r.Snapshot().Sent.Timing - before
		}
		time.Sleep(55 * time.Second)
		idle := timingIn(5 * time.Second)
		assert.Greater(t, timingIn(5*time.Second), 5*idle)
		assert.Positive(t, idle, "the clocks are still kept together")
		assert.Equal(t, 10*ms, r.component("work").Length.Round(ms))
		r.finish()
	})
}

func TestTheWatchdogWakesForATaskThatHadBeenIdle(t *testing.T) {
	for _, opts := range [][]topology.BoltOption{nil, {topology.WaitsOnIO(1)}} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			feed, _ := topotest.Bolt(h, hangsOnZero, []topology.SpoutOption{topology.Live(), topology.Deadline(50 * ms)},
				append(opts, topology.HangAfter(time.Second))...)
			h.Advance(10*time.Second + 300*ms)
			feed.Send(0, 1)
			h.Advance(51 * ms)
			assert.Equal(t, outcome.Ledger{Expired: 2}, h.Misses("bolt"), "the one in the call, and the one behind it")
			h.Advance(time.Second)
			assert.Contains(t, h.Errors()["bolt"][0], "a call hung")
		})
	}
}
