package source

import (
	"fmt"
	"math"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/wire"
)

// eventTimes reads tuples' event times, on the goroutine of their spout.
type eventTimes[T any] struct {
	of     func(T) time.Time // nil if they have none
	times  []int64
	faults []error
}

// read returns the values' times in Unix nanoseconds, and the faults of a prefix of them, beyond which
// there are none. Both are valid until the next call.
func (e *eventTimes[T]) read(values []T) (times []int64, faults []error) {
	if e.of == nil {
		return nil, nil
	}
	e.times, e.faults = e.times[:0], e.faults[:0]
	for len(e.times) < len(values) {
		if err := e.readRest(values); err != nil {
			e.faults = append(e.faults, make([]error, len(e.times)-len(e.faults))...)
			e.times, e.faults = append(e.times, partition.NoTime), append(e.faults, fmt.Errorf("its event time: %w", err))
		}
	}
	return e.times, e.faults
}

// readRest goes on until all are read, or one fails.
func (e *eventTimes[T]) readRest(values []T) (err error) {
	defer guard.Recover(&err)
	for _, v := range values[len(e.times):] {
		t := e.of(v)
		nanos := wire.Nanos(t)
		if nanos == math.MaxInt64 {
			return fmt.Errorf("it is in the year %d, which is after 2262; is its unit right?", t.Year())
		}
		e.times = append(e.times, max(nanos, partition.NoTime+1))
	}
	return nil
}
