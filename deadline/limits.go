package deadline

import (
	"slices"
	"time"
)

// Limit is the time that one root had, which may be its own and not its [Source.Deadline].
type Limit struct {
	// Node is the index of the root's spout in the graph's nodes.
	Node int
	// Within is 0 if the root had no deadline.
	Within time.Duration
}

const (
	// keptLimits is how many of a source's latest limits count.
	keptLimits = 128
	// A source is warned of if at least one in fewLimits of them is too short.
	fewLimits = 10
)

// limits holds the latest limits of one source's roots, the oldest first.
type limits []time.Duration

func (b *Bolt) learnLimits(all []Limit) {
	for _, l := range all {
		if i := slices.IndexFunc(b.sources, func(s Source) bool { return s.Node == l.Node }); i >= 0 && l.Within >= 0 {
			known := b.limits[i]
			b.limits[i] = append(known[max(len(known)+1-keptLimits, 0):], l.Within)
		}
	}
}

// tooShort returns the median of the limits that are less than need, or 0 if there are few. some is set unless
// nearly all are.
func (l limits) tooShort(need time.Duration) (median time.Duration, some bool) {
	short := slices.DeleteFunc(slices.Clone(l), func(within time.Duration) bool { return within == 0 || within >= need })
	if len(short) == 0 || len(short)*fewLimits < len(l) {
		return 0, false
	}
	slices.Sort(short)
	return short[len(short)/2], (len(l)-len(short))*fewLimits > len(l)
}
