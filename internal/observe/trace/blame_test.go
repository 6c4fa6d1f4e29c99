package trace_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
)

func TestBlameCountsTheMinuteUpToTheLatestMiss(t *testing.T) {
	type key struct {
		cause  trace.Cause
		second int64
	}
	rapid.Check(t, func(t *rapid.T) {
		var parts [2]trace.Blame
		var second int64
		all := map[key]uint64{}
		for range rapid.IntRange(0, 100).Draw(t, "misses") {
			second += rapid.SampledFrom([]int64{0, 0, 1, 7, 100}).Draw(t, "later")
			k := key{trace.Cause{Kind: trace.Slow, Component: rapid.Uint16Range(0, 3).Draw(t, "component")}, second}
			parts[rapid.IntRange(0, 1).Draw(t, "worker")].Add(k.cause, second, 2)
			all[k] += 2
		}
		want, got := map[key]uint64{}, map[key]uint64{}
		for k, n := range all {
			if second-k.second < 60 {
				want[k] = n
			}
		}
		sum := parts[0].Plus(&parts[1])
		sum.Each(func(c trace.Cause, second int64, n uint64) { got[key{c, second}] = n })
		require.Equal(t, want, got)
	})
}

func TestBlameIsBoundedAndKeepsTheCommonestCause(t *testing.T) {
	var b trace.Blame
	common := trace.Cause{Kind: trace.Paused}
	b.Add(common, 1, 100)
	for c := range uint16(1000) {
		b.Add(trace.Cause{Kind: trace.Failed, Component: c}, 2, 1)
	}
	assert.Len(t, b.Counts, 32)
	assert.Equal(t, common, b.Counts[0].Cause)
}

type undeclared struct{}

func (undeclared) Declared(uint16) time.Duration { return 0 }
func (undeclared) Measured(uint16) time.Duration { return 0 }

func TestATraceStandsForTheRootsThatHaveNone(t *testing.T) {
	const ms = time.Millisecond
	j, flooded := trace.NewJudge(undeclared{}), trace.Cause{Kind: trace.Flooded, Component: 2}
	admitted := []trace.Hop{{}, {Component: 1, Keeper: 1, Run: 30 * ms, Budget: 40 * ms}, {Component: 2, Keeper: 2, Wait: 9 * ms, Run: ms, Budget: 9 * ms}}
	assert.Equal(t, trace.Cause{Kind: trace.Longest, Component: 1}, j.Cause(&trace.Trace{Deadline: 50 * ms, Hops: admitted}, 0))

	shed := trace.Trace{Outcome: outcome.Shed, Deadline: 50 * ms, Blamed: 1, Hops: []trace.Hop{{Keeper: 1, Reason: trace.Room, Wait: 20 * ms}}}
	assert.Equal(t, flooded, j.Cause(&shed, 0), "it is the queue that closes the window, and not the longest call")
	shed.Hops = nil
	assert.Equal(t, flooded, j.Cause(&shed, 0))
	assert.Equal(t, trace.Unknown, j.Cause(&shed, deadline.Instant(time.Minute)).Kind)
}
