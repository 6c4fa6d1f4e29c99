package trace_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/trace"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/outcome"
)

// picks shows a sampler batches of things, and returns which it picked, counted from 1.
func picks(s *trace.Sampler, now deadline.Instant, batches ...int) (picked []int) {
	seen := 0
	for _, left := range batches {
		for left > 0 {
			n, pick := s.Take(now, left)
			if left, seen = left-n, seen+n; pick {
				picked = append(picked, seen)
			}
		}
	}
	return picked
}

func TestASamplerPicksThePowersOfTwoHoweverTheyAreBatched(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batches := rapid.SliceOf(rapid.IntRange(1, 500)).Draw(t, "batches")
		var want []int
		total := 0
		for _, n := range batches {
			total += n
		}
		for n := 1; n <= total; n *= 2 {
			want = append(want, n)
		}
		var s trace.Sampler
		require.Equal(t, want, picks(&s, 0, batches...))
		require.Equal(t, want, picks(&s, deadline.Instant(trace.Period), batches...), "the next period starts afresh")
	})
	assert.Equal(t, []int{1, 2, 3, 4, 5, 7, 11}, picks(&trace.Sampler{Free: 3}, 0, 12))
}

func TestARareMissOutlastsCommonOnes(t *testing.T) {
	began := time.Unix(1e9, 0)
	kept := []trace.Trace{{At: began, Outcome: outcome.Failed}}
	for i := range 100 {
		at := began.Add(time.Duration(i) * time.Second)
		kept = trace.Keep(kept, []trace.Trace{
			{At: at, Outcome: outcome.Expired, Latency: time.Duration(i), Hops: make([]trace.Hop, 1-i%2)},
			{At: at, Outcome: outcome.Complete, Latency: time.Duration(1000 - i)},
		})
	}
	latencies := map[outcome.Outcome][]time.Duration{}
	for _, k := range kept {
		latencies[k.Outcome] = append(latencies[k.Outcome], k.Latency)
	}
	assert.Len(t, latencies[outcome.Failed], 1)
	assert.Equal(t, []time.Duration{98, 96, 94, 92}, latencies[outcome.Expired], "the latest that were followed")
	assert.Len(t, latencies[outcome.Complete], 4)
	assert.LessOrEqual(t, slices.Max(latencies[outcome.Complete]), time.Duration(911), "an old slow root makes way")
}
