// Package eventtime holds what the built-in bolts share about event time: its range, and which epochs may have held
// the tuples of a given time. Times are Unix nanoseconds.
package eventtime

import (
	"fmt"
	"math"
	"time"

	"github.com/gale-stream/gale/bolt"
)

// MaxSpan is the longest time by which a built-in may shift an event time.
const MaxSpan = 10 * 366 * 24 * time.Hour

// The times before and after all others. Adding a few spans to either cannot overflow.
const (
	Never   = math.MinInt64 + 4*int64(MaxSpan)
	Forever = math.MaxInt64 - 4*int64(MaxSpan)
)

// The times of tuples lie between the starts of these years, and so well between Never and Forever. The starts are in
// Unix seconds, which are far quicker to compare than times.
const (
	firstYear, earliest = 1800, -5_364_662_400
	endYear, latest     = 2200, 7_258_118_400
)

// OfTuple converts a tuple's time, or returns the error that fails its root.
func OfTuple(t time.Time) (int64, error) {
	if seconds := t.Unix(); seconds < earliest || seconds >= latest {
		return 0, bolt.Private(fmt.Errorf("the event time %q is not in the years %d to %d", t.Format(time.RFC3339), firstYear, endYear-1))
	}
	return t.UnixNano(), nil
}

// OfWatermark converts a watermark or a horizon. The zero time is Never.
func OfWatermark(t time.Time) int64 {
	switch seconds := t.Unix(); {
	case seconds < earliest:
		return Never
	case seconds >= latest:
		return latest * int64(time.Second)
	}
	return t.UnixNano()
}
