package trace

import (
	"time"

	"github.com/gale-stream/gale/deadline"
)

// Period is how often a [Sampler] starts afresh.
const Period = 250 * time.Millisecond

// Sampler picks the 1st, 2nd, 4th, 8th and so on of the items in each [Period]. So it picks most items of a slow
// stream, about 100 a second of the fastest stream, and items from both the front and the back of a burst. The
// zero Sampler is ready.
type Sampler struct {
	// Free is how many extra items it picks at the start of each period.
	Free int

	until      deadline.Instant
	seen, next int
}

// Take is offered n items, at least one. It either picks the first, or skips as many as it can. It returns how
// many items it has consumed.
func (s *Sampler) Take(now deadline.Instant, n int) (taken int, picked bool) {
	if now >= s.until {
		s.until, s.seen, s.next = now.Add(Period), -s.Free, 0
	}
	if s.seen >= 0 && s.seen < s.next {
		n = min(n, s.next-s.seen)
		s.seen += n
		return n, false
	}
	s.seen++
	s.next = 2*s.seen - 1
	return 1, true
}

// Pick is [Sampler.Take] for one item.
func (s *Sampler) Pick(now deadline.Instant) bool {
	_, picked := s.Take(now, 1)
	return picked
}
