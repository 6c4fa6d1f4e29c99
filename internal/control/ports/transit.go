package ports

import "time"

// transit estimates how long a request and its answer travel, as TCP does for its time-outs (RFC 6298).
type transit struct{ mean, deviation time.Duration }

// leastTransit covers the caller's own wake-up, which no sample includes.
const leastTransit = time.Millisecond

func (t *transit) add(sample time.Duration) {
	sample = max(sample, 1)
	if t.mean == 0 {
		t.mean, t.deviation = sample, sample/2
		return
	}
	t.deviation += ((t.mean - sample).Abs() - t.deviation) / 4
	t.mean += (sample - t.mean) / 8
}

// less returns how much of the time that is left a worker may use. That is at least half, so that one slow trip
// does not make the next requests miss.
func (t *transit) less(left time.Duration) time.Duration {
	return left - min(t.mean+max(4*t.deviation, leastTransit), left/2)
}
