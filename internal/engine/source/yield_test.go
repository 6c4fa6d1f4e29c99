package source

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/deadline"
)

// play plays a spout for ten seconds, whose calls and yields take the given times.
func play(c *yielder, call, yield time.Duration) (calls, yields int) {
	for now, end := c.last, c.last.Add(10*time.Second); now < end; calls++ {
		now = now.Add(call)
		from := now
		if c.yields(now) {
			now = now.Add(yield)
			yields++
		}
		c.resume(from, now)
	}
	return calls, yields
}

func TestSlowYieldsCostASpoutLittleOfItsRate(t *testing.T) {
	const call, unhindered = 20 * time.Microsecond, 500_000
	for _, yield := range []time.Duration{slowYield, 10 * time.Millisecond, 60 * time.Millisecond} {
		calls, _ := play(new(yielder), call, yield)
		assert.Greater(t, calls, unhindered*9/10, "with yields of %v", yield)
	}
}

func TestASpoutYieldsAgainSoonAfterALongStall(t *testing.T) {
	var c yielder
	stalled := deadline.Instant(0).Add(time.Second)
	assert.True(t, c.yields(stalled))
	c.resume(stalled, stalled.Add(time.Hour))
	calls, yields := play(&c, time.Millisecond, 0)
	assert.Equal(t, 10_000, calls)
	assert.Equal(t, 9001, yields)
}
