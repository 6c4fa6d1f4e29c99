package ingest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestLiveTuplesThatArriveCloseTogetherAreOneArrival(t *testing.T) {
	for within, runs := range map[time.Duration]int{0: 20, time.Second: 20, 9 * time.Millisecond: 102, 500 * time.Microsecond: 1020} {
		var q Arrivals[int]
		for i := range 1020 {
			q.Time(Arrival{First: uint64(i), At: deadline.Instant(i) * deadline.Instant(time.Microsecond), Within: within, Count: 1})
		}
		assert.Len(t, q.All(), runs, "a microsecond apart, with a deadline of %v", within)
	}
}

func TestNoClockStartsLateOrMoreThanAGrainEarly(t *testing.T) {
	grains := map[time.Duration]time.Duration{0: 50 * time.Microsecond, time.Second: 50 * time.Microsecond, 10 * time.Millisecond: 10 * time.Microsecond}
	rapid.Check(t, func(t *rapid.T) {
		var q Arrivals[Arrival]
		var own Arrival
		for i := range rapid.Uint64Range(1, 200).Draw(t, "tuples") {
			own.First, own.Count = i, 1
			own.At = own.At.Add(time.Duration(rapid.IntRange(-2_000, 30_000).Draw(t, "gap")))
			if rapid.IntRange(0, 7).Draw(t, "change") == 0 {
				own.Within = rapid.SampledFrom([]time.Duration{0, time.Second, 10 * time.Millisecond}).Draw(t, "within")
				own.Priority, own.Stale = rapid.Uint32Range(0, 1).Draw(t, "priority"), rapid.Bool().Draw(t, "stale")
			}
			q.Time(own)
			q.Push(own)
		}
		for q.Len() > 0 {
			run, values := q.front()
			own = values[0]
			require.LessOrEqual(t, run.At, own.At)
			require.LessOrEqual(t, own.At.Sub(run.At), grains[own.Within])
			require.True(t, run.Priority == 0 || run.Count == 1, "a tuple with a priority is an arrival by itself")
			own.At, own.Count = run.At, run.Count
			require.Equal(t, own, *run)
			q.drop(1)
		}
	})
}
