package call

import (
	"time"

	"github.com/gale-stream/gale/internal/observe/trace"
)

// Sieve sheds a live source's records before they become tuples.
type Sieve interface {
	// Sheds reports whether to shed a record. If not, and emits is set, the record becomes a tuple.
	Sheds(arrival time.Time, deadline time.Duration, emits bool) bool
	// Skip takes the records that were shed, in their place among the tuples. It may keep the labels.
	Skip(run *Skipped)
}

// Skipped is some consecutive records of one partition that a [Sieve] has shed.
type Skipped struct {
	Records int
	// Times belongs to the first record, and Offset to the last, if they are Placed.
	Times
	Placed    bool
	Partition string
	Offset    int64
	// Labels holds the labels of the records that have one.
	Labels []trace.Label
}

// SiftWith has the records that tell their arrival pass through a sieve.
func (s *Source[T]) SiftWith(sieve Sieve) { s.sieve = sieve }

// Shed sheds a record that is yet to be decoded, if the sieve says so, and reports whether it did.
func (s *Source[T]) Shed(placed bool, name string, offset int64, t *Timing) bool {
	return s.sieve != nil && s.sift(placed, name, offset, t, false)
}

func (s *Source[T]) sift(placed bool, name string, offset int64, t *Timing, emits bool) bool {
	if t.Arrival.IsZero() || !s.sieve.Sheds(t.Arrival, t.Deadline, emits) {
		return false
	}
	run := &s.skipped
	if run.Records == 0 || run.Records == handOverAt || len(s.out.Values) > 0 || run.Placed != placed || run.Partition != name {
		s.Flush()
		s.holding.Store(true)
		run.Times, run.Placed, run.Partition = Times{Arrival: t.Arrival, Deadline: t.Deadline}, placed, name
	}
	run.Records, run.Offset = run.Records+1, offset
	if s.labels(t) {
		run.Labels = append(run.Labels, t.Label())
	}
	return true
}

// flushSkipped hands over the records that were shed. They come before the values that are held.
func (s *Source[T]) flushSkipped() {
	if s.skipped.Records > 0 {
		s.sieve.Skip(&s.skipped)
		s.skipped = Skipped{}
		s.holding.Store(len(s.out.Values) > 0)
	}
}
