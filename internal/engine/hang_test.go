package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// hangsOnZero ignores its context.
var hangsOnZero = sleeper(func(n int) time.Duration {
	if n == 0 {
		return 5 * time.Minute
	}
	return 0
})

func TestAHungCallStallsNothingElse(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var roots journal[spout.Root[int]]
		var others journal[int]
		began := time.Now()
		r := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 50, every: 10 * ms, observe: roots.add}.spout)
			topology.AddSink(b, "out", topology.AddBolt(b, "hangs", in.Shuffle(), hangsOnZero, topology.HangAfter(5*time.Second)).Shuffle(), discard)
			other := topology.AddSpout(b, "other", paced{count: 50, every: 10 * ms}.spout)
			topology.AddSink(b, "others", other.Shuffle(), bolt.Each(func(n int) error { others.add(n); return nil }))
		})
		time.Sleep(2 * time.Second)
		assert.Len(t, others.all(), 50, "the only executor has been replaced")

		assert.Equal(t, outcome.Ledger{Emitted: 100, Complete: 99, Failed: 1}, r.finish().Ledger)
		assert.Less(t, time.Since(began), 6*time.Second)
		assert.EqualValues(t, 1, r.component("hangs").Hung)
		hung := roots.all()[0]
		assert.Equal(t, "hangs", hung.Component)
		assert.Equal(t, "a call hung: it had not returned after 5s", hung.Error)
	})
}

func TestAHungCallDoesNotHoldUpShutdownPastItsDeadline(t *testing.T) {
	for _, opts := range [][]topology.BoltOption{nil, {topology.WaitsOnIO(2)}} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			began := time.Now()
			feed, _ := topotest.Bolt(h, hangsOnZero, []topology.SpoutOption{topology.Live(), topology.Deadline(50 * ms)}, opts...)
			feed.Send(0)
			h.Advance(51 * ms)
			assert.Equal(t, outcome.Ledger{Expired: 1}, h.Misses("bolt"))
			h.Drain()
			assert.Less(t, time.Since(began), 1100*ms)
			assert.Contains(t, h.Errors()["bolt"][0], "a call hung")
		})
	}
}

// forgetful is a summer that hangs on 0.
type forgetful struct{ summer }

func (f *forgetful) Execute(c *bolt.Call[int], n int) error {
	if n == 0 {
		time.Sleep(time.Minute)
	}
	return f.summer.Execute(c, n)
}

func TestStateThatWentWithAHungBoltCountsZero(t *testing.T) {
	results := sums(t, func(b *topology.Builder, in stream) stream {
		return topology.AddBolt(b, "sum", in.Global(), func() *forgetful { return &forgetful{summer{running: true}} }, topology.HangAfter(100*ms))
	}, []int{5}, []int{0}, []int{1, 1, 1, 1, 1, 1})
	assert.Equal(t, []result{{Value: 5, Level: 1}, {Value: 0, Level: 0, Withheld: true}, {Value: 6, Level: 0.75}}, results)
}

// The race detector judges this test: the batches that follow a hung stride must not overwrite what it read.
func TestAHungStrideKeepsItsValues(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 500, every: 200 * ms}.spout)
			digits := topology.AddBolt(b, "digit", in.Shuffle(), bolt.Map(func(n int) (int, error) { return n % 5, nil }))
			topology.AddBolt(b, "hangs", digits.Shuffle(), hangsOnZero, topology.HangAfter(100*ms))
		})
		assert.Equal(t, outcome.Ledger{Emitted: 500, Complete: 400, Failed: 100}, r.finish().Ledger)
	})
}
