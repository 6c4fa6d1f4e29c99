package topology

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/source"
)

// Watermarks says how a spout's watermarks follow the event times of its tuples.
type Watermarks struct {
	// Lag is how far out of order a partition's tuples may be. Its watermark stays that far behind
	// its latest tuple.
	Lag time.Duration
	// IdleAfter is how long a partition must have nothing to read before it stops holding back the watermark of
	// the other partitions. Zero means 10 seconds.
	IdleAfter time.Duration
	// Leap is how far a single tuple may advance a partition's event time, beyond the real time since the
	// previous tuple. A larger jump counts only when the next tuple confirms it. Zero means 10 minutes.
	Leap time.Duration
}

const defaultIdleAfter, defaultLeap = 10 * time.Second, 10 * time.Minute

// EventTime makes at(v) the event time of each tuple v of a spout, and returns the spout's stream. Each
// partition then has a watermark. At the end of each epoch, a bolt sees the earliest watermark upstream of it.
// at must be quick, and safe for concurrent use. A root whose time is after the year 2262 fails.
func EventTime[T any](s Stream[T], at func(T) time.Time, w Watermarks) Stream[T] {
	if s.from == nil {
		return s
	}
	b, name := s.b, s.from.Name
	switch part, isSpout := s.from.part.(*source.Spout[T]); {
	case !isSpout:
		b.fault(InvalidWiring, name, "it is not a spout, so it keeps no watermarks", "call EventTime with a spout's stream")
	case at == nil:
		b.fault(NilFunction, name, "its event time function is nil", "give a function")
	case w.Lag < 0 || w.IdleAfter < 0 || w.Leap < 0:
		b.fault(InvalidValue, name, fmt.Sprintf("its watermarks have a lag of %v and a leap of %v, and are idle after %v", w.Lag, w.Leap, w.IdleAfter), "choose times that are not negative")
	default:
		s.from.eventTime = true
		part.EventTime = at
		part.Watermarks = partition.Watermarks{Lag: w.Lag, IdleAfter: cmp.Or(w.IdleAfter, defaultIdleAfter), Leap: cmp.Or(w.Leap, defaultLeap)}
	}
	return s
}
