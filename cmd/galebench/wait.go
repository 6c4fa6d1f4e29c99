package main

import "time"

// waitUntil returns within microseconds of the given time, or soon after stop reports true. It naps
// for all but the last moment, so that many can wait at once on few cores.
func waitUntil(end time.Time, stop func() bool) {
	const longestNap, spin = 500 * time.Microsecond, 150 * time.Microsecond
	for left := time.Until(end); left > 0 && !stop(); left = time.Until(end) {
		if left > spin {
			nap(min(left-spin, longestNap))
		}
	}
}
