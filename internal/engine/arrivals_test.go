package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestLiveTuplesThatArriveCloseTogetherShareARun(t *testing.T) {
	for within, runs := range map[time.Duration]int{0: 20, time.Second: 20, 9 * time.Millisecond: 102, 500 * time.Microsecond: 1020} {
		var q arrivals[int]
		for i := range 1020 {
			q.time(arrival{first: uint64(i), at: deadline.Instant(i) * deadline.Instant(time.Microsecond), within: within, count: 1})
		}
		assert.Equal(t, runs, q.runs.len(), "a microsecond apart, with a deadline of %v", within)
	}
}

func TestNoClockStartsLateOrMoreThanAGrainEarly(t *testing.T) {
	grains := map[time.Duration]time.Duration{0: 50 * time.Microsecond, time.Second: 50 * time.Microsecond, 10 * time.Millisecond: 10 * time.Microsecond}
	rapid.Check(t, func(t *rapid.T) {
		var q arrivals[arrival]
		var own arrival
		for i := range rapid.Uint64Range(1, 200).Draw(t, "tuples") {
			own.first, own.count = i, 1
			own.at = own.at.Add(time.Duration(rapid.IntRange(-2_000, 30_000).Draw(t, "gap")))
			if rapid.IntRange(0, 7).Draw(t, "change") == 0 {
				own.within = rapid.SampledFrom([]time.Duration{0, time.Second, 10 * time.Millisecond}).Draw(t, "within")
				own.priority, own.stale = rapid.Uint32Range(0, 1).Draw(t, "priority"), rapid.Bool().Draw(t, "stale")
			}
			q.time(own)
			q.values.push(own)
		}
		for q.len() > 0 {
			run, values := q.front()
			own = values[0]
			require.LessOrEqual(t, run.at, own.at)
			require.LessOrEqual(t, own.at.Sub(run.at), grains[own.within])
			require.True(t, run.priority == 0 || run.count == 1, "a tuple with a priority is a run by itself")
			own.at, own.count = run.at, run.count
			require.Equal(t, own, *run)
			q.drop(1)
		}
	})
}
