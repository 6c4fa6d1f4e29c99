package stats

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// longest is the longest duration that a Recorder tells apart.
const longest = 24 * time.Hour

// Recorder gathers durations to within 1%, in fixed memory. Its zero value is ready.
type Recorder struct {
	hdr *hdrhistogram.Histogram
}

// Record adds a duration n times.
func (r *Recorder) Record(d time.Duration, n uint64) {
	if r.hdr == nil {
		r.hdr = hdrhistogram.New(1, longest.Microseconds(), 2)
	}
	// The only error is for a value out of range.
	_ = r.hdr.RecordValues(min(max(d, 0), longest).Microseconds(), int64(n))
}

// Histogram returns all that has been recorded.
func (r *Recorder) Histogram() Histogram {
	if r.hdr == nil {
		return nil
	}
	var h Histogram
	for _, bar := range r.hdr.Distribution() {
		if bar.Count > 0 {
			h = append(h, Bucket{UpTo: time.Duration(bar.To) * time.Microsecond, Count: uint64(bar.Count)})
		}
	}
	return h
}

// Histogram is the occupied buckets of a [Recorder], in order.
type Histogram []Bucket

// Bucket counts durations that are at most UpTo, and above the bucket before.
type Bucket struct {
	UpTo  time.Duration `json:"ns"`
	Count uint64        `json:"n"`
}

// Plus returns a new histogram of the durations in both.
func (h Histogram) Plus(other Histogram) Histogram {
	all := slices.Concat(h, other)
	slices.SortFunc(all, func(a, b Bucket) int { return cmp.Compare(a.UpTo, b.UpTo) })
	sum := all[:0]
	for _, b := range all {
		if n := len(sum); n > 0 && sum[n-1].UpTo == b.UpTo {
			sum[n-1].Count += b.Count
		} else {
			sum = append(sum, b)
		}
	}
	return sum
}

// Quantile returns the upper bound of the bucket that holds the q-quantile, or 0 if the histogram is empty.
func (h Histogram) Quantile(q float64) time.Duration {
	var seen uint64
	rank := uint64(math.Ceil(q * float64(h.Count())))
	for _, b := range h {
		if seen += b.Count; seen >= rank {
			return b.UpTo
		}
	}
	return 0
}

// Count returns how many durations the histogram holds.
func (h Histogram) Count() (n uint64) {
	for _, b := range h {
		n += b.Count
	}
	return n
}

// Mean returns the mean of its durations, or 0 if there are none.
func (h Histogram) Mean() time.Duration {
	var sum float64
	for _, b := range h {
		sum += float64(b.UpTo) * float64(b.Count)
	}
	return time.Duration(sum / float64(max(h.Count(), 1)))
}
