package exchange

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// farChannel returns a channel to a task in another worker whose calls take so long.
func farChannel(t *testing.T, each time.Duration) *channel {
	r, budgets := shuffler(t, []int{2}, 1, nil)
	pacer := budgets.NewPacer(1)
	pacer.Add(100_000, 100_000*each)
	return &r.channels[0]
}

// fill sends tuples of one size, 64 at a time, until the channel is overdrawn, and returns how many.
func fill(c *channel, size int) (sent int) {
	for ; !c.overdrawn(); sent += 64 {
		c.lend(64, 64*size)
		c.draw(cargo{64, extraOf(64*size, 64)}, false, true)
	}
	return sent
}

func TestOnlySmallTuplesForQuickCallsGetMoreCredit(t *testing.T) {
	for _, c := range []struct {
		each       time.Duration
		size, want int
	}{
		{100 * time.Nanosecond, 32, maxCredits * defaultCredit},
		{100 * time.Nanosecond, 512, 2 * defaultCredit},
		{100 * time.Nanosecond, 4096, defaultCredit / 4},
		{time.Microsecond, 32, 8000},
		{10 * time.Microsecond, 32, defaultCredit},
	} {
		assert.Equal(t, c.want, fill(farChannel(t, c.each), c.size), "%+v", c)
	}
}

func TestSmallTuplesMakeNoRoomForLargeOnes(t *testing.T) {
	c := farChannel(t, 100*time.Nanosecond)
	fill(c, 4096)
	c.lend(1, 32)
	assert.True(t, c.overdrawn())
}
