package stats_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/observe/stats"
)

func TestQuantilesOfSummedHistogramsAreWithinOnePercent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var recorders [2]stats.Recorder
		micros := rapid.SliceOfN(rapid.Int64Range(0, 1e9), 1, 200).Draw(t, "microseconds")
		for i, n := range micros {
			recorders[i%3%2].Record(time.Duration(n)*time.Microsecond, 1)
		}
		var sum stats.Snapshot
		for i := range recorders {
			sum.Add(&stats.Snapshot{Latency: recorders[i].Histogram()})
		}
		slices.Sort(micros)
		for _, q := range []float64{0.5, 0.99, 1} {
			exact := micros[int(math.Ceil(q*float64(len(micros))))-1]
			got := sum.Latency.Quantile(q).Microseconds()
			require.GreaterOrEqual(t, got, exact)
			require.LessOrEqual(t, got, exact+exact/100)
		}
	})
}
