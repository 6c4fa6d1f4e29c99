package main

import (
	"context"
	"time"
)

const longestNap = 500 * time.Microsecond

// waitUntil returns within microseconds of the given time, or soon after stop reports true.
func waitUntil(end time.Time, stop func() bool) {
	for left := time.Until(end); left > 0 && !stop(); left = time.Until(end) {
		passTime(left)
	}
}

// passTime lets some of the time that is left go by. It naps for all but the last moment, so that many
// can wait at once on few cores. Tests on a fake clock replace it, since it would never move that clock.
var passTime = func(left time.Duration) {
	const spin = 150 * time.Microsecond
	if left > spin {
		nap(min(left-spin, longestNap))
	}
}

// sleep reports whether it has slept for the whole time, before ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
