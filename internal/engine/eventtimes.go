package engine

import (
	"fmt"
	"math"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/wire"
)

// noTime is the event time of a tuple for which the user's function has panicked, or given an absurd time.
const noTime = math.MinInt64

// dating reads tuples' event times, on the goroutine of their spout.
type dating[T any] struct {
	eventTime func(T) time.Time // nil if they have none
	times     []int64
	faults    []error
}

// date returns the values' times in Unix nanoseconds, and the faults of a prefix of them, beyond which
// there are none. Both are valid until the next call.
func (d *dating[T]) date(values []T) (times []int64, faults []error) {
	if d.eventTime == nil {
		return nil, nil
	}
	d.times, d.faults = d.times[:0], d.faults[:0]
	for len(d.times) < len(values) {
		if err := d.dateRest(values); err != nil {
			d.faults = append(d.faults, make([]error, len(d.times)-len(d.faults))...)
			d.times, d.faults = append(d.times, noTime), append(d.faults, fmt.Errorf("its event time: %w", err))
		}
	}
	return d.times, d.faults
}

// dateRest goes on until all are dated, or one fails.
func (d *dating[T]) dateRest(values []T) (err error) {
	defer guard.Recover(&err)
	for _, v := range values[len(d.times):] {
		at := d.eventTime(v)
		nanos := wire.Nanos(at)
		if nanos == math.MaxInt64 {
			return fmt.Errorf("it is in the year %d, which is after 2262; is its unit right?", at.Year())
		}
		d.times = append(d.times, max(nanos, noTime+1))
	}
	return nil
}
