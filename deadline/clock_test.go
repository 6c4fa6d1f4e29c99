package deadline_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
)

// exchange shows c a request that takes out to arrive, and back to be answered, while the
// topology's clock is offset ahead.
func exchange(c *deadline.Clock, asked, out, back, offset time.Duration) {
	c.Observe(asked, asked+out+back, deadline.Instant(asked+out+offset))
}

func TestClockBeforeAnyExchange(t *testing.T) {
	var c deadline.Clock
	c.Observe(2*ms, ms, 5) // answered before it was asked
	assert.Zero(t, c.Offset())
	assert.Equal(t, time.Duration(math.MaxInt64), c.Error(0))
}

func TestClockKeepsTheBestExchangeUntilItAges(t *testing.T) {
	var c deadline.Clock
	exchange(&c, 0, 8*ms, 0, -500*ms)
	assert.Equal(t, -496*ms, c.Offset())
	exchange(&c, period, ms/10, ms/10, -500*ms)
	exchange(&c, 2*period, 0, 2*ms, -500*ms)
	assert.Equal(t, -500*ms, c.Offset())
	assert.Less(t, c.Error(2*period), ms/5)
	assert.Greater(t, c.Error(time.Minute), 2*ms)
	exchange(&c, time.Minute, 0, 2*ms, -500*ms)
	assert.Equal(t, -501*ms, c.Offset())
}

func TestClockFollowsAStep(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -time.Hour, 20 * ms} {
		var c deadline.Clock
		exchange(&c, 0, ms/100, ms/100, 0)
		exchange(&c, period, 5*ms, 5*ms, step)
		assert.Equal(t, step, c.Offset())
	}
}

func TestClockErrorBoundsTheTruth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		skew := time.Duration(rapid.Int64Range(-int64(time.Hour), int64(time.Hour)).Draw(t, "skew"))
		ppm := time.Duration(rapid.IntRange(-500, 500).Draw(t, "drift"))
		offset := func(local time.Duration) time.Duration { return skew + local*ppm/1e6 }
		var c deadline.Clock
		var local time.Duration
		for range 30 {
			out, back := drawTime(t, "out"), drawTime(t, "back")
			exchange(&c, local, out, back, offset(local+out))
			local += out + back
			require.LessOrEqual(t, c.Error(local), (out+back)*501/1000+1, "no worse than this exchange")
			local += 20 * drawTime(t, "pause")
			const rounding = 2
			require.LessOrEqual(t, (c.Offset() - offset(local)).Abs(), c.Error(local)+rounding)
		}
	})
}
