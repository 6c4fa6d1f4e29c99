package stats

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestASketchIsWithinASixteenth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Sketch
		times := rapid.SliceOfN(rapid.Int64Range(0, int64(longest)), 1, 20).Draw(t, "times")
		for _, ns := range times {
			s.Record(time.Duration(ns), 3)
		}
		slices.Sort(times)
		for i, ns := range times {
			got := int64(s.Histogram().Quantile((float64(i) + 0.5) / float64(len(times))))
			require.GreaterOrEqual(t, got, ns)
			require.LessOrEqual(t, got, ns+ns/16)
		}
	})
}
