package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestTasksEdgesAndHotKeysAreCounted(t *testing.T) {
	const n = 20_000
	r := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "numbers", spout.Values(numbers(n)...))
		doubled := topology.AddBolt(b, "double", in.Shuffle(), bolt.FlatMap(func(i int) ([]int, error) {
			if i < 10 {
				return nil, errors.New("too small")
			}
			return []int{-1, i}, nil
		}))
		topology.AddSink(b, "sink", topology.ByKey(doubled, func(i int) int { return i }), discard)
	})
	assert.Equal(t, []uint64{n, 2 * (n - 10)}, r.finish().Edges)
	load := r.Loads()[0]
	assert.Equal(t, []uint64{n, 10}, []uint64{load.Tasks[1].Calls, load.Tasks[1].Failed})
	require.Len(t, load.Keys, 1)
	assert.Equal(t, 2, load.Keys[0].Component)
	assert.InDelta(t, 0.5, load.Keys[0].Commonest["-1"]/load.Keys[0].Total, 0.25)
}

// byClass takes three times as long on the class "slow".
type byClass struct{ length time.Duration }

func (b *byClass) Open(_ context.Context, t bolt.Task) error {
	b.length = map[string]time.Duration{"quick": ms, "slow": 3 * ms}[t.Class]
	return nil
}

func (b *byClass) Execute(*bolt.SinkCall, int) error {
	time.Sleep(b.length)
	return nil
}

func TestAShuffleSendsMoreToAQuickerClassUnlessItIsOnTrial(t *testing.T) {
	for trial, fraction := range map[bool]float64{false: 1, true: 0.5} {
		onFakeClock(t, func(t *testing.T) {
			// The slow task is the near one, and is never busy when a tuple comes.
			r := cluster{tune: func(c *engine.Config) { c.Classes, c.Trial = []string{"slow", "quick"}, trial }}.start(t, func(b *topology.Builder) {
				in := topology.AddSpout(b, "numbers", paced{every: 5 * ms, count: 1000}.spout)
				topology.AddSink(b, "sink", in.Shuffle(), func() *byClass { return new(byClass) }, topology.Parallelism(2))
			})
			r.finish()
			assert.InDelta(t, fraction, float64(r.Loads()[1].Tasks[0].Calls)/1000, 0.1)
		})
	}
}
