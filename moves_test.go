package gale_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// metronome is a spout that can resume, and never ends.
type metronome struct{ next int64 }

func (m *metronome) Resume(_ context.Context, from spout.Positions) error {
	m.next = from["beats"]
	return nil
}

func (m *metronome) Next(c *spout.Call[int64]) error {
	time.Sleep(5 * time.Millisecond)
	c.EmitAt(m.next, spout.Position{Partition: "beats", Offset: m.next}, spout.Timing{})
	m.next++
	return nil
}

// lastEpochs is a sink that sends HandOver for each last epoch.
type lastEpochs chan bool

func (lastEpochs) Execute(*bolt.SinkCall, int64) error {
	time.Sleep(time.Millisecond)
	return nil
}

func (l lastEpochs) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	if e.Last {
		l <- e.HandOver
	}
	return nil
}

func TestARunWithAStateFolderTellsAMoveFromItsEnd(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		ctx, drain := context.WithTimeout(t.Context(), time.Minute)
		defer drain()
		handOvers := make(lastEpochs, 16)
		built, err := topology.Build("beats", func(b *topology.Builder) {
			beats := topology.AddSpout(b, "beats", func() *metronome { return new(metronome) })
			topology.AddSink(b, "ends", beats.Global(), func() lastEpochs { return handOvers }, topology.Movable())
		})
		require.NoError(t, err)
		r, err := gale.Run(ctx, built, gale.Classes("quick", "slow"), gale.StateIn(t.TempDir()))
		require.NoError(t, err)
		require.Positive(t, r.Placement.Moves)
		require.Len(t, handOvers, r.Placement.Moves+1)
		for range r.Placement.Moves {
			assert.True(t, <-handOvers, "a move")
		}
		assert.False(t, <-handOvers, "the end")
	})
}
