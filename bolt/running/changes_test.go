package running

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func highestScores(b *topology.Builder, tuples topology.Stream[tuple]) topology.Stream[Change[int, int]] {
	return Aggregate(b, "highest", ByKey(tuples, tuple.key).EachTuple(), func(most int, v tuple) int { return max(most, v.Score) })
}

func sumOf(b *topology.Builder, changes topology.Stream[Change[int, int]]) topology.Stream[Change[struct{}, int]] {
	return Aggregate(b, "sum", Global(changes).EachTuple(), func(sum int, c Change[int, int]) int { return sum + c.Value - c.Previous })
}

func TestAnAggregateOfChangesCountsNothingTwiceAfterADeath(t *testing.T) {
	for name, resumes := range map[string]bool{"the spout resumes": true, "it cannot": false} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				feed, tap := topotest.NewFeed[tuple](h), topotest.NewTap[Change[struct{}, int]]()
				newSpout := feed.Spout
				if resumes {
					newSpout = func() spout.Spout[tuple] { return feed.Resumable() }
				}
				h.Start(func(b *topology.Builder) {
					sums := sumOf(b, highestScores(b, topology.AddSpout(b, "tuples", newSpout)))
					topology.AddSink(b, "tap", sums.Global(), tap.Sink)
				}, topology.Recovery(topology.Continue))
				require.NotEqual(t, h.WorkerOf("highest", 0), h.WorkerOf("sum", 0))

				feed.Send(tuple{Key: 1, Score: 10})
				h.Checkpoint()
				feed.Send(tuple{Key: 1, Score: 20}, tuple{Key: 2, Score: 5})
				h.Kill(h.WorkerOf("highest", 0))
				feed.Send(tuple{Key: 1, Score: 21}, tuple{Key: 2, Score: 6})
				h.Advance(5 * time.Second)
				sums := tap.Values()
				assert.Equal(t, 21+6, sums[len(sums)-1].Value)
			})
		})
	}
}

func TestOnlyWhatAccumulatesChangesMakesATopologyRewind(t *testing.T) {
	type changes = topology.Stream[Change[int, int]]
	recoveryWith := func(add func(*topology.Builder, changes)) spec.Recovery {
		built, err := topology.Build("test", func(b *topology.Builder) {
			add(b, highestScores(b, topology.AddSpout(b, "tuples", spout.Values(tuple{}))))
		}, topology.Recovery(topology.Continue))
		require.NoError(t, err)
		return (*engine.Program)(built).Spec().Recovery
	}
	assert.Equal(t, spec.Continue, recoveryWith(func(b *topology.Builder, in changes) {
		topology.AddSink(b, "tap", in.Global(), topotest.NewTap[Change[int, int]]().Sink, topology.Shadowed())
	}))
	assert.Equal(t, spec.Continue, recoveryWith(func(b *topology.Builder, in changes) {
		Leaders(b, "best", Global(in), 3, func(c Change[int, int]) int { return c.Key }, func(x, y Change[int, int]) int { return x.Value - y.Value })
	}))
	assert.Equal(t, spec.Rewind, recoveryWith(func(b *topology.Builder, in changes) {
		sumOf(b, topology.AddBolt(b, "pass", in.Global(), bolt.Filter(func(Change[int, int]) bool { return true })))
	}))
}
