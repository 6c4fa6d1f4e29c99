package stats

import (
	"math/bits"
	"slices"
	"time"
)

// sketchBits is how many bits of a duration a Sketch keeps after the leading one.
const sketchBits = 4

// Sketch gathers durations from a nanosecond up, to within a sixteenth. Unlike a [Recorder] it holds
// only the range that it has seen, so every task can afford one. Its zero value is ready.
type Sketch struct {
	first  int
	counts []uint64
}

// Record adds a duration n times.
func (s *Sketch) Record(d time.Duration, n uint64) {
	ns := uint64(min(max(d, 0), longest))
	shift := max(bits.Len64(ns)-1-sketchBits, 0)
	s.count(shift<<sketchBits+int(ns>>shift), n)
}

// Add adds all that other has recorded.
func (s *Sketch) Add(other *Sketch) {
	for i, n := range other.counts {
		s.count(other.first+i, n)
	}
}

func (s *Sketch) count(bucket int, n uint64) {
	switch {
	case s.counts == nil:
		s.first, s.counts = bucket, make([]uint64, 1)
	case bucket < s.first:
		s.first, s.counts = bucket, slices.Concat(make([]uint64, s.first-bucket), s.counts)
	case bucket >= s.first+len(s.counts):
		s.counts = append(s.counts, make([]uint64, bucket+1-s.first-len(s.counts))...)
	}
	s.counts[bucket-s.first] += n
}

// Histogram returns all that has been recorded.
func (s *Sketch) Histogram() (h Histogram) {
	for i, n := range s.counts {
		if bucket := s.first + i; n > 0 {
			shift := max(bucket>>sketchBits-1, 0)
			h = append(h, Bucket{UpTo: time.Duration((bucket-shift<<sketchBits+1)<<shift - 1), Count: n})
		}
	}
	return h
}

// Profile says where a component's time goes, for predicting how it would do at other loads.
type Profile struct {
	// Lengths holds how long its calls needed to reach level 1, and Needed is the exact sum.
	Lengths Histogram     `json:"lengths,omitempty"`
	Needed  time.Duration `json:"needed_ns,omitempty"`
	// Elastic is set if the component looks at its budget.
	Elastic bool `json:"elastic,omitempty"`
	// Turns is the time for which it held executors, in its calls or between them.
	Turns time.Duration `json:"turns_ns,omitempty"`
	// Priorities counts the tuples of a spout that has mappings.
	Priorities Priorities `json:"priorities,omitempty"`
}

// Mean returns the mean length of a call, or 0 if there was no call.
func (p Profile) Mean() time.Duration { return p.Needed / time.Duration(max(p.Lengths.Count(), 1)) }

// Plus returns the sum of two profiles.
func (p Profile) Plus(other Profile) Profile {
	priorities := slices.Clone(p.Priorities)
	for band, tuples := range other.Priorities {
		priorities.add(band, tuples)
	}
	return Profile{
		Lengths: p.Lengths.Plus(other.Lengths), Needed: p.Needed + other.Needed,
		Elastic: p.Elastic || other.Elastic, Turns: p.Turns + other.Turns, Priorities: priorities,
	}
}

// Priorities counts tuples by the number of bits in their priority, so those that differ by less than a
// factor of two may count as one.
type Priorities []uint64

// Add counts tuples of one priority.
func (p *Priorities) Add(priority uint32, tuples uint64) { p.add(bits.Len32(priority), tuples) }

func (p *Priorities) add(band int, tuples uint64) {
	for len(*p) <= band {
		*p = append(*p, 0)
	}
	(*p)[band] += tuples
}

// Hops holds how long tuples took to get from one task to the next.
type Hops struct {
	// Network is the time from one worker to another. HandOver is the time until the receiving task saw the
	// tuples.
	Network  Histogram `json:"network,omitempty"`
	HandOver Histogram `json:"hand_over,omitempty"`
}

// Plus returns the sum of h and other.
func (h Hops) Plus(other Hops) Hops {
	return Hops{Network: h.Network.Plus(other.Network), HandOver: h.HandOver.Plus(other.HandOver)}
}
