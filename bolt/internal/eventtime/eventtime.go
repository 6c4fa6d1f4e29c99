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

// The times of tuples lie between these, and so well between Never and Forever.
var (
	earliest = time.Date(1800, time.January, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// OfTuple converts a tuple's time, or returns the error that fails its root.
func OfTuple(t time.Time) (int64, error) {
	if t.Before(earliest) || !t.Before(latest) {
		return 0, bolt.Private(fmt.Errorf("the event time %q is not in the years %d to %d", t.Format(time.RFC3339), earliest.Year(), latest.Year()-1))
	}
	return t.UnixNano(), nil
}

// OfWatermark converts a watermark or a horizon. The zero time is Never.
func OfWatermark(t time.Time) int64 {
	switch {
	case t.Before(earliest):
		return Never
	case t.After(latest):
		return latest.UnixNano()
	}
	return t.UnixNano()
}
