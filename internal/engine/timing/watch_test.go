package timing

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAWatchRepeatsAReadingOnlyWhileTheCounterHasHardlyMoved(t *testing.T) {
	host := time.Unix(0, 0)
	w := Watch{clock: NewClock(func() time.Time { host = host.Add(1); return host }), within: watchCycles}
	const start = 1 << 40
	first := w.at(start)
	assert.Equal(t, first, w.at(start+watchCycles-1))
	assert.Equal(t, first+1, w.at(start+watchCycles))
	assert.Equal(t, first+2, w.at(start), "another core's counter may be behind")
}

func TestAWatchSeesAPause(t *testing.T) {
	check := func(t *testing.T, pause, lag time.Duration) {
		clock := NewClock(nil)
		w := clock.Watch()
		for range 1000 {
			time.Sleep(pause)
			before := clock.Now()
			assert.GreaterOrEqual(t, w.Now(), before.Add(-lag))
		}
	}
	check(t, 0, WatchLag)
	check(t, time.Microsecond, WatchLag)
	synctest.Test(t, func(t *testing.T) { check(t, time.Hour, 0) })
}
