package deadline

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A window holds the last maxSlots slots of time in which anything was measured: a second of
	// a busy stream, and more of a sparse one.
	slotLength = 100 * time.Millisecond
	maxSlots   = 10
	// enough is how many samples it takes to overturn a hint or to warn, and how many slots to
	// set a floor.
	enough = 3
	// floorLife is how long a floor outlasts its last sample. The tuples that it turns away are
	// never measured, so it has to lapse by itself.
	floorLife = time.Second
	// stallFactor is how many times slower than its best slot a window is taken to be stalled.
	stallFactor = 5
	// maxLength bounds a sample, so that no sum of them overflows.
	maxLength = 24 * time.Hour
)

// window holds the recent times of one bolt or one edge.
type window struct {
	slots []slot // oldest first
	last  Instant
	stale bool // cached is out of date

	cached summary
}

type slot struct {
	index Instant
	meter Meter
	least time.Duration
}

// summary holds the statistics of a window's samples. It is zero for an empty window.
type summary struct {
	samples int
	high    time.Duration
	// calm is high, without the effect of a stall.
	calm   time.Duration
	least  time.Duration
	silent bool
	fit    Fit
}

func (w *window) add(now Instant, s Sample) {
	s.Elapsed = min(max(s.Elapsed, 1), maxLength)
	if index := now / Instant(slotLength); len(w.slots) == 0 || w.slots[len(w.slots)-1].index != index {
		if len(w.slots) == maxSlots {
			w.slots = slices.Delete(w.slots, 0, 1)
		}
		w.slots = append(w.slots, slot{index: index, least: s.Elapsed})
	}
	newest := &w.slots[len(w.slots)-1]
	newest.meter.Observe(s)
	newest.least = min(newest.least, s.Elapsed)
	w.last, w.stale = now, true
}

func (w *window) summary() summary {
	if w.stale {
		w.cached, w.stale = summarize(w.slots), false
	}
	return w.cached
}

func summarize(slots []slot) summary {
	samples := make([]Sample, 0, len(slots)*maxSamples)
	times := make([]time.Duration, 0, cap(samples))
	sum, filled := summary{least: maxLength, calm: maxLength}, 0
	for _, slot := range slots {
		for _, s := range slot.meter.kept {
			times = append(times, s.Elapsed)
			sum.silent = sum.silent || s.Silent
			if s.Elastic && s.filledBudget() {
				filled++
			}
		}
		sum.least = min(sum.least, slot.least)
		sum.calm = min(sum.calm, high(times[len(samples):]))
		samples = append(samples, slot.meter.kept...)
	}
	if filled > len(samples)/2 {
		// The times tell what the bolt was given, not what it needs.
		return summary{silent: sum.silent}
	}
	sum.samples, sum.high, sum.fit = len(samples), high(times), fit(samples)
	if sum.high < stallFactor*sum.calm {
		sum.calm = sum.high
	}
	return sum
}

// trusted returns the high quantile, or 0 if an outlier might have made it.
func (w *window) trusted() time.Duration {
	if s := w.summary(); s.samples >= enough {
		return s.high
	}
	return 0
}

// floor returns the shortest time, or 0 if the samples are old, or might all be from one stall.
func (w *window) floor(now Instant) time.Duration {
	if len(w.slots) < enough || now > w.last.Add(floorLife) {
		return 0
	}
	return w.summary().least
}

// forgetIfSilent empties the window if it has had no sample after the given instant.
func (w *window) forgetIfSilent(since Instant) {
	if w.last <= since {
		*w = window{}
	}
}

// high sorts values and returns their 90th percentile. It never picks the largest of two or more values, so one
// outlier does not move it.
func high[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	n := len(values)
	return values[max(0, min(n*9/10, n-2))]
}
