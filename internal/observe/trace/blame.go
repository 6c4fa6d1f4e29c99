package trace

import (
	"cmp"
	"slices"
	"time"
)

const (
	// Window is for how long a miss counts towards a topology's cause.
	Window        = time.Minute
	windowSeconds = int64(Window / time.Second)
	// maxCauses is how many causes are counted at once. The rarest makes way.
	maxCauses = 32
)

// Blame counts misses by cause, for each second of the [Window] that ends with the latest miss.
type Blame struct {
	// At is when the counts were read.
	At     time.Time `json:"at,omitzero"`
	Counts []Count   `json:"counts,omitempty"`
	// Ended and Absences are set by nimbus, in a status. Ended says that the topology has.
	Ended    bool      `json:"ended,omitempty"`
	Absences []Absence `json:"absences,omitempty"`
}

// Count is the misses of one cause.
type Count struct {
	Cause Cause `json:"cause"`
	// Seconds starts with the misses in the Unix second Last, and goes back in time.
	Last    int64    `json:"last"`
	Seconds []uint64 `json:"seconds"`
}

// Absence is a time in which a worker did not run, as nimbus saw it.
type Absence struct {
	Worker int `json:"worker"`
	// Kind is [Dead] or [Frozen].
	Kind CauseKind `json:"kind"`
	From time.Time `json:"from"`
	// To is the time of the status while the absence lasts.
	To time.Time `json:"to"`
	// Spouts is set if a spout was stopped with the worker, so that roots may have been lost uncounted.
	Spouts bool `json:"spouts,omitempty"`
}

func (c *Count) total() (n uint64) {
	for _, missed := range c.Seconds {
		n += missed
	}
	return n
}

// Add counts n misses in a Unix second.
func (b *Blame) Add(cause Cause, second int64, n uint64) {
	if n == 0 {
		return
	}
	i := slices.IndexFunc(b.Counts, func(c Count) bool { return c.Cause == cause })
	if i < 0 {
		b.forget(second, maxCauses-1)
		i, b.Counts = len(b.Counts), append(b.Counts, Count{Cause: cause, Last: second})
	}
	c := &b.Counts[i]
	if second > c.Last {
		c.Seconds = append(make([]uint64, min(second-c.Last, windowSeconds)), c.Seconds...)
		c.Last, c.Seconds = second, c.Seconds[:min(int64(len(c.Seconds)), windowSeconds)]
	}
	if age := c.Last - second; age < windowSeconds {
		for int64(len(c.Seconds)) <= age {
			c.Seconds = append(c.Seconds, 0)
		}
		c.Seconds[age] += n
	}
}

// forget drops the causes that have no miss in the window up to a second, and then the rarest beyond so many.
func (b *Blame) forget(second int64, most int) {
	b.Counts = slices.DeleteFunc(b.Counts, func(c Count) bool { return second-c.Last >= windowSeconds })
	if len(b.Counts) > most {
		slices.SortStableFunc(b.Counts, func(x, y Count) int { return cmp.Compare(y.total(), x.total()) })
		b.Counts = b.Counts[:most]
	}
}

// Each calls yield with each count of misses, its cause and its Unix second.
func (b *Blame) Each(yield func(cause Cause, second int64, n uint64)) {
	for _, c := range b.Counts {
		for age, n := range c.Seconds {
			if n > 0 {
				yield(c.Cause, c.Last-int64(age), n)
			}
		}
	}
}

// Last returns the Unix second of the latest miss, or 0.
func (b *Blame) Last() (second int64) {
	for _, c := range b.Counts {
		second = max(second, c.Last)
	}
	return second
}

// Plus returns the counts of both, and shares none with either. It is as of the later time.
func (b *Blame) Plus(other *Blame) Blame {
	sum := Blame{At: b.At, Ended: b.Ended || other.Ended, Absences: b.Absences}
	if other.At.After(b.At) {
		sum.At = other.At
	}
	if sum.Absences == nil {
		sum.Absences = other.Absences
	}
	last := max(b.Last(), other.Last())
	for _, part := range []*Blame{b, other} {
		part.Each(func(cause Cause, second int64, n uint64) {
			if last-second < windowSeconds {
				sum.Add(cause, second, n)
			}
		})
	}
	return sum
}
