package sim

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/yamlfile"
)

// moments returns the mean and the standard deviation of many draws, in seconds.
func moments(draw func() time.Duration) (mean, sd float64) {
	const n = 200_000
	var squares float64
	for range n {
		x := draw().Seconds()
		mean, squares = mean+x/n, squares+x*x/n
	}
	return mean, math.Sqrt(max(0, squares-mean*mean))
}

func timesOf(t *testing.T, text string) (Times, error) {
	f, err := yamlfile.Parse("s.yaml", []byte("cost: "+text))
	require.NoError(t, err)
	var file struct {
		Cost Times `yaml:"cost"`
	}
	require.NoError(t, f.Decode(&file))
	var c Checker
	file.Cost.Check(&c, f.Key("cost"))
	return file.Cost, c.Err()
}

func TestTimesHaveTheirMeanAndSpread(t *testing.T) {
	for text, want := range map[string][2]float64{
		"{mean: 2s}":                                {2, 0},
		"{mean: 2s, sd: 0.5s}":                      {2, 0.5},
		"{mean: 2s, shape: exponential}":            {2, 2},
		"{mean: 2s, sd: 1s, shape: lognormal}":      {2, 1},
		"{percentiles: {p0: 0s, p100: 2s}}":         {1, 1 / math.Sqrt(3)},
		"{mean: 2s, percentiles: {0: 0s, 100: 2s}}": {2, 2 / math.Sqrt(3)},
		"{percentiles: {p50: 1s, p50.001: 3s}}":     {2, 1},
	} {
		times, err := timesOf(t, text)
		require.NoError(t, err, text)
		s, dice := times.Sampler(), Dice(1, 0)
		mean, sd := moments(func() time.Duration { return s.Draw(dice) })
		assert.InDelta(t, want[0], mean, 0.02, text)
		assert.InDelta(t, want[0], s.Mean.Seconds(), 0.001, text)
		assert.InDelta(t, want[1], sd, 0.02, text)
	}
}

func TestMistakesInTimes(t *testing.T) {
	for text, want := range map[string]string{
		"{mean: 1s, shape: odd}":                 `the shape "odd" is unknown`,
		"{mean: 1s, sd: 1s, shape: exponential}": "remove sd",
		"{sd: 1s}":                               "no mean",
		"{shape: exponential}":                   "no mean",
		"{percentiles: {0.5: 1s, 0.99: 2s}}":     `"0.99" is not a percentile`,
		"{percentiles: {50: 1s, p50: 2s}}":       "p50 is the same percentile as 50",
		"{percentiles: {median: 1s}}":            `"median" is not a percentile`,
		"{percentiles: {pNaN: 1s}}":              `"pNaN" is not a percentile`,
		"{percentiles: {p9: 2s, p10: 1s}}":       "p10 is below p9",
	} {
		_, err := timesOf(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestGapsHaveTheirVariation(t *testing.T) {
	for _, variation := range []float64{0, 0.5, 1, 2} {
		f := (&Arrivals{Rate: 2, Variation: &variation}).Flow(Dice(1, 0), 2, 0, 4)
		mean, sd := moments(func() time.Duration {
			before := f.At
			f.Advance()
			return f.At - before
		})
		assert.InDelta(t, 1, mean, 0.02, variation)
		assert.InDelta(t, variation, sd, 0.04, variation)
	}
}

func TestBurstsComeAtTheEndOfEachPeriod(t *testing.T) {
	a := &Arrivals{Rate: 100, Variation: new(0.0), Burst: &Burst{Factor: 5, Length: time.Second, Every: 3 * time.Second}}
	bySecond := make([]int, 6)
	for f := a.Flow(nil, 1, 0, 1); f.At <= 6*time.Second; f.Advance() {
		bySecond[(f.At-time.Microsecond)/time.Second]++
	}
	assert.Equal(t, []int{100, 100, 500, 100, 100, 500}, bySecond)
	assert.InDelta(t, 1400, a.Expected(6*time.Second, 1), 1e-6)
}

func TestATraceReadsTheSameHoweverItWasWritten(t *testing.T) {
	for _, text := range []string{
		"0\n0.5\n2",
		"\ufefftime\r\n12\r\n\r\n 10.5 # late\r\n\"10\"\r\n",
		"1s\n1500ms\n3e0\n",
		"2026-01-02T15:04:05Z\n2026-01-02T16:04:05.5+01:00\n2026-01-02 15:04:07\n",
	} {
		times, err := parseTrace(strings.NewReader(text))
		require.NoError(t, err, text)
		assert.Equal(t, []time.Duration{0, 500 * time.Millisecond, 2 * time.Second}, times, text)
	}
	for text, want := range map[string]string{"": "no time in it", "1\n1,5": `line 2: "1,5" is not a time`, "1\nNaN": "line 2", "-1": "line 1"} {
		_, err := parseTrace(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzTrace(f *testing.F) {
	f.Add("time\n1.5\n20ms\n2026-01-02T15:04:05Z")
	f.Fuzz(func(t *testing.T, text string) {
		if times, err := parseTrace(strings.NewReader(text)); err == nil {
			require.Zero(t, times[0])
			require.True(t, slices.IsSorted(times))
		}
	})
}
