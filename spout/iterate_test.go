package spout_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

var threeTasks = connectors.Setup{Spout: []topology.SpoutOption{topology.Parallelism(3)}}

func TestSeqEmitsEachValueOnce(t *testing.T) {
	want := localrun.Count(0, 5000)
	reading := connectors.Read(t, spout.Seq(slices.Values(want)), threeTasks)
	require.NoError(t, reading.Wait())
	assert.Equal(t, want, reading.Values())
}

func TestAnIteratorThatBlocksHoldsNothingBackAndDrains(t *testing.T) {
	reading := connectors.Read(t, spout.Iterate(func(ctx context.Context, task spout.Task) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			if yield(task.Index, nil) {
				<-ctx.Done()
			}
		}
	}), threeTasks)
	assert.ElementsMatch(t, []int{0, 1, 2}, reading.Await(t, 3))
	require.NoError(t, reading.Drain())
	assert.True(t, reading.Report().Drained)
}

func TestAnIteratorsErrorStopsTheTopology(t *testing.T) {
	broken := errors.New("broken")
	assert.ErrorIs(t, connectors.Read(t, spout.Iterate(func(context.Context, spout.Task) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) { yield(0, broken) }
	}), connectors.Setup{}).Wait(), broken)
}

func TestTasksShareAChannelUntilItIsClosed(t *testing.T) {
	values := make(chan int, 100)
	reading := connectors.Read(t, spout.Chan(values), threeTasks)
	values <- 0
	reading.Await(t, 1)
	for n := 1; n < 500; n++ {
		values <- n
	}
	close(values)
	require.NoError(t, reading.Wait())
	assert.ElementsMatch(t, localrun.Count(0, 500), reading.Values())
}
