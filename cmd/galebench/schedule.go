package main

import (
	"io"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/spout"
)

// phase is a time at a steady rate.
type phase struct {
	perSecond float64
	length    time.Duration
}

// never is the latency of an item that did not reach the sink.
const never = time.Duration(math.MaxInt64)

// schedule is a spout that sends each item at a set time, and keeps how long after that time the
// item reached the sink. It does not slip when the topology falls behind, so all waiting counts.
type schedule struct {
	// due, which counts from start, and latency are by item.
	due, latency []time.Duration
	// Items that are closer together than bunch are sent that often, since waiting precisely for
	// each would take a core from the bolts. With 0, each is sent at its time.
	bunch time.Duration
	// decode is how many steps of the generator the spout takes for each item that it does not shed, and decoded their result.
	decode  int
	decoded uint64

	start time.Time
	sent  int
}

func newSchedule(phases ...phase) *schedule {
	s := new(schedule)
	var from time.Duration
	for _, p := range phases {
		n := int(math.Ceil(p.perSecond * p.length.Seconds()))
		s.due, s.latency = slices.Grow(s.due, n), slices.Grow(s.latency, n)
		for i := range n {
			s.due = append(s.due, from+time.Duration(float64(i)/p.perSecond*float64(time.Second)))
			s.latency = append(s.latency, never)
		}
		from += p.length
	}
	return s
}

func (s *schedule) Next(c *spout.Call[item]) error {
	if s.start.IsZero() {
		s.start = time.Now()
	}
	if s.sent == len(s.due) {
		return io.EOF
	}
	s.wait(c)
	now := time.Since(s.start)
	for end := min(s.sent+perNext, len(s.due)); s.sent < end && s.due[s.sent] <= now; s.sent++ {
		timing := spout.Timing{Arrival: s.start.Add(s.due[s.sent])}
		if s.decode == 0 || !c.Shed(spout.Position{}, timing) {
			s.decoded = churn(s.decoded, s.decode)
			c.EmitTimed(newItem(s.sent), timing)
		}
	}
	return nil
}

// wait returns when the next item is due.
func (s *schedule) wait(c *spout.Call[item]) {
	at := s.start.Add(s.due[s.sent])
	switch {
	case s.sent == 0 || time.Until(at) <= 0:
	case s.due[s.sent]-s.due[s.sent-1] >= s.bunch:
		waitUntil(at, func() bool { return c.Context().Err() != nil })
	case s.bunch < time.Millisecond:
		nap(s.bunch)
	default:
		time.Sleep(s.bunch)
	}
}

func (s *schedule) arrived(it item) { s.latency[it.Seq] = time.Since(s.start) - s.due[it.Seq] }
